package launch

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/lint/edit"
)

// readRun reads what follows "docker run".
func readRun(args []Setting[string], limits limit.Set) (*Container, error) {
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
	c := &Container{Image: rest[0]}
	for _, arg := range rest[1:] {
		c.Command.Value = append(c.Command.Value, arg.Value)
	}
	if err := c.applyFlags(flags, ".", limits); err != nil {
		return nil, err
	}
	c.lookAtHost(".", limits)
	return c, nil
}

// applyFlags applies all the flags of one run command. Relative paths start at dir.
func (c *Container) applyFlags(flags []flag, dir string, limits limit.Set) error {
	if !slices.ContainsFunc(flags, func(f flag) bool { return f.name == "net" || f.name == "network" }) {
		c.attach(defaultNetwork, c.At)
	}
	// Whatever their order, --env wins over --env-file.
	for _, f := range flags {
		if f.name == "env-file" {
			c.readEnvFile(under(dir, f.value), f.at, limits)
		}
	}
	for _, f := range flags {
		if f.unknown {
			c.unknown(f.at, "the flag %s is not known", f.name)
		}
		c.applyProcessFlag(f)
		c.applyPrivilegeFlag(f)
		c.applyNetworkFlag(f)
		if err := c.applyMountFlag(f); err != nil {
			return errorAt(f.at, err)
		}
	}
	return nil
}

func (c *Container) applyProcessFlag(f flag) {
	switch f.name {
	case "name":
		c.Name = f.value
	case "platform":
		c.Platform = f.value
	case "label":
		if c.Labels == nil {
			c.Labels = map[string]string{}
		}
		name, value, _ := strings.Cut(f.value, "=")
		c.Labels[name] = value
	case "user":
		c.User = Setting[string]{f.value, f.at}
	case "group-add":
		c.GroupAdd = append(c.GroupAdd, Setting[string]{f.value, f.at})
	case "workdir":
		c.WorkingDir = f.value
	case "env":
		c.setEnv(f.value, f.at)
	case "entrypoint":
		c.Entrypoint = Setting[[]string]{parseEntrypoint(f.value), f.at}
	case "health-cmd":
		c.Hooks = append(c.Hooks, Hook{Name: "--health-cmd", Script: f.value, AsContainerUser: true, At: f.at})
	case "env-host":
		if isTrue(f.value) {
			c.gap(f.at, "--env-host passes variables that are not known")
		}
	case "passwd-entry", "group-entry", "hostuser":
		c.gap(f.at, "the account that --%s adds was not read", f.name)
	case "rootfs":
		if isTrue(f.value) {
			c.unknown(f.at, "--rootfs starts a directory, and not an image")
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

func (c *Container) applyPrivilegeFlag(f flag) {
	switch f.name {
	case "privileged":
		c.Privileged = Setting[bool]{isTrue(f.value), f.at}
	case "read-only":
		c.ReadOnly = Setting[bool]{isTrue(f.value), f.at}
	case "cap-add":
		c.CapAdd = append(c.CapAdd, parseCapabilities(f.value, f.at)...)
	case "cap-drop":
		c.CapDrop = append(c.CapDrop, parseCapabilities(f.value, f.at)...)
	case "security-opt":
		c.SecurityOptions = append(c.SecurityOptions, parseSecurityOption(f.value, f.at))
	case "pid", "ipc", "uts", "userns", "cgroupns":
		c.setNamespace(f.name, f.value, f.at)
	case "device":
		for device := range strings.SplitSeq(f.value, ",") {
			source, _, _ := strings.Cut(device, ":")
			c.Devices = append(c.Devices, Setting[string]{source, f.at})
		}
	case "device-cgroup-rule":
		c.DeviceRules = append(c.DeviceRules, Setting[string]{f.value, f.at})
	}
}

func (c *Container) applyNetworkFlag(f flag) {
	switch f.name {
	case "net", "network":
		modes := []string{f.value}
		if !strings.ContainsAny(f.value, "=:") {
			modes = strings.Split(f.value, ",")
		}
		for _, mode := range modes {
			c.attach(mode, f.at)
		}
	case "publish":
		address := ""
		if parts := strings.Split(f.value, ":"); len(parts) > 2 {
			address = strings.Join(parts[:len(parts)-2], ":")
		}
		c.publish(address, f.at)
	case "publish-all":
		if isTrue(f.value) {
			c.publish("", f.at)
		}
	case "pod", "pod-id-file":
		c.unknown(f.at, "--%s takes namespaces and mounts from a pod that is defined elsewhere", f.name)
	}
}

func (c *Container) applyMountFlag(f flag) error {
	switch f.name {
	case "volume", "mount":
		parse := parseMount
		if f.name == "volume" {
			parse = parseVolume
		}
		m, err := parse(f.value, f.at)
		if err != nil {
			return err
		}
		c.mount(m)
	case "tmpfs":
		c.mount(parseTmpfs(f.value, f.at))
	case "use-api-socket":
		if isTrue(f.value) {
			c.mountAPISocket(f.at)
		}
	case "volumes-from":
		c.unknown(f.at, "--volumes-from takes the mounts of a container that is defined elsewhere")
	}
	return nil
}

func (c *Container) mountAPISocket(at edit.Location) {
	c.mount(Mount{Type: Bind, Source: dockerSocket, Target: dockerSocket, At: at})
}
