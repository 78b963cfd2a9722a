package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/launch"
)

const (
	workspaceTarget = "/workspace"
	spareHome       = "/home/sandbox"
	// processLimit counts threads too. It stops a fork bomb and leaves room for a parallel build.
	processLimit = 4096
)

// nowhere is the position of every setting here, since no file holds them yet.
var nowhere launch.Position

// containers returns the launch of each agent, and of its proxy if it has one.
func (s *Sandbox) containers() (list []*launch.Container) {
	for _, m := range s.members {
		c := s.agentContainer(m)
		list = append(list, c)
		switch {
		case s.offline():
		case s.proxy != nil:
			list = append(list, s.addProxy(c))
		case s.Format == Compose: // Compose puts the project's name before the network's.
			c.Networks = []launch.Network{{Name: m.name, Reach: launch.Outside}}
		case len(s.members) == 1 && !s.Deny.Has(deny.Peers):
			c.Attach(launch.DefaultNetwork, nowhere)
		default:
			// Two projects that run the same image must not meet on one network.
			sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", m.Image, m.workspace, s.Command))
			name := fmt.Sprintf("imgharden-%s-%x", m.name, sum[:4])
			c.Networks = []launch.Network{{Name: name, Reach: launch.Outside, Isolated: true}}
		}
	}
	return list
}

// closedContainer returns what agents and proxies have in common.
func closedContainer(name, role, image, user string) *launch.Container {
	return &launch.Container{
		Name: name, Labels: map[string]string{launch.RoleLabel: role}, Agent: role == launch.RoleAgent,
		Image: launch.Set(image, nowhere), User: launch.Set(user, nowhere),
		CapDrop:         launch.ParseCapabilities("ALL", nowhere),
		SecurityOptions: []launch.SecurityOption{{Name: "no-new-privileges"}},
		ReadOnly:        launch.Set(true, nowhere),
		ProcessLimit:    processLimit,
	}
}

func (s *Sandbox) agentContainer(m member) *launch.Container {
	c := closedContainer(m.name, launch.RoleAgent, m.Image, m.User)
	c.Platform, c.Command.Value, c.Mounts = s.Platform, s.Command, m.ownMounts()
	c.TTY = s.Terminal || s.Format == Compose
	c.Stdin = c.TTY || len(s.members) == 1 // The first of several would eat the others from a piped script.
	if m.StartsAsRoot {
		c.User.Value = "0"
		for _, name := range dropCapabilities {
			c.CapAdd = append(c.CapAdd, launch.ParseCapabilities(name, nowhere)...)
		}
	} else {
		// The image may name another account's home. Root must not be given the agent's, whose files it would run.
		c.SetEnv("HOME="+m.home(), nowhere)
	}
	for _, variable := range m.Keys {
		c.SetEnv(variable, nowhere)
	}
	if m.workspace != "" {
		c.WorkingDir = workspaceTarget
		c.Mount(launch.Mount{Type: launch.Bind, Source: m.workspace, Target: workspaceTarget, ReadOnly: m.shared})
	}
	for _, policy := range m.Policies {
		c.Mount(s.bind(policy))
	}
	return c
}

// ownMounts returns /tmp, the home and what start-up writes in. The agent shares them with nobody.
func (a Agent) ownMounts() []launch.Mount {
	// The engine fills a new volume from the image. A tmpfs would hide an agent in ~/.local/bin.
	home := launch.Mount{Type: launch.Volume, Target: a.home()}
	if a.Home == "" {
		home.Type, home.Options = launch.Tmpfs, fmt.Sprintf("exec,mode=0700,uid=%d,gid=%d", a.UID, a.GID)
	}
	mounts := []launch.Mount{{Type: launch.Tmpfs, Target: "/tmp", Options: "exec,mode=1777"}, home}
	for _, dir := range a.StartUpDirs {
		mounts = append(mounts, launch.Mount{Type: launch.Volume, Target: dir})
	}
	return mounts
}

func (a Agent) home() string { return cmp.Or(a.Home, spareHome) }

func (s *Sandbox) bind(f Dir) launch.Mount {
	return launch.Mount{Type: launch.Bind, Source: s.PathOf(f), Target: f.Target, ReadOnly: true}
}
