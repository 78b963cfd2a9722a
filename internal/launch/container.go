// Package launch describes how a container is started, whichever file or command says so.
//
// An image is half of an agent's container. The launch is the other half: it picks the user, grants
// privileges, mounts the host's files and connects networks. The packages below this one each read
// one format into a [Container], and the sandbox command builds one to print it. The questions
// that rules ask, such as [Container.Holds] and [Container.RouteOut], are so answered once for
// all formats. Each setting keeps the [Position] that set it. Nothing here runs or fetches anything.
package launch

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/linux/capability"
)

// A Container is one way to start an image. What it leaves unset is left to the image and the engine.
type Container struct {
	// Name is the compose service or the container's name, and may be empty. Neighbours may also use Alias.
	Name, Alias string
	// At is where the definition starts.
	At Position
	// Files are all that define the launch, or would if they existed. HostScripts are those that it
	// may run on the host.
	Files, HostScripts []string
	// Sources are the compose files that were read.
	Sources []string
	// Resolved returns the whole definition once every file, anchor and variable is filled in, as a value for
	// package json. It may hold secrets, and is only for comparing. It is nil if no file defines the container.
	Resolved func() any

	Image Setting[string]
	// ImageID is set for a container that exists, and names the image that it really runs.
	ImageID string
	// Present is set if the files of such a container can be read.
	Present Present
	// Kit is set if Docker Sandboxes start the container.
	Kit *Kit
	// Inside is set if the container is the system that imgharden runs in.
	Inside *Inside
	// Dockerfile is the path of the file that the image is built from, if the launch builds it.
	Dockerfile string
	Build      Build
	Platform   string
	Labels     map[string]string

	// User starts the entrypoint. RemoteUser, in a dev container, runs the tools and so the agent.
	User, RemoteUser Setting[string]
	GroupAdd         []Setting[string]
	// Group is the primary group in a pod, which sets it apart from the user.
	Group Setting[string]
	// keptUser comes from --userns=keep-id; see [Container.StartsAs].
	keptUser Setting[string]

	// Entrypoint and Command are nil where the image's own apply, and empty where they are cleared.
	Entrypoint, Command Setting[[]string]
	WorkingDir          string
	Env                 []Variable
	Hooks               []Hook
	// Workspace is set if a dev container tool starts the container, and so honours the image's label.
	Workspace *Workspace
	// OverrideCommand is nil unless a dev container says whether an idle loop replaces its command.
	OverrideCommand *Setting[bool]
	// Label is the text that the container was read from, if that is an image's devcontainer label.
	Label string
	// Extended is set if dev container features install more on top of the image.
	Extended Setting[bool]

	Privileged, ReadOnly Setting[bool]
	CapAdd, CapDrop      []Setting[capability.Capability]
	SecurityOptions      []SecurityOption
	Namespaces           []Namespace
	// Devices are paths on the host, and DeviceRules are lines for the device cgroup.
	Devices, DeviceRules []Setting[string]

	Engine   Engine
	Mounts   []Mount
	Networks []Network
	// Ports are the places that publish a port on an address which other containers can reach.
	Ports []Position

	// Pod is set in Kubernetes, where Grants are what the container may ask of the cluster.
	Pod    *Pod
	Grants []Grant

	Unknown Unknowns
	// Unread is set in place of all else, where the definition itself could not be judged.
	Unread []Unread
	// Doubts describes what else was not seen, and holds no value.
	Doubts doubt.List

	// No rule judges these, so the readers skip them. They are here for the sandbox command to print.
	ProcessLimit int
	// Memory is in bytes. It and CPUs are zero for no limit.
	Memory         int64
	CPUs           float64
	DNS, DependsOn []string
	Stdin, TTY     bool

	// Replicas is the number of copies that run, if there are several.
	Replicas Setting[int]
	// Neighbours are the other containers that start along with this one.
	Neighbours []*Container
	// Agent is set on the containers that are judged as agents.
	Agent bool
	// AgentIsGuessed says that nothing shows which of several is the agent, so this one is judged but not edited.
	AgentIsGuessed bool
}

// A Build holds what a launch tells the builder of its image.
type Build struct {
	Args    map[string]string
	Target  string
	Context string
	// Inline is the text of a Dockerfile that the launch holds itself. Its position is that of the first line.
	Inline Setting[string]
}

// A Workspace is the directory that the user opens, on the host and in the container.
type Workspace struct {
	Local, Remote string
	// Entrypoint and Command are what the container runs unless its command is overridden.
	Entrypoint, Command Setting[[]string]
}

// An Engine is what is known of the one that starts a container.
type Engine struct {
	// Podman hands added capabilities to any user, and not only to root.
	Podman bool
	// Remote is set if it is on another machine, so that the sources of binds are not these files.
	Remote bool
	// Settled is set if the launch itself says all that. Otherwise it is the engine that docker finds,
	// with Host, Context and ConfigDir for the flags that a command gives it.
	Settled                  bool
	Host, Context, ConfigDir string
}

// A Hook is a command that a launch runs in the container besides the image's own.
type Hook struct {
	// Name is the property that holds the command, such as "postStartCommand". Of says whose
	// it is, if not the dev container's.
	Name, Of string
	// Either Script, for a shell, or Argv is set.
	Script string
	Argv   []string
	// AsContainerUser is set if the container's user runs the command, and not the remote user.
	AsContainerUser bool
	// User, if set, runs the command in place of either.
	User string
	At   Position
}

// IsTrue reports whether an engine reads text as true.
func IsTrue(text string) bool {
	return slices.Contains([]string{"1", "t", "T", "true", "TRUE", "True"}, text)
}

// A Variable is one entry of the environment.
type Variable struct {
	Name string
	// Value may be a secret, and must never be shown.
	Value string
	// Inherited is set if the value comes from whoever starts the container, and so is not known.
	Inherited bool
	// Remote is set if a dev container tool lays it over the container's own.
	Remote bool
	At     Position
	// Via is the setting of a compose file that names the env file in which At lies.
	Via Position
}

// Assignment spells the variable as --env takes it, with its value.
func (v Variable) Assignment() string {
	if v.Inherited {
		return v.Name
	}
	return v.Name + "=" + v.Value
}

// String keeps the value out of anything that formats a Variable.
func (v Variable) String() string { return v.Name }

// SetEnv reads NAME=VALUE, or a NAME whose value is passed on.
func (c *Container) SetEnv(text string, at Position) {
	name, value, ok := strings.Cut(text, "=")
	c.Env = append(c.Env, Variable{Name: name, Value: value, Inherited: !ok, At: at})
}
