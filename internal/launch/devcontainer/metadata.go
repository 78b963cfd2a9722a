package devcontainer

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/run"
)

// hookNames are the properties that hold commands for the container, in the order in which they run.
var hookNames = []string{
	"entrypoint", "onCreateCommand", "updateContentCommand", "postCreateCommand", "postStartCommand", "postAttachCommand",
}

// readMetadata merges the properties that a label and a devcontainer.json have in common.
func readMetadata(c *launch.Container, entries ...node) {
	for _, entry := range entries {
		readMetadataEntry(c, entry)
	}
	for _, name := range hookNames {
		for _, entry := range entries {
			readHook(c, name, entry.get(name))
		}
	}
}

func readMetadataEntry(c *launch.Container, entry node) {
	for _, n := range entry.members() {
		if !isKnownKey(n.Key) {
			c.Unknown.Add(n.at(), "the property %q is not known", n.Key)
		}
	}
	if n := entry.get("overrideCommand"); n.Is(document.Bool) {
		c.OverrideCommand = new(launch.Set(n.truthy(), n.at()))
	}
	if user := entry.get("remoteUser").setting(); user.Value != "" {
		c.RemoteUser = user
	}
	if user := entry.get("containerUser").setting(); user.Value != "" {
		c.User = user
	}
	if n := entry.get("privileged"); n.truthy() {
		c.Privileged = launch.Set(true, n.at())
	}
	for _, n := range entry.get("capAdd").oneOrMany() {
		c.CapAdd = append(c.CapAdd, launch.ParseCapabilities(n.text(), n.at())...)
	}
	for _, n := range entry.get("securityOpt").oneOrMany() {
		c.AddSecurityOption(n.text(), n.at())
	}
	for _, n := range entry.get("mounts").oneOrMany() {
		readMount(c, n)
	}
	for _, n := range entry.get("containerEnv").members() {
		c.Env = append(c.Env, launch.Variable{Name: n.Key, Value: n.text(), At: n.at()})
	}
	for _, n := range entry.get("remoteEnv").members() {
		inherited := strings.Contains(n.text(), "${")
		c.Env = append(c.Env, launch.Variable{Name: n.Key, Value: n.text(), Inherited: inherited, Remote: true, At: n.at()})
	}
}

// overrideCommand chooses between the container's own command and the idle loop of the tools.
func overrideCommand(c *launch.Container, override launch.Setting[bool]) {
	c.Entrypoint = c.Workspace.Entrypoint
	c.Command = c.Workspace.Command
	if override.Value {
		c.Entrypoint = launch.Set([]string{}, override.At)
		c.Command = launch.Set([]string{}, override.At)
	}
}

// putRemoteEnvLast lets remoteEnv win, since the tools run the agent with it over the container's variables.
func putRemoteEnvLast(c *launch.Container) {
	var own, remote []launch.Variable
	for _, v := range c.Env {
		if v.Remote {
			remote = append(remote, v)
		} else {
			own = append(own, v)
		}
	}
	c.Env = slices.Concat(own, remote)
}

// readMount reads the text of a --mount flag, or an object. The object has no way to say read-only.
func readMount(c *launch.Container, n node) {
	if n.Is(document.Object) {
		kind := launch.MountType(n.get("type").text())
		source := n.get("source").text()
		target := n.get("target").text()
		c.Mount(launch.Mount{Type: kind, Source: source, Target: target, ReadOnly: kind == launch.Image, At: n.at()})
		return
	}
	if err := run.AddMount(c, n.text(), n.at()); err != nil {
		n.fail(err)
	}
}

// readHook reads a script, a list of arguments, or an object that holds several of either.
func readHook(c *launch.Container, name string, n node) {
	commands := []node{n}
	if n.Is(document.Object) {
		commands = n.members()
	}
	for _, command := range commands {
		hook := launch.Hook{Name: name, AsContainerUser: name == "entrypoint", At: command.at()}
		if command.Is(document.List) {
			for _, arg := range command.elements() {
				hook.Argv = append(hook.Argv, arg.text())
			}
		} else {
			hook.Script = command.text()
		}
		if hook.Script != "" || len(hook.Argv) > 0 {
			c.Hooks = append(c.Hooks, hook)
		}
	}
}
