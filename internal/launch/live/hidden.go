package live

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint/edit"
)

// plainRuntime matches the runtimes that write to the engine's own copy of the files, under their true owners.
// Others do not: gVisor keeps changes in an overlay of its own.
var plainRuntime = regexp.MustCompile(`^(|(io\.containerd\.)?(runc|crun|youki|nvidia)(\.v\d)?)$`)

// hidden lists what the engine cannot show of a container's files.
func (e Engine) hidden(c *launch.Container) (hidden doubt.List, err error) {
	var record struct {
		OCIRuntime string
		HostConfig struct{ Runtime string }
	}
	inspect := e.Container
	if e.PodmanContainer != nil {
		inspect = e.PodmanContainer
	}
	if err := ask(inspect, c.Alias, &record); err != nil {
		return nil, err
	}
	runtime := record.HostConfig.Runtime
	if record.OCIRuntime != "" {
		runtime = path.Base(record.OCIRuntime)
	}
	if !plainRuntime.MatchString(runtime) {
		hidden.Add(edit.Location{}, "the runtime %s may keep what was changed in the container from the engine", runtime)
	}

	remapped, err := e.remapsOwners()
	if err != nil {
		return nil, err
	}
	if remapped && c.Namespace("userns").Mode != "host" {
		hidden.Add(edit.Location{}, "the engine remaps users, and so does not show who owns what was changed in the container")
	}

	for _, m := range c.Mounts {
		if m.AllowsSetuid() && !c.NoNewPrivileges().Value {
			hidden.Add(edit.Location{}, "the tmpfs at %s allows setuid programs, and the engine does not show what it holds", m.Target)
		}
	}
	return hidden, nil
}

// remapsOwners reports whether Docker runs with userns-remap. Podman's files are held against the image instead.
func (e Engine) remapsOwners() (bool, error) {
	if e.PodmanContainer != nil || e.Info == nil {
		return e.PodmanContainer == nil, nil
	}
	var info struct{ SecurityOptions []string }
	err := ask(func(string) ([]byte, error) { return e.Info() }, "itself", &info)
	remaps := func(option string) bool { return strings.HasPrefix(option, "name=userns") }
	return slices.ContainsFunc(info.SecurityOptions, remaps), err
}
