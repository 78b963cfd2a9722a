package verify

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"github.com/imgharden/imgharden/internal/launch"
)

// A throwaway is the container that stands for a launch. It has only what the launch's own text names, so
// nothing of an image's label, and none of the user's volumes, which start-up might change.
type throwaway struct {
	config container.Config
	host   container.HostConfig
	// copies are the files that the launch writes into the container.
	copies []launch.Mount
	// idle says that a shell only keeps the container for the commands of a dev container.
	idle bool
	// lostNetwork says that the launch has a network which the container does not get.
	lostNetwork bool
	// notes say how it differs from the launch.
	notes []string
}

func throwawayFor(c *launch.Container) (t throwaway) {
	if c == nil {
		return t
	}
	t.setProcess(c)
	t.setPrivileges(c)
	t.setNetwork(c)
	for _, m := range c.Mounts {
		t.mount(m, c.Workspace != nil)
	}
	return t
}

func (t *throwaway) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

func (t *throwaway) setProcess(c *launch.Container) {
	t.config = container.Config{
		User: c.StartsAs().Value, WorkingDir: c.WorkingDir, Env: environment(c, false),
		Entrypoint: c.Entrypoint.Value, Cmd: c.Command.Value,
	}
	if c.Entrypoint.Value != nil && len(c.Entrypoint.Value) == 0 { // The API reads an empty list as none given.
		t.config.Entrypoint = []string{""}
		t.idle = len(c.Command.Value) == 0
	}
	for _, group := range c.GroupAdd {
		t.host.GroupAdd = append(t.host.GroupAdd, group.Value)
	}
}

// environment returns the container's variables, or those that a dev container tool lays over them.
func environment(c *launch.Container, remote bool) (env []string) {
	for _, v := range c.Env {
		switch value, set := os.LookupEnv(v.Name); {
		case v.Remote != remote:
		case !v.Inherited:
			env = append(env, v.Assignment())
		case set && !remote:
			env = append(env, v.Name+"="+value)
		}
	}
	return env
}

func (t *throwaway) setPrivileges(c *launch.Container) {
	t.host.Privileged = c.Privileged.Value
	t.host.ReadonlyRootfs = c.ReadOnly.Value
	for _, added := range c.CapAdd {
		t.host.CapAdd = append(t.host.CapAdd, string(added.Value))
	}
	for _, dropped := range c.CapDrop {
		t.host.CapDrop = append(t.host.CapDrop, string(dropped.Value))
	}
	for _, device := range c.Devices {
		mapping := container.DeviceMapping{PathOnHost: device.Value, PathInContainer: device.Value, CgroupPermissions: "rwm"}
		t.host.Devices = append(t.host.Devices, mapping)
	}
	for _, o := range c.SecurityOptions {
		// The API takes a profile's text and a list of paths, where a command names them.
		if o.Name == "seccomp" && o.Value != "unconfined" || o.Name == "systempaths" {
			t.note("it was started without the security option %s", o.Name)
			continue
		}
		t.host.SecurityOpt = append(t.host.SecurityOpt, strings.TrimSuffix(o.Name+"="+o.Value, "="))
	}
	for _, ns := range c.Namespaces {
		switch {
		case ns.Kind == "userns":
			t.host.UsernsMode = container.UsernsMode(ns.Mode)
		case ns.Kind != "network" && ns.Shared(): // The probes would take the host's processes for the container's.
			t.note("it was started with a %s namespace of its own", ns.Kind)
		}
	}
}

// setNetwork passes over a default, and the networks that only exist while a compose project runs.
func (t *throwaway) setNetwork(c *launch.Container) {
	if mode := c.Namespace("network").Mode; mode != "" && !strings.HasPrefix(mode, "service:") {
		t.host.NetworkMode = container.NetworkMode(mode)
		return
	}
	for _, n := range c.Networks {
		if !n.Implied && (n.Name == launch.DefaultNetwork || n.Reach == launch.Undeclared) {
			t.host.NetworkMode = container.NetworkMode(n.Name)
			return
		}
	}
	t.lostNetwork = len(c.Networks) > 0 || c.Namespace("network").Mode != ""
}

func (t *throwaway) mount(m launch.Mount, inDevContainer bool) {
	empty := mount.Mount{Type: mount.TypeVolume, Target: m.Target}
	switch _, missing := os.Stat(m.Resolved); {
	case m.Type == launch.Tmpfs:
		if t.host.Tmpfs == nil {
			t.host.Tmpfs = map[string]string{}
		}
		t.host.Tmpfs[m.Target] = m.Options
	case m.Type == launch.Copy:
		t.copies = append(t.copies, m)
	case m.Type == launch.Volume:
		empty.VolumeOptions = &mount.VolumeOptions{NoCopy: m.NoCopy}
		t.host.Mounts = append(t.host.Mounts, empty)
		if m.Source != "" {
			t.note("each named volume was a new, empty one")
		}
	case m.Type != launch.Bind:
		t.note("it was started without the mount at %s", m.Target)
	case m.Resolved != "" && missing != nil: // An engine would create it on this machine.
		t.host.Mounts = append(t.host.Mounts, empty)
		t.note("the source of %s does not exist, so an empty volume took its place", m.Target)
	default:
		bind := mount.Mount{Type: mount.TypeBind, Source: cmp.Or(m.Resolved, m.Source), Target: m.Target, ReadOnly: m.ReadOnly}
		if inDevContainer && m.At.Node == nil && !m.ReadOnly {
			bind.ReadOnly = true
			t.note("%s was read-only, since the launch does not name that mount; workspaceMount does", m.Target)
		}
		t.host.Mounts = append(t.host.Mounts, bind)
	}
}
