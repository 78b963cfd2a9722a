package compose

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/launch"
)

// judgedKeys are the keys of a service in which a blank could hide a finding.
var judgedKeys = []string{
	"image", "user", "group_add", "privileged", "read_only", "cap_add", "cap_drop", "security_opt", "devices",
	"device_cgroup_rules", "pid", "ipc", "uts", "userns_mode", "cgroup", "network_mode", "volumes", "volumes_from",
}

// A service turns one compose service into a Container.
type service struct {
	types.ServiceConfig
	project *types.Project
	lines   *definitions
	c       *launch.Container
}

func convertProject(project *types.Project, index *index) ([]*launch.Container, error) {
	configs := project.AllServices()
	for name, job := range project.Jobs {
		configs[name] = types.ServiceConfig{Name: name, ContainerSpec: job.ContainerSpec, WorkloadSpec: job.WorkloadSpec}
	}
	// A provider's service is no container, and so no agent. If all are, each is left to be unknown.
	provided := func(_ string, s types.ServiceConfig) bool {
		return s.Provider != nil && s.Image == "" && s.Build == nil
	}
	containersOnly := maps.Clone(configs)
	maps.DeleteFunc(containersOnly, provided)
	if len(containersOnly) > 0 {
		configs = containersOnly
	}
	services := map[string]service{}
	var containers []*launch.Container
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		s := service{configs[name], project, &definitions{index: index}, &launch.Container{Name: name}}
		s.lines.collect(name, index.project)
		if err := s.convert(); err != nil {
			return nil, err
		}
		services[name] = s
		containers = append(containers, s.c)
	}
	for i, c := range containers {
		c.Neighbours = slices.Delete(slices.Clone(containers), i, i+1)
		services[c.Name].inheritVolumes(services)
	}
	return containers, nil
}

func (s service) convert() error {
	s.c.At = s.lines.start()
	s.c.Alias = s.ContainerName
	for _, u := range s.lines.unset(judgedKeys...) {
		if u.Value.required {
			err := fmt.Errorf("the variable %s is not set", u.Value.name)
			return fault.WithHint(launch.ErrorAt(u.At, err), "set it in the environment or in .env")
		}
		s.c.Doubts.Add(u.At.Location, "the variable %s is not set, and was read as blank", u.Value.name)
	}
	s.c.Resolved = func() any { return s.ServiceConfig }
	s.convertProcess()
	s.convertEnvironment()
	s.convertPrivileges()
	s.convertMounts()
	s.convertNetworks()
	s.convertWatch()
	s.noteUnmodelled()
	s.c.LookAtHost(s.project.WorkingDir, s.lines.limits)
	return nil
}

// entry returns the place of the entry in a list that is text, or starts with it and a separator.
func (s service) entry(key, text string) launch.Position {
	return s.lines.entry(key, func(entry string) bool {
		return entry == text || strings.HasPrefix(entry, text+":") || strings.HasPrefix(entry, text+"=")
	})
}

func (s service) convertProcess() {
	c := s.c
	c.Image = launch.Set(s.Image, s.lines.key("image"))
	if s.Build != nil {
		c.Dockerfile = launch.Under(s.Build.Context, s.Build.Dockerfile)
		c.Build = launch.Build{Args: s.Build.Args.ToMapping(), Target: s.Build.Target, Context: s.Build.Context}
		if s.Build.DockerfileInline != "" {
			at := s.lines.key("build")
			if text := at.Node.Get("dockerfile_inline"); text != nil {
				at.Line = text.Line + min(1, strings.Count(text.Text, "\n")) // A block starts below its key.
			}
			c.Build.Inline = launch.Set(s.Build.DockerfileInline, at)
		}
		c.Image.Value = cmp.Or(s.Image, s.project.Name+"-"+s.Name)
	}
	c.Platform = s.Platform
	c.Labels = s.Labels
	c.WorkingDir = s.WorkingDir
	c.User = launch.Set(s.User, s.lines.key("user"))
	for _, group := range s.GroupAdd {
		c.GroupAdd = append(c.GroupAdd, launch.Set(group, s.entry("group_add", group)))
	}
	c.Entrypoint = launch.Set([]string(s.Entrypoint), s.lines.key("entrypoint"))
	c.Command = launch.Set([]string(s.Command), s.lines.key("command"))
	if n := s.GetScale(); n > 1 {
		c.Replicas = launch.Set(n, c.At.Near())
	}
	s.convertHooks("post_start", s.PostStart...)
	s.convertHooks("pre_stop", s.PreStop...)
	if h := s.HealthCheck; h != nil && !h.Disable && len(h.Test) > 1 {
		hook := launch.Hook{Name: "healthcheck", Argv: h.Test[1:], AsContainerUser: true, At: s.lines.key("healthcheck")}
		if h.Test[0] == "CMD-SHELL" {
			hook.Script = h.Test[1]
			hook.Argv = nil
		}
		c.Hooks = append(c.Hooks, hook)
	}
}

func (s service) convertHooks(key string, hooks ...types.ServiceHook) {
	at := s.lines.key(key)
	for _, h := range hooks {
		hook := launch.Hook{Name: key, Argv: h.Command, AsContainerUser: true, User: h.User, At: at}
		s.c.Hooks = append(s.c.Hooks, hook)
		if h.Privileged {
			s.c.Unknown.Add(at, "a %s command runs with every capability, among files that the agent may change", key)
		}
		if h.WorkingDir != "" || len(h.Environment) > 0 {
			s.c.Unknown.Add(at, "a %s command has a directory or variables of its own, which are not followed", key)
		}
	}
}

// convertWatch reads what "compose watch" copies into the container, and runs there.
func (s service) convertWatch() {
	if s.Develop == nil {
		return
	}
	for _, trigger := range s.Develop.Watch {
		if len(trigger.Exec.Command) > 0 {
			s.convertHooks("develop", trigger.Exec)
		}
		target := path.Join("/", s.WorkingDir, trigger.Target)
		if path.IsAbs(trigger.Target) {
			target = path.Clean(trigger.Target)
		}
		mounted := slices.ContainsFunc(s.c.Mounts, func(m launch.Mount) bool { return m.Target == target })
		if strings.HasPrefix(string(trigger.Action), "sync") && !mounted {
			s.c.Mount(launch.Mount{Type: launch.Sync, Target: target, Chowned: true, At: s.lines.key("develop")})
		}
	}
}

// noteUnmodelled records the keys whose effect is not followed.
func (s service) noteUnmodelled() {
	s.c.SetUnmodelled("runtime", "runtime", launch.Set(s.Runtime, s.lines.key("runtime")))
	if s.Umask != nil {
		s.c.SetUnmodelled("umask", "umask", launch.Set(fmt.Sprintf("%03o", *s.Umask), s.lines.key("umask")))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Annotations)) {
		s.c.SetUnmodelled("annotation", "an annotation", launch.Set(name, s.entry("annotations", name)))
	}
	if len(s.PreStart) > 0 {
		s.c.Unknown.Add(s.lines.key("pre_start"), "pre_start runs more containers on the service's volumes")
	}
	if s.Provider != nil {
		s.c.Unknown.Add(s.lines.key("provider"), "provider leaves the service to a plugin")
	}
	// Other extensions mean nothing to any engine.
	for _, key := range slices.Sorted(maps.Keys(s.Extensions)) {
		if strings.HasPrefix(key, "x-podman") {
			s.c.Unknown.Add(s.lines.key(key), "%s gives podman-compose settings that are not read", key)
		}
	}
}

func (s service) convertEnvironment() {
	for _, file := range s.EnvFiles {
		at := s.lines.key("env_file")
		values, lines, err := readDotEnv(file.Path, s.project.Environment, s.lines.limits)
		if err != nil && bool(file.Required) {
			s.c.Doubts.Add(at.Location, "the variables of an env file were not read: %v", err)
		}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			written := launch.InFile(file.Path, lines[name])
			s.c.Env = append(s.c.Env, launch.Variable{Name: name, Value: values[name], At: written, Via: at})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Environment)) {
		text := name
		if value := s.Environment[name]; value != nil {
			text += "=" + *value
		}
		s.c.SetEnv(text, s.entry("environment", name))
	}
}

func (s service) convertPrivileges() {
	c := s.c
	c.Privileged = launch.Set(s.Privileged, s.lines.key("privileged"))
	c.ReadOnly = launch.Set(s.ReadOnly, s.lines.key("read_only"))
	for _, name := range s.CapAdd {
		c.CapAdd = append(c.CapAdd, launch.ParseCapabilities(name, s.entry("cap_add", name))...)
	}
	for _, name := range s.CapDrop {
		c.CapDrop = append(c.CapDrop, launch.ParseCapabilities(name, s.entry("cap_drop", name))...)
	}
	for _, option := range s.SecurityOpt {
		c.AddSecurityOption(option, s.entry("security_opt", option))
	}
	for _, device := range s.Devices {
		c.Devices = append(c.Devices, launch.Set(device.Source, s.entry("devices", device.Source)))
	}
	for _, rule := range s.DeviceCgroupRules {
		c.DeviceRules = append(c.DeviceRules, launch.Set(rule, s.entry("device_cgroup_rules", rule)))
	}
	c.SetNamespace("pid", s.Pid, s.lines.key("pid"))
	c.SetNamespace("ipc", s.Ipc, s.lines.key("ipc"))
	c.SetNamespace("uts", s.Uts, s.lines.key("uts"))
	c.SetNamespace("userns", s.UserNSMode, s.lines.key("userns_mode"))
	c.SetNamespace("cgroupns", s.Cgroup, s.lines.key("cgroup"))
}

func (s service) convertMounts() {
	for _, v := range s.Volumes {
		at := s.lines.entry("volumes", func(entry string) bool {
			parts := strings.Split(entry, ":")
			isTarget := func(part string) bool { return path.Clean(part) == path.Clean(v.Target) }
			return slices.ContainsFunc(parts[min(1, len(parts)-1):], isTarget)
		})
		m := launch.Mount{Type: launch.MountType(v.Type), Source: v.Source, Target: v.Target, ReadOnly: v.ReadOnly, At: at}
		m.ReadOnly = m.ReadOnly || m.Type == launch.Image
		m.NoCopy = v.Volume != nil && v.Volume.NoCopy
		if volume, ok := s.project.Volumes[v.Source]; ok && m.Type == launch.Volume {
			m.Source = volume.Name
			if v.Volume != nil {
				m.Source = path.Join(m.Source, v.Volume.Subpath)
			}
			m = s.c.WithDriverOptions(m, volume.DriverOpts)
			s.c.SetUnmodelled("volume-driver", "a volume's driver", launch.Set(volume.Driver, at))
		}
		s.c.Mount(m)
	}
	for _, text := range s.Tmpfs {
		s.c.MountTmpfs(text, s.entry("tmpfs", text))
	}
	for _, ref := range s.Configs {
		s.convertFile("configs", "/", types.FileReferenceConfig(ref), types.FileObjectConfig(s.project.Configs[ref.Source]))
	}
	for _, ref := range s.Secrets {
		file := types.FileObjectConfig(s.project.Secrets[ref.Source])
		s.convertFile("secrets", "/run/secrets", types.FileReferenceConfig(ref), file)
	}
	if s.UseAPISocket {
		s.c.MountAPISocket(s.lines.key("use_api_socket"))
	}
}

// convertFile reads a config or a secret. Compose binds one that is a file, and copies any other.
func (s service) convertFile(key, dir string, ref types.FileReferenceConfig, file types.FileObjectConfig) {
	m := launch.Mount{Type: launch.Bind, Source: file.File, Target: cmp.Or(ref.Target, ref.Source), ReadOnly: true}
	m.At = s.lines.entry(key, func(entry string) bool { return entry == ref.Source || entry == ref.Target })
	if !path.IsAbs(m.Target) {
		m.Target = path.Join(dir, m.Target)
	}
	if file.File == "" {
		// A copy that is root's and closed to others is as safe as a file of the image.
		// With any uid or gid, even 0, compose has the engine give it to the container's user.
		m.Chowned = ref.UID != "" || ref.GID != "" || ref.Mode != nil && *ref.Mode&0o022 != 0
		m.ReadOnly = !m.Chowned
		m.Type = launch.Copy
		m.File = true
		m.Content = file.Content
	}
	s.c.Mount(m)
}

func (s service) convertNetworks() {
	if s.NetworkMode != "" {
		at := s.lines.key("network_mode")
		// Compose passes any word on, so a misspelt mode would read as a harmless network.
		s.c.Attach(s.NetworkMode, at)
		if slices.ContainsFunc(s.c.Networks, func(n launch.Network) bool { return n.Reach == launch.Undeclared }) {
			s.c.Doubts.Add(at.Location, "network_mode is none of host, none and bridge, so it is taken for the name of a network")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Networks)) {
		at := s.entry("networks", key)
		if n := s.project.Networks[key]; n.External {
			s.c.Attach(n.Name, at)
		} else if n.Driver == "host" {
			s.c.Attach("host", at)
		} else {
			definition := launch.NetworkDefinition{Driver: n.Driver, Internal: n.Internal, Options: n.DriverOpts}
			definition.EnableIPv6 = n.EnableIPv6 != nil && *n.EnableIPv6
			s.c.Networks = append(s.c.Networks, launch.DeclaredNetwork(n.Name, definition, at))
		}
	}
	for _, port := range s.Ports {
		s.c.Publish(port.HostIP, s.lines.key("ports"))
	}
}

// inheritVolumes follows volumes_from, through any number of services.
func (s service) inheritVolumes(services map[string]service) {
	type donor struct {
		text     string
		readOnly bool
		at       launch.Position
	}
	var queue []donor
	for _, text := range s.VolumesFrom {
		queue = append(queue, donor{text, false, s.entry("volumes_from", text)})
	}
	for seen := map[string]bool{s.Name: true}; len(queue) > 0; queue = queue[1:] {
		d := queue[0]
		name, mode, _ := strings.Cut(strings.TrimPrefix(d.text, "service:"), ":")
		from, ok := services[name]
		if !ok {
			s.c.Unknown.Add(d.at, "volumes_from takes the mounts of a container that is defined elsewhere")
		}
		if !ok || seen[name] {
			continue
		}
		seen[name] = true
		d.readOnly = d.readOnly || mode == "ro"
		for i, m := range from.c.Mounts {
			if m.Type == launch.Volume && m.Source == "" { // From now on it has two users, so it needs a name.
				m.Source = name + ":" + m.Target
				from.c.Mounts[i] = m
			}
			taken := slices.ContainsFunc(s.c.Mounts, func(own launch.Mount) bool { return own.Target == m.Target })
			if !taken && (m.Type == launch.Bind || m.Type == launch.Volume) {
				m.ReadOnly = m.ReadOnly || d.readOnly
				m.At = d.at
				s.c.Mount(m)
			}
		}
		for _, text := range from.VolumesFrom {
			queue = append(queue, donor{text, d.readOnly, d.at})
		}
	}
}
