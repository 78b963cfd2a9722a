// Package launch reads how a container is started: from a run command, a compose file, a
// devcontainer.json, an image's devcontainer label, or an engine's record of a live container.
// Every reader fills the same type, [Container], and none of them runs or fetches anything.
package launch

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

// A Setting is a value and the place that set it.
type Setting[T any] struct {
	Value T
	At    edit.Location
}

// A Container is one way to start an image. What it leaves unset is left to the image and the engine.
type Container struct {
	// Name is the compose service or the container's name, and may be empty.
	Name string
	// At is where the definition starts.
	At edit.Location

	Image Setting[string]
	// Dockerfile is the path of the file that the image is built from, if the launch builds it.
	Dockerfile string
	Platform   string
	Labels     map[string]string

	// User starts the entrypoint. RemoteUser, in a dev container, runs the tools and so the agent.
	User, RemoteUser Setting[string]
	GroupAdd         []Setting[string]

	// Entrypoint and Command are nil where the image's own apply, and empty where they are cleared.
	Entrypoint, Command Setting[[]string]
	WorkingDir          string
	Env                 []Variable
	Hooks               []Hook
	// DevContainer is set if a tool that honours the image's devcontainer label starts the container.
	DevContainer bool

	Privileged, ReadOnly Setting[bool]
	CapAdd, CapDrop      []Setting[Capability]
	SecurityOptions      []SecurityOption
	Namespaces           []Namespace
	// Devices are paths on the host, and DeviceRules are lines for the device cgroup.
	Devices, DeviceRules []Setting[string]

	Mounts   []Mount
	Networks []Network

	// Unknown names what could not be judged, such as a flag that no table lists. It holds no values.
	Unknown []Setting[string]
}

// A Variable is one entry of the environment.
type Variable struct {
	Name string
	// Value may be a secret, and must never be shown.
	Value string
	// Inherited is set if the value comes from whoever starts the container, and so is not known.
	Inherited bool
	At        edit.Location
}

// String keeps the value out of anything that formats a Variable.
func (v Variable) String() string { return v.Name }

// A Hook is a command that a launch runs in the container besides the image's own.
type Hook struct {
	// Name is the property that holds the command, such as "postStartCommand".
	Name string
	// Either Script, for a shell, or Argv is set.
	Script string
	Argv   []string
	// AsContainerUser is set if the container's user runs the command, and not the remote user.
	AsContainerUser bool
	// User, if set, runs the command in place of either.
	User string
	At   edit.Location
}

// A SecurityOption is one --security-opt, such as seccomp=unconfined.
type SecurityOption struct {
	Name, Value string
	At          edit.Location
}

// parseSecurityOption reads NAME=VALUE, and the older NAME:VALUE that engines still take.
func parseSecurityOption(text string, at edit.Location) SecurityOption {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		name, value, _ = strings.Cut(text, ":")
	}
	if name == "disable" {
		name, value = "label", "disable"
	}
	return SecurityOption{name, value, at}
}

// NoNewPrivileges reports whether setuid bits and file capabilities have no effect. The last option wins.
func (c *Container) NoNewPrivileges() (s Setting[bool]) {
	for _, option := range c.SecurityOptions {
		if option.Name == "no-new-privileges" {
			s = Setting[bool]{option.Value == "" || isTrue(option.Value), option.At}
		}
	}
	return s
}

// isTrue reports whether an engine reads text as true.
func isTrue(text string) bool {
	return slices.Contains([]string{"1", "t", "T", "true", "TRUE", "True"}, text)
}

// A Namespace is a choice of --pid, --ipc, --uts, --userns, --cgroupns or --network.
type Namespace struct {
	// Kind is the flag's name, and Mode its value, such as "host" or "container:NAME".
	Kind, Mode string
	At         edit.Location
}

// setNamespace replaces any earlier choice for the same kind.
func (c *Container) setNamespace(kind, mode string, at edit.Location) {
	c.Namespaces = slices.DeleteFunc(c.Namespaces, func(n Namespace) bool { return n.Kind == kind })
	if mode != "" {
		c.Namespaces = append(c.Namespaces, Namespace{kind, mode, at})
	}
}

// A Reach says where a network leads.
type Reach int

// The zero Reach is the cautious one.
const (
	// Undeclared is the reach of a network that is defined somewhere else.
	Undeclared Reach = iota
	// Outside is the reach of a network with a route out.
	Outside
	// Internal is the reach of a network that leads only to its members.
	Internal
)

// A Network is a network that the container is attached to. With --network none there is none.
type Network struct {
	Name  string
	Reach Reach
	// Isolated is set if the network's members cannot talk to one another.
	Isolated bool
	At       edit.Location
}
