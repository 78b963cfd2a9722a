// Package launch reads how a container is started: from a run command, a compose file, a
// devcontainer.json, an image's devcontainer label, or an engine's record of a live container.
// Every reader fills the same type, [Container], and none of them runs or fetches anything.
package launch

import (
	"fmt"
	"slices"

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
	Name          string
	containerName string
	// At is where the definition starts.
	At edit.Location

	Image Setting[string]
	// ImageID is set for a container that exists, and names the image that it really runs.
	ImageID string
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
	workspace    *devContainer
	// label is the text that the container was read from, if that is an image's label.
	label string
	// Extended is set if dev container features install more on top of the image.
	Extended Setting[bool]

	Privileged, ReadOnly Setting[bool]
	CapAdd, CapDrop      []Setting[Capability]
	SecurityOptions      []SecurityOption
	Namespaces           []Namespace
	// Devices are paths on the host, and DeviceRules are lines for the device cgroup.
	Devices, DeviceRules []Setting[string]

	// Ambient is set if the engine hands added capabilities to any user, as podman does, and not only to root.
	Ambient bool

	Mounts   []Mount
	Networks []Network
	// Ports are the places that publish a port on an address which other containers can reach.
	Ports []edit.Location

	// Unknown describes the settings that could open the container and cannot be judged, such as a
	// flag that no table lists. Gaps describes what else was not seen. Neither holds a value.
	Unknown, Gaps []Setting[string]

	// Replicas is the number of copies that run, if there are several.
	Replicas Setting[int]
	// Neighbours are the other containers that start along with this one.
	Neighbours []*Container
	// Agent is set on the containers that are judged as agents.
	Agent bool
}

// RoleLabel marks the services of a compose file that the sandbox command wrote.
const RoleLabel = "imgharden.role"

// The values of [RoleLabel].
const (
	RoleAgent = "agent"
	RoleProxy = "proxy"
)

func (c *Container) unknown(at edit.Location, format string, args ...any) {
	c.Unknown = append(c.Unknown, Setting[string]{fmt.Sprintf(format, args...), at})
}

func (c *Container) gap(at edit.Location, format string, args ...any) {
	c.Gaps = append(c.Gaps, Setting[string]{fmt.Sprintf(format, args...), at})
}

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

// isTrue reports whether an engine reads text as true.
func isTrue(text string) bool {
	return slices.Contains([]string{"1", "t", "T", "true", "TRUE", "True"}, text)
}

// Neighbour returns the neighbour with a service or container name, or nil.
func (c *Container) Neighbour(name string) *Container {
	for _, other := range c.Neighbours {
		if other.Name == name || other.containerName == name {
			return other
		}
	}
	return nil
}
