package sandbox

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/linux/argv"
)

// commandText returns one run command for each container, after any that create their networks.
func commandText(containers []*launch.Container) string {
	var networks, runs []string
	for _, c := range containers {
		networks, runs = append(networks, createNetworks(c)...), append(runs, shellLine(runCommand(c)...))
	}
	return strings.Join(append(networks, runs...), "\n") + "\n"
}

func runCommand(c *launch.Container) []string {
	words := []string{"docker", "run", "--rm"}
	if c.TTY {
		words = append(words, "-it")
	} else if c.Stdin {
		words = append(words, "-i")
	}
	words = append(append(words, "--user", c.User.Value), runFlags(c)...)
	for _, m := range c.Mounts {
		if m.Type != launch.Tmpfs {
			words = append(words, "--mount", mountValue(m))
		}
	}
	if c.WorkingDir != "" {
		words = append(words, "--workdir", c.WorkingDir)
	}
	command := c.Command.Value
	if entrypoint := c.Entrypoint.Value; len(entrypoint) > 0 {
		words, command = append(words, "--entrypoint", entrypoint[0]), slices.Concat(entrypoint[1:], command)
	}
	return slices.Concat(words, []string{c.Image.Value}, command)
}

// runFlags returns the flags for which a devcontainer.json has no property.
func runFlags(c *launch.Container) (flags []string) {
	add := func(words ...string) { flags = append(flags, words...) }
	for _, dropped := range c.CapDrop {
		add("--cap-drop", string(dropped.Value))
	}
	for _, added := range c.CapAdd {
		add("--cap-add", string(added.Value))
	}
	for _, option := range c.SecurityOptions {
		add("--security-opt", strings.TrimSuffix(option.Name+"="+option.Value, "="))
	}
	if c.ReadOnly.Value {
		add("--read-only")
	}
	add("--pids-limit", strconv.Itoa(c.ProcessLimit))
	if c.Platform != "" {
		add("--platform", c.Platform)
	}
	if len(c.Networks) == 0 {
		add("--network", "none")
	}
	for _, n := range c.Networks {
		if n.Name != launch.DefaultNetwork {
			add("--network", n.Name)
		}
	}
	for _, v := range c.Env {
		add("--env", v.Assignment())
	}
	for _, m := range c.Mounts {
		if m.Type == launch.Tmpfs { // Only this flag can allow programs there.
			add("--tmpfs", m.Target+":"+m.Options)
		}
	}
	return flags
}

// createNetworks returns the shell commands that create the container's own networks unless they exist.
func createNetworks(c *launch.Container) (commands []string) {
	const create = "docker network inspect %[1]s >/dev/null 2>&1 || " +
		"docker network create --opt %[2]s=false %[1]s >/dev/null"
	for _, n := range c.Networks {
		if n.Isolated {
			commands = append(commands, fmt.Sprintf(create, n.Name, launch.MembersTalkOption))
		}
	}
	return commands
}

// mountValue spells the value of --mount, which is one record of CSV.
func mountValue(m launch.Mount) string {
	fields := []string{"type=" + string(m.Type)}
	if m.Source != "" {
		fields = append(fields, "source="+m.Source)
	}
	fields = append(fields, "target="+m.Target)
	if m.ReadOnly {
		fields = append(fields, "readonly")
	}
	if m.NoCopy {
		fields = append(fields, "volume-nocopy")
	}
	var record strings.Builder
	_ = csv.NewWriter(&record).WriteAll([][]string{fields}) // A Builder takes every write.
	return strings.TrimSuffix(record.String(), "\n")
}

func shellLine(words ...string) string { return strings.Join(argv.Quote(words...), " ") }
