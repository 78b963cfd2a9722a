// Package live reads an engine's record of an existing container into a launch.
//
// The record shows what came of every file, flag and default, so it settles what the other readers
// must leave unknown. What was changed inside the container is read through the engine as well, into
// one more layer. Each engine hides something there, so Docker and podman are read in different ways.
package live

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
)

// An Engine answers with the JSON of the Docker API.
type Engine struct {
	Container, Network, Volume func(name string) ([]byte, error)
	// PodmanContainer answers with podman's own record. It is nil for any other engine.
	PodmanContainer func(name string) ([]byte, error)
	// Info answers with the record of the engine itself. Without it, no container's files count as seen.
	Info func() ([]byte, error)
	// Local is set if the engine's host is this machine, so that the sources of binds can be read.
	Local bool
	Files Files
}

// record is the part of an engine's record of a container that bears on a launch.
type record struct {
	ID, Name, Image string
	Config          struct {
		Image, User, WorkingDir string
		Env, Entrypoint, Cmd    []string
		Labels                  map[string]string
	}
	HostConfig hostConfig
	Mounts     []struct {
		Type                      launch.MountType
		Name, Source, Destination string
		RW                        bool
	}
	NetworkSettings struct{ Networks map[string]struct{} }
}

type hostConfig struct {
	Privileged, ReadonlyRootfs, PublishAllPorts                            bool
	CapAdd, CapDrop, SecurityOpt, GroupAdd, DeviceCgroupRules, MaskedPaths []string
	PidMode, IpcMode, UTSMode, UsernsMode, CgroupnsMode, NetworkMode       string
	Devices                                                                []struct{ PathOnHost string }
	Tmpfs                                                                  map[string]string
	PortBindings                                                           map[string][]struct{ HostIP string }
	Runtime                                                                string
}

// Read returns the launch of an existing container. Its ImageID says what it runs, since the tag
// may have moved. The containers on its networks are its neighbours, and since nothing says what
// they are, each counts as an agent unless a label says otherwise.
func Read(engine Engine, name string) (*launch.Container, error) {
	c, members, err := engine.read(name)
	if err != nil {
		return nil, err
	}
	c.Agent = true
	hidden, err := engine.hidden(c)
	if err != nil {
		return nil, err
	}
	c.Present = &present{Files: engine.Files, container: c, hidden: hidden}
	if owner, ok := c.Namespace("network").Joins(); ok {
		members = append(members, owner)
	}
	for _, id := range members {
		other, _, err := engine.read(id)
		if err != nil {
			c.Unknown.Add(c.At, "a container on its network could not be read: %v", err)
			continue
		}
		other.Agent = other.Labels[launch.RoleLabel] != launch.RoleProxy
		c.Neighbours = append(c.Neighbours, other)
	}
	return c, nil
}

// read returns a container, and the IDs of the others on its networks.
func (e Engine) read(name string) (c *launch.Container, members []string, err error) {
	var r record
	if err := ask(e.Container, name, &r); err != nil {
		return nil, nil, err
	}
	c = r.convert()
	if err := e.readVolumes(c); err != nil {
		return nil, nil, err
	}
	if err := e.readAmbient(c); err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(r.NetworkSettings.Networks)) {
		var network struct {
			launch.NetworkDefinition
			Containers map[string]struct{}
		}
		// Podman lists the mode of a stopped container as if it were a network.
		isMode := func(n launch.Network) bool { return n.Name == name }
		if name == "none" || name == "host" || slices.ContainsFunc(c.Networks, isMode) {
			continue
		}
		if err := ask(e.Network, name, &network); err != nil {
			return nil, nil, err
		}
		n := launch.DeclaredNetwork(name, network.NetworkDefinition, c.At)
		n.Crowded = name == launch.DefaultNetwork || name == "podman"
		c.Networks = append(c.Networks, n)
		members = slices.AppendSeq(members, maps.Keys(network.Containers))
	}
	c.Engine = launch.Engine{Podman: e.PodmanContainer != nil, Remote: !e.Local, Settled: true}
	c.LookAtHost("/", nil)
	// Endpoints that are no container, such as a swarm's load balancer, have a dash in their key.
	members = slices.DeleteFunc(members, func(id string) bool { return id == r.ID || strings.Contains(id, "-") })
	slices.Sort(members)
	return c, slices.Compact(members), nil
}

// readVolumes sees through the volumes that are binds. Only a volume's own record has its options.
func (e Engine) readVolumes(c *launch.Container) error {
	for i, m := range c.Mounts {
		if m.Type != launch.Volume {
			continue
		}
		var volume struct {
			Driver  string
			Options map[string]string
		}
		if err := ask(e.Volume, m.Source, &volume); err != nil {
			return err
		}
		c.Mounts[i] = c.WithDriverOptions(m, volume.Options)
		c.SetUnmodelled("volume-driver", "a volume's driver", launch.Set(volume.Driver, m.At))
	}
	return nil
}

// readAmbient adds the capabilities that podman gave to an ordinary user. Its list of added ones
// leaves out those that root has anyway, such as SETUID.
func (e Engine) readAmbient(c *launch.Container) error {
	user, _, _ := strings.Cut(c.User.Value, ":")
	if e.PodmanContainer == nil || c.Privileged.Value || user == "" || user == "0" || user == "root" {
		return nil
	}
	var own struct{ EffectiveCaps []string }
	if err := ask(e.PodmanContainer, c.Alias, &own); err != nil {
		return err
	}
	for _, held := range launch.ParseCapabilities(strings.Join(own.EffectiveCaps, ","), c.At) {
		if !slices.Contains(c.CapAdd, held) {
			c.CapAdd = append(c.CapAdd, held)
		}
	}
	return nil
}

func ask(inspect func(string) ([]byte, error), name string, answer any) error {
	data, err := inspect(name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, answer); err != nil {
		return fmt.Errorf("the engine's record of %s: %w", name, err)
	}
	return nil
}

func (r *record) convert() *launch.Container {
	c := &launch.Container{
		Name: strings.TrimPrefix(r.Name, "/"), Alias: r.ID,
		Image: launch.Setting[string]{Value: r.Config.Image}, ImageID: r.Image,
		Labels: r.Config.Labels, WorkingDir: r.Config.WorkingDir, User: launch.Setting[string]{Value: r.Config.User},
	}
	// The record holds what came of the image's own command, so none means none.
	c.Entrypoint.Value = append([]string{}, r.Config.Entrypoint...)
	if len(r.Config.Entrypoint) == 1 && r.Config.Entrypoint[0] == "" { // Podman keeps the word that cleared it.
		c.Entrypoint.Value = []string{}
	}
	c.Command.Value = append([]string{}, r.Config.Cmd...)
	for _, text := range r.Config.Env {
		c.SetEnv(text, c.At)
	}
	// The tools have applied the label's settings, except for those that concern their own commands.
	byTool := cmp.Or(c.Labels["devcontainer.local_folder"], c.Labels["devcontainer.config_file"]) != ""
	if label, err := devcontainer.ParseLabel(c.Labels[devcontainer.LabelName]); err == nil && byTool {
		c.RemoteUser = label.RemoteUser
		c.Hooks = label.Hooks
		c.Env = append(c.Env, slices.DeleteFunc(label.Env, func(v launch.Variable) bool { return !v.Remote })...)
	}
	for _, m := range r.Mounts {
		c.Mount(launch.Mount{Type: m.Type, Source: cmp.Or(m.Name, m.Source), Target: m.Destination, ReadOnly: !m.RW})
	}
	r.HostConfig.apply(c)
	return c
}

func (h *hostConfig) apply(c *launch.Container) {
	c.Privileged.Value = h.Privileged
	c.ReadOnly.Value = h.ReadonlyRootfs
	c.CapAdd = launch.ParseCapabilities(strings.Join(h.CapAdd, ","), c.At)
	c.CapDrop = launch.ParseCapabilities(strings.Join(h.CapDrop, ","), c.At)
	for _, text := range h.SecurityOpt {
		c.AddSecurityOption(text, c.At)
	}
	if h.MaskedPaths != nil && len(h.MaskedPaths) == 0 {
		c.AddSecurityOption("systempaths=unconfined", c.At)
	}
	for _, group := range h.GroupAdd {
		c.GroupAdd = append(c.GroupAdd, launch.Setting[string]{Value: group})
	}
	for _, device := range h.Devices {
		c.Devices = append(c.Devices, launch.Setting[string]{Value: device.PathOnHost})
	}
	for _, rule := range h.DeviceCgroupRules {
		c.DeviceRules = append(c.DeviceRules, launch.Setting[string]{Value: rule})
	}
	for _, target := range slices.Sorted(maps.Keys(h.Tmpfs)) {
		c.MountTmpfs(target+":"+h.Tmpfs[target], c.At)
	}
	c.SetUnmodelled("runtime", "the record", launch.Set(h.Runtime, c.At))
	c.SetNamespace("pid", h.PidMode, c.At)
	c.SetNamespace("ipc", h.IpcMode, c.At)
	c.SetNamespace("uts", h.UTSMode, c.At)
	c.SetNamespace("userns", h.UsernsMode, c.At)
	c.SetNamespace("cgroupns", h.CgroupnsMode, c.At)
	c.Attach(h.NetworkMode, c.At)
	// Networks that the engine manages are read from their own records.
	c.Networks = slices.DeleteFunc(c.Networks, func(n launch.Network) bool { return !n.Isolated })
	for _, bindings := range h.PortBindings {
		for _, binding := range bindings {
			c.Publish(binding.HostIP, c.At)
		}
	}
	if h.PublishAllPorts {
		c.Publish("", c.At)
	}
}
