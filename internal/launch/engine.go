package launch

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// MountAPISocket applies --use-api-socket, which takes the engine's socket from its usual place.
func (c *Container) MountAPISocket(at Position) {
	const socket = "/var/run/docker.sock"
	c.Mount(Mount{Type: Bind, Source: socket, Target: socket, At: at})
}

var (
	socketName = regexp.MustCompile(`(^|[/\\])((docker|dockershim|cri-dockerd|podman|containerd|crio|buildkitd|balena)` +
		`([-._][\w.-]+)?\.sock(et)?(\.raw|\.ttrpc)?|docker_engine|dockerDesktopLinuxEngine)$`)

	// socketDirs hold the socket of a common engine, at some depth, on any host that runs it.
	socketDirs = regexp.MustCompile(`^(/|(/private)?/var|((/private)?/var)?/run` +
		`(/(docker(/containerd)?|containerd|podman|crio|buildkit|k3s(/containerd)?|user(/\d+(/(podman|docker|buildkit))?)?))?` +
		`|.*/\.(docker/(run|desktop)|colima(/[^/]+)?|orbstack(/run)?|rd))$`)

	engineWords = []string{"docker", "dind", "podman", "socket-proxy", "socat"}
	engineImage = regexp.MustCompile(`(^|/)docker(:(latest|[\d.]+)(-alpine[\d.]*)?)?(@|$)|` +
		`(^|[/:_-])dind($|[:@_-])|(^|/)podman/stable|socket-proxy`)
)

// localSockets returns the engine sockets that exist on this machine in places that are not always theirs.
func localSockets() (found []string) {
	candidates := []string{
		strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"),
		strings.TrimPrefix(os.Getenv("CONTAINER_HOST"), "unix://"),
		os.Getenv("XDG_RUNTIME_DIR") + "/docker.sock",
		os.Getenv("XDG_RUNTIME_DIR") + "/podman/podman.sock",
		"~/.docker/run/docker.sock", "~/.docker/desktop/docker.sock", "~/.colima/default/docker.sock",
		"~/.orbstack/run/docker.sock", "~/.rd/docker.sock",
	}
	for _, name := range candidates {
		if info, err := os.Stat(HostPath(".", name)); err == nil && info.Mode().Type() == fs.ModeSocket {
			found = append(found, Resolve(name))
		}
	}
	return found
}

// HoldsEngineSocket reports whether m brings in the socket of a container engine, or a directory above one.
func (m Mount) HoldsEngineSocket() bool {
	if m.Type != Bind && m.Type != "npipe" {
		return false
	}
	if m.Source == os.DevNull {
		return false // A common way to mask a path.
	}
	return m.socket || socketName.MatchString(m.Target) || slices.ContainsFunc([]string{m.Source, m.Resolved},
		func(source string) bool { return socketName.MatchString(source) || socketDirs.MatchString(source) })
}

// EngineRoutes describes each way in which c can command a container engine.
func (c *Container) EngineRoutes() (routes []Setting[string]) {
	if c.Kit != nil && c.Kit.Daemon.Value {
		routes = append(routes, Set("the agent gets the socket of a Docker daemon", c.Kit.Daemon.At))
	}
	for _, m := range c.Mounts {
		if m.HoldsEngineSocket() {
			routes = append(routes, Setting[string]{"an engine's socket is mounted at or below " + m.Target, m.At})
		}
	}
	for _, other := range c.Neighbours {
		if !other.servesEngine() {
			continue
		}
		channels := c.Channels(other)
		if name, joins := other.Namespace("network").Joins(); joins && c.Name == name {
			channels = append(channels, Channel{At: c.At, verb: "lends its network to "})
		}
		if len(channels) > 0 {
			route := "the agent " + channels[0].To(other.Name) + ", which serves an engine"
			routes = append(routes, Setting[string]{route, channels[0].At})
		}
	}
	offline := len(c.Networks) == 0 && c.Namespace("network").Mode == "" && c.Label == ""
	for _, v := range c.Env {
		remote := v.Value != "" && !strings.HasPrefix(v.Value, "unix:")
		if (v.Name == "DOCKER_HOST" || v.Name == "CONTAINER_HOST") && remote && !offline && len(routes) == 0 {
			at := cmp.Or(v.Via, v.At) // A finding's fingerprint holds the path, so it stays in the compose file.
			routes = append(routes, Setting[string]{v.Name + " names an engine on the network", at})
		}
	}
	return routes
}

// servesEngine reports whether c runs a container engine for others, or relays the host's.
func (c *Container) servesEngine() bool {
	// Each agent asks this of each neighbour, so the usual case is spared the pattern.
	suspect := func(word string) bool { return strings.Contains(c.Image.Value, word) }
	if len(c.Entrypoint.Value)+len(c.Command.Value) == 0 && !slices.ContainsFunc(engineWords, suspect) {
		return false
	}
	if engineImage.MatchString(c.Image.Value) {
		return true
	}
	words := strings.Fields(strings.Join(slices.Concat([]string{c.Image.Value}, c.Entrypoint.Value, c.Command.Value), " "))
	return slices.ContainsFunc(words, func(word string) bool {
		program, _, _ := strings.Cut(path.Base(word), ":")
		return program == "dockerd" || program == "dockerd-entrypoint.sh" ||
			program == "socat" && slices.ContainsFunc(c.Mounts, Mount.HoldsEngineSocket)
	})
}
