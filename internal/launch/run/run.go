package run

import (
	"encoding/json"
	"errors"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
)

// readRun reads what follows "docker run".
func (cl client) readRun(globals []flag, args []word, limits limit.Set) (*launch.Container, error) {
	flags, rest, err := runFlags.scan(args)
	if err != nil {
		return nil, err
	}
	if len(flags) > 0 && flags[len(flags)-1].open {
		f := flags[len(flags)-1]
		return nil, unknownFlag(runFlags, f, "write "+f.name+"=VALUE or leave it out, so that it is clear which word is the image")
	}
	if len(rest) == 0 || rest[0].Value == "" {
		return nil, fault.WithHint(errors.New("the command names no image"), commandHint)
	}
	c := &launch.Container{Image: rest[0], Agent: true, Engine: cl.engine(slices.Concat(globals, flags))}
	for _, arg := range rest[1:] {
		c.Command.Value = append(c.Command.Value, arg.Value)
	}
	if c.Engine.Podman {
		c.SetNamespace("userns", cl.getenv("PODMAN_USERNS"), c.At)
	}
	noteUnmodelled(c, globals)
	if err := applyFlags(c, flags, ".", limits); err != nil {
		return nil, err
	}
	c.ApplyKeepID(cl.account)
	c.LookAtHost(".", limits)
	return c, nil
}

// ApplyArgs applies the flags of a run command that a file lists without the image, as "runArgs"
// does. Relative paths start at dir.
func ApplyArgs(c *launch.Container, args []launch.Setting[string], dir string, limits limit.Set) error {
	var all []flag
	for len(args) > 0 {
		flags, rest, err := runFlags.scan(args)
		if err != nil {
			return err
		}
		all = append(all, flags...)
		if len(rest) == 0 {
			break
		}
		if len(flags) == 0 || !flags[len(flags)-1].open {
			err := errors.New(`"runArgs" holds a word that is neither a flag nor the value of one`)
			return fault.WithHint(launch.ErrorAt(rest[0].At, err),
				"docker would take it for the image; give each flag and each value a string of its own")
		}
		args = rest[1:] // Only flags belong here, so this word is the value of the unknown one.
	}
	if err := applyFlags(c, all, dir, limits); err != nil {
		return err
	}
	c.ApplyKeepID(launch.OwnAccount())
	return nil
}

// applyFlags applies all the flags of one run command. Relative paths start at dir.
func applyFlags(c *launch.Container, flags []flag, dir string, limits limit.Set) error {
	c.Labels = map[string]string{}
	if !slices.ContainsFunc(flags, func(f flag) bool { return f.name == "net" || f.name == "network" }) {
		c.Attach(launch.DefaultNetwork, c.At.Near())
		c.Networks[len(c.Networks)-1].Implied = true
	}
	// Whatever their order, --env wins over --env-file.
	for _, f := range flags {
		if f.name == "env-file" {
			readEnvFile(c, launch.Under(dir, f.value), f.at, limits)
		}
	}
	noteUnmodelled(c, flags)
	applyPlatform(c, flags)
	for _, f := range flags {
		applyProcessFlag(c, f)
		applyPrivilegeFlag(c, f)
		applyNetworkFlag(c, f)
		if err := applyMountFlag(c, f); err != nil {
			return launch.ErrorAt(f.at, err)
		}
	}
	return nil
}

func noteUnmodelled(c *launch.Container, flags []flag) {
	for _, f := range flags {
		if f.unknown {
			c.Unknown.Add(f.at, "the flag %s is not known", f.name)
		} else if slices.Contains(runFlags.unmodelled, f.name) {
			c.SetUnmodelled(f.name, "--"+f.name, launch.Set(f.value, f.at))
		}
	}
}

// applyPlatform reads --platform, and the three flags in which podman also takes its parts.
func applyPlatform(c *launch.Container, flags []flag) {
	parts := map[string]string{"os": "linux", "arch": runtime.GOARCH}
	for _, f := range flags {
		switch f.name {
		case "platform":
			c.Platform = f.value
		case "os", "arch", "variant":
			parts[f.name] = f.value
			c.Platform = path.Join(parts["os"], parts["arch"], parts["variant"])
		}
	}
}

func applyProcessFlag(c *launch.Container, f flag) {
	switch f.name {
	case "name":
		c.Name = f.value
	case "label":
		name, value, _ := strings.Cut(f.value, "=")
		c.Labels[name] = value
	case "user":
		c.User = launch.Set(f.value, f.at)
	case "group-add":
		c.GroupAdd = append(c.GroupAdd, launch.Set(f.value, f.at))
	case "workdir":
		c.WorkingDir = f.value
	case "env":
		c.SetEnv(f.value, f.at)
	case "entrypoint":
		c.Entrypoint = launch.Set(parseEntrypoint(f.value), f.at)
	case "health-cmd", "health-startup-cmd":
		c.Hooks = append(c.Hooks, launch.Hook{Name: "--" + f.name, Script: f.value, AsContainerUser: true, At: f.at})
	case "env-host":
		if f.value == "true" {
			c.Doubts.Add(f.at.Location, "--env-host passes variables that are not known")
		}
	}
}

// parseEntrypoint reads a program's name, or the JSON list that podman also takes.
func parseEntrypoint(text string) []string {
	argv := []string{}
	if text == "" || strings.HasPrefix(text, "[") && json.Unmarshal([]byte(text), &argv) == nil {
		return argv
	}
	return []string{text}
}

func applyPrivilegeFlag(c *launch.Container, f flag) {
	switch f.name {
	case "privileged":
		c.Privileged = launch.Set(f.value == "true", f.at)
	case "read-only":
		c.ReadOnly = launch.Set(f.value == "true", f.at)
	case "cap-add":
		c.CapAdd = append(c.CapAdd, launch.ParseCapabilities(f.value, f.at)...)
	case "cap-drop":
		c.CapDrop = append(c.CapDrop, launch.ParseCapabilities(f.value, f.at)...)
	case "security-opt":
		c.AddSecurityOption(f.value, f.at)
	case "pid", "ipc", "uts", "userns", "cgroupns":
		c.SetNamespace(f.name, f.value, f.at)
	case "device":
		for device := range strings.SplitSeq(f.value, ",") {
			source, _, _ := strings.Cut(device, ":")
			c.Devices = append(c.Devices, launch.Set(source, f.at))
		}
	case "device-cgroup-rule":
		c.DeviceRules = append(c.DeviceRules, launch.Set(f.value, f.at))
	}
}

func applyNetworkFlag(c *launch.Container, f flag) {
	switch f.name {
	case "net", "network":
		modes := []string{f.value}
		if !strings.ContainsAny(f.value, "=:") {
			modes = strings.Split(f.value, ",")
		}
		for _, mode := range modes {
			c.Attach(mode, f.at)
		}
	case "publish":
		address := ""
		if parts := strings.Split(f.value, ":"); len(parts) > 2 {
			address = strings.Join(parts[:len(parts)-2], ":")
		}
		c.Publish(address, f.at)
	case "publish-all":
		if f.value == "true" {
			c.Publish("", f.at)
		}
	}
}

func applyMountFlag(c *launch.Container, f flag) error {
	switch f.name {
	case "volume":
		return addVolume(c, f.value, f.at)
	case "mount":
		return AddMount(c, f.value, f.at)
	case "secret":
		addSecret(c, f.value, f.at)
	case "tmpfs":
		c.MountTmpfs(f.value, f.at)
	case "use-api-socket":
		if f.value == "true" {
			c.MountAPISocket(f.at)
		}
	}
	return nil
}

// readEnvFile reads the format of --env-file, which knows no quotes.
func readEnvFile(c *launch.Container, name string, at launch.Position, limits limit.Set) {
	content, err := userfile.ReadRegular(name, limits)
	if err != nil {
		c.Doubts.Add(at.Location, "the variables of an env file were not read: %v", err)
		return
	}
	for i, line := range strings.Split(string(userfile.Text(content)), "\n") {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			c.SetEnv(line, launch.InFile(name, i+1))
		}
	}
}
