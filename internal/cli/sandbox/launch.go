package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/launch"
)

const (
	spareHome = "/home/sandbox"
	openTmpfs = "exec,mode=1777"
	// processLimit counts threads too. It stops a fork bomb and leaves room for a parallel build.
	processLimit = 4096
)

// nowhere is the position of every setting here, since no file holds them yet.
var nowhere launch.Position

// containers returns the launch of each agent, and of what comes with it, in the order in which they start.
func (s *Sandbox) containers() (list []*launch.Container) {
	for _, m := range s.members {
		c := s.agentContainer(m)
		if setup := s.setupContainer(m); setup != nil {
			list = append(list, setup)
			c.DependsOn = []string{setup.Name}
		}
		list = append(list, c)
		switch {
		case m.offline:
		case m.proxy != nil:
			list = append(list, s.addProxy(m, c))
		case s.Format == Compose || s.Format == DevContainer && len(list) > 1:
			// Compose puts the project's name before the network's.
			c.Networks = []launch.Network{{Name: m.name, Reach: launch.Outside}}
		case len(s.members) == 1 && !m.Deny.Has(deny.Peers):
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

// closedContainer returns what all containers of a sandbox have in common.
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
	promise(c, m.promises())
	c.Platform = s.Platform
	c.Memory, c.CPUs, _ = m.resources() // They were validated.
	c.Command.Value = s.Command
	if m.SkipEntrypoint && s.Format != DevContainer {
		command := s.Command
		if len(command) == 0 {
			command = m.Command
		}
		c.Entrypoint.Value = command[:1]
		c.Command.Value = command[1:]
	}
	c.Mounts = m.ownMounts()
	if m.KeepHome {
		s.keep(m, c)
	}
	c.TTY = s.Terminal || s.Format == Compose || s.Format == Kubernetes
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
		c.WorkingDir = WorkspaceTarget
		c.Mount(bindOf(m.workspace, WorkspaceTarget, m.shared))
	}
	if m.worksOnCopy() {
		source := s.keptVolume(m, SourceKind, SourceTarget)
		source.ReadOnly = true
		c.Mount(s.keptVolume(m, WorkspaceKind, WorkspaceTarget))
		c.Mount(source)
	}
	s.addTools(m, c)
	for _, policy := range m.Policies {
		c.Mount(s.mountOf(m, policy))
	}
	return c
}

// ownMounts returns /tmp, the home and the other writable paths. The agent shares them with nobody.
func (a Agent) ownMounts() []launch.Mount {
	scratch := func(dir string) launch.Mount {
		options := fmt.Sprintf("exec,mode=0700,uid=%d,gid=%d", a.UID, a.GID)
		return launch.Mount{Type: launch.Tmpfs, Target: dir, Options: options}
	}
	// The engine fills a new volume from the image. A tmpfs would hide an agent in ~/.local/bin.
	home := launch.Mount{Type: launch.Volume, Target: a.Home}
	if a.Home == "" {
		home = scratch(spareHome)
	}
	mounts := []launch.Mount{{Type: launch.Tmpfs, Target: "/tmp", Options: openTmpfs}, home}
	for _, dir := range slices.Concat(a.StartUpDirs, a.WritableDirs) {
		mounts = append(mounts, launch.Mount{Type: launch.Volume, Target: dir})
	}
	for _, dir := range a.ScratchDirs {
		mounts = append(mounts, scratch(dir))
	}
	return mounts
}

func (a Agent) home() string { return cmp.Or(a.Home, spareHome) }

func bindOf(source, target string, readOnly bool) launch.Mount {
	return launch.Mount{Type: launch.Bind, Source: source, Target: target, ReadOnly: readOnly}
}
