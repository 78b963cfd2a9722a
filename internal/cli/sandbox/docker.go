package sandbox

import (
	"encoding/csv"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/linux/argv"
)

// commandText returns one run command for each container, after any that create their networks.
func commandText(containers []*launch.Container) string {
	var networks, runs []string
	for _, c := range containers {
		networks = append(networks, createNetworks(c)...)
		runs = append(runs, shellLine(runCommand(c)...))
	}
	return strings.Join(append(networks, runs...), "\n") + "\n"
}

func runCommand(c *launch.Container) []string {
	return slices.Concat([]string{"docker", "run", "--rm"}, Arguments(c, false))
}

// Arguments spells a container for the run and create commands of Docker or of podman, from its flags
// to its command. Only its first network is among them.
func Arguments(c *launch.Container, podman bool) (words []string) {
	if c.TTY {
		words = append(words, "-it")
	} else if c.Stdin {
		words = append(words, "-i")
	}
	words = append(append(words, "--user", c.User.Value), runFlags(c, podman)...)
	for _, m := range c.Mounts {
		switch {
		case m.NoCopy && podman: // Its --mount has no word for that.
			options := ":nocopy"
			if m.ReadOnly {
				options = ":ro,nocopy"
			}
			words = append(words, "--volume", m.Source+":"+m.Target+options)
		case m.Type != launch.Tmpfs:
			words = append(words, "--mount", mountValue(m))
		}
	}
	if c.WorkingDir != "" {
		words = append(words, "--workdir", c.WorkingDir)
	}
	command := c.Command.Value
	if entrypoint := c.Entrypoint.Value; len(entrypoint) > 0 {
		words = append(words, "--entrypoint", entrypoint[0])
		command = slices.Concat(entrypoint[1:], command)
	}
	return slices.Concat(words, []string{c.Image.Value}, command)
}

// runFlags returns the flags for which a devcontainer.json has no property.
func runFlags(c *launch.Container, podman bool) (flags []string) {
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
	if c.Memory > 0 {
		add("--memory", memoryText(c.Memory))
	}
	if c.CPUs > 0 {
		add("--cpus", cpusText(c.CPUs))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		if name != launch.RoleLabel { // It tells the services of a file apart.
			add("--label", name+"="+c.Labels[name])
		}
	}
	if c.Platform != "" {
		add("--platform", c.Platform)
	}
	if len(c.Networks) == 0 {
		add("--network", "none")
	}
	if len(c.Networks) > 0 && c.Networks[0].Name != launch.DefaultNetwork {
		add("--network", c.Networks[0].Name)
	}
	for _, server := range c.DNS {
		add("--dns", server)
	}
	for _, v := range c.Env {
		add("--env", v.Assignment())
	}
	for _, m := range c.Mounts {
		if m.Type != launch.Tmpfs {
			continue
		}
		if podman { // It takes no owner. Nobody else is in the container.
			m.Options = openTmpfs
		}
		add("--tmpfs", m.Target+":"+m.Options) // Only this flag can allow programs there.
	}
	return flags
}

func memoryText(bytes int64) string {
	if bytes%units.MiB == 0 {
		return strconv.FormatInt(bytes/units.MiB, 10) + "m"
	}
	return strconv.FormatInt(bytes, 10)
}

func cpusText(cpus float64) string { return strconv.FormatFloat(cpus, 'f', -1, 64) }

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
