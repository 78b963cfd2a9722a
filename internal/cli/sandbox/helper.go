package sandbox

import (
	"fmt"
	"strconv"

	"github.com/imgharden/imgharden/internal/launch"
)

// These containers reach into an agent's volumes. Like its own they are closed, and they have no network.

func helper(image, user string, mount launch.Mount, script string) *launch.Container {
	c := closedContainer("", roleSetup, image, user)
	c.Stdin = true
	c.WorkingDir = "/"
	c.Entrypoint.Value = []string{"/bin/sh"}
	c.Command.Value = []string{"-ec", "PATH=" + systemPath + "; " + script}
	c.Mount(mount)
	return c
}

// Reader runs a script in a workspace, as its agent and without a way to change it.
func Reader(image string, workspace Volume, script string) *launch.Container {
	mount := launch.Mount{Type: launch.Volume, Source: workspace.Name, Target: WorkspaceTarget, ReadOnly: true, NoCopy: true}
	return helper(image, fmt.Sprintf("%d:%[1]d", workspace.UID), mount, "cd "+WorkspaceTarget+"; "+script)
}

// Receiver makes a branch the current one of a source. With push set, it then takes git's push.
func Receiver(image string, source Volume, branch string, push bool) *launch.Container {
	script := initSource + "; " + shellLine("git", "-C", SourceTarget, "symbolic-ref", "HEAD", branch)
	if push {
		script += "; exec git receive-pack " + SourceTarget
	}
	return helper(image, "0", launch.Mount{Type: launch.Volume, Source: source.Name, Target: SourceTarget, NoCopy: true}, script)
}

// Holder is never started. It mounts volumes writable, in their order, so that files can be copied into them.
func Holder(agent *launch.Container, volumes []launch.Mount) *launch.Container {
	c := closedContainer("", roleSetup, agent.Image.Value, "0")
	c.Platform = agent.Platform
	c.Entrypoint.Value = []string{"/bin/false"}
	for i, m := range volumes {
		c.Mount(launch.Mount{Type: launch.Volume, Source: m.Source, Target: "/mnt/" + strconv.Itoa(i), NoCopy: true})
	}
	return c
}
