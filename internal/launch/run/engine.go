package run

import (
	"cmp"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/linux/argv"
)

var clients = []string{"docker", "podman", "podman-remote", "nerdctl", "docker-compose", "podman-compose"}

// A client is the program that a command calls, and what the words before it change.
type client struct {
	program string
	// assigned holds the variables that the command sets.
	assigned map[string]string
	// account is the UID:GID that runs the program, or empty if it is not known.
	account string
}

// findClient skips assignments and wrappers such as sudo, and returns the client and its arguments.
func findClient(words []string) (client, []string, error) {
	cl := client{assigned: map[string]string{}, account: launch.OwnAccount()}
	for {
		var assignments []string
		assignments, words = argv.Strings.Assignments(words)
		cl.assign(assignments)
		if len(words) == 0 {
			return cl, nil, errors.New("the command names no engine")
		}
		cl.program = strings.TrimSuffix(path.Base(strings.ReplaceAll(words[0], `\`, "/")), ".exe")
		if slices.Contains(clients, cl.program) {
			return cl, words[1:], nil
		}
		// In another directory the paths would mean other files, and xargs adds words that are not known.
		wrapped, ok := argv.Strings.Unwrap(cl.program, words[1:])
		if !ok || wrapped.Dir != nil || cl.program == "xargs" || cl.program == "sudo" && wrapped.Options.Has("R chroot") {
			return cl, nil, errors.New("the command does not start with docker, podman or nerdctl")
		}
		if wrapped.User != nil {
			cl.account = map[string]string{"root": "0:0", "0": "0:0"}[*wrapped.User]
		}
		cl.assign(wrapped.Assignments)
		words = wrapped.Command
	}
}

func (cl client) assign(assignments []string) {
	for _, text := range assignments {
		name, value, _ := strings.Cut(text, "=")
		cl.assigned[name] = value
	}
}

func (cl client) getenv(name string) string {
	if value, ok := cl.assigned[name]; ok {
		return value
	}
	return os.Getenv(name)
}

// engine returns what the command says of the engine that it calls.
func (cl client) engine(flags []flag) launch.Engine {
	given := map[string]string{}
	for _, f := range flags {
		given[f.name] = f.value
	}
	if strings.HasPrefix(cl.program, "podman") {
		// Podman's -c is the connection, whose address is in a file of its own.
		url := cmp.Or(given["url"], given["host"], cl.getenv("CONTAINER_HOST"))
		connects := cmp.Or(given["connection"], given["context"], cl.getenv("CONTAINER_CONNECTION")) != ""
		byDefault := url == "" && (given["remote"] == "true" || cl.program == "podman-remote")
		return launch.Engine{Podman: true, Settled: true, Remote: connects || byDefault || isRemote(url)}
	}
	e := launch.Engine{Host: given["host"], Context: given["context"], Settled: cl.program == "nerdctl"}
	if e.Host == "" && e.Context == "" {
		e.Host = cl.assigned["DOCKER_HOST"]
		e.Context = cl.assigned["DOCKER_CONTEXT"]
	}
	e.ConfigDir = cmp.Or(given["config"], cl.assigned["DOCKER_CONFIG"])
	// A context counts as remote until somebody looks it up.
	e.Remote = isRemote(e.Host) || e.Host == "" && e.Context != "" && e.Context != "default"
	return e
}

func isRemote(address string) bool {
	return address != "" && !strings.HasPrefix(address, "unix:") && !strings.HasPrefix(address, "npipe:") &&
		!path.IsAbs(address)
}
