package sandbox

import (
	"cmp"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/imgharden/imgharden/internal/launch"
)

type composeFile struct {
	Name     string                 `yaml:"name,omitempty"`
	Services map[string]service     `yaml:"services"`
	Networks map[string]network     `yaml:"networks,omitempty"`
	Volumes  map[string]namedVolume `yaml:"volumes,omitempty"`
}

// A namedVolume without a name gets that of the project before its key. Compose never deletes an external one.
type namedVolume struct {
	Name     string            `yaml:"name,omitempty"`
	External bool              `yaml:"external,omitempty"`
	Labels   map[string]string `yaml:"labels,omitempty"`
}

type dependency struct {
	Condition string `yaml:"condition"`
}

type service struct {
	Image       string                `yaml:"image,omitempty"`
	Build       string                `yaml:"build,omitempty"`
	Platform    string                `yaml:"platform,omitempty"`
	Labels      map[string]string     `yaml:"labels"`
	User        string                `yaml:"user"`
	Entrypoint  []string              `yaml:"entrypoint,omitempty,flow"`
	Command     []string              `yaml:"command,omitempty,flow"`
	WorkingDir  string                `yaml:"working_dir,omitempty"`
	StdinOpen   bool                  `yaml:"stdin_open,omitempty"`
	TTY         bool                  `yaml:"tty,omitempty"`
	CapDrop     []string              `yaml:"cap_drop,flow"`
	CapAdd      []string              `yaml:"cap_add,omitempty,flow"`
	SecurityOpt []string              `yaml:"security_opt"`
	ReadOnly    bool                  `yaml:"read_only"`
	PidsLimit   int                   `yaml:"pids_limit"`
	MemLimit    string                `yaml:"mem_limit,omitempty"`
	CPUs        float64               `yaml:"cpus,omitempty"`
	Environment []string              `yaml:"environment,omitempty"`
	Tmpfs       []string              `yaml:"tmpfs,omitempty"`
	Volumes     []volume              `yaml:"volumes,omitempty"`
	NetworkMode string                `yaml:"network_mode,omitempty"`
	Networks    []string              `yaml:"networks,omitempty,flow"`
	DNS         []string              `yaml:"dns,omitempty,flow"`
	DependsOn   map[string]dependency `yaml:"depends_on,omitempty"`
}

type volume struct {
	Type     launch.MountType `yaml:"type"`
	Source   string           `yaml:"source,omitempty"`
	Target   string           `yaml:"target"`
	ReadOnly bool             `yaml:"read_only,omitempty"`
	Bind     map[string]bool  `yaml:"bind,omitempty,flow"`
	Volume   map[string]bool  `yaml:"volume,omitempty,flow"`
}

type network struct {
	Internal   bool              `yaml:"internal,omitempty"`
	DriverOpts map[string]string `yaml:"driver_opts,omitempty"`
}

var (
	// bindOptions forbid compose to put an empty directory in the place of a policy that is gone.
	bindOptions = map[string]bool{"create_host_path": false}
	// With an address on the bridge, the host's own services would be within the agent's reach.
	internalNetwork = network{true, map[string]string{launch.HideHostOption: "true"}}
)

func serviceOf(c *launch.Container, render func(path string) string) service {
	s := service{
		Image: c.Image.Value, Platform: c.Platform, Labels: c.Labels, User: c.User.Value,
		Entrypoint: c.Entrypoint.Value, Command: c.Command.Value, WorkingDir: c.WorkingDir, StdinOpen: c.Stdin,
		TTY: c.TTY, ReadOnly: c.ReadOnly.Value, PidsLimit: c.ProcessLimit, DNS: c.DNS, CPUs: c.CPUs,
		DependsOn: map[string]dependency{},
	}
	if c.Memory > 0 {
		s.MemLimit = memoryText(c.Memory)
	}
	if c.Dockerfile != "" {
		s.Build = render(path.Dir(c.Dockerfile))
	}
	for _, name := range c.DependsOn {
		s.DependsOn[name] = dependency{"service_started"}
		if name == setupOf(c.Name) {
			s.DependsOn[name] = dependency{"service_completed_successfully"}
		}
	}
	for _, dropped := range c.CapDrop {
		s.CapDrop = append(s.CapDrop, string(dropped.Value))
	}
	for _, added := range c.CapAdd {
		s.CapAdd = append(s.CapAdd, string(added.Value))
	}
	for _, option := range c.SecurityOptions {
		s.SecurityOpt = append(s.SecurityOpt, option.Name+":"+cmp.Or(option.Value, "true"))
	}
	for _, v := range c.Env {
		s.Environment = append(s.Environment, v.Assignment())
	}
	for _, m := range c.Mounts {
		v := volume{Type: m.Type, Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
		switch {
		case m.Type == launch.Tmpfs:
			s.Tmpfs = append(s.Tmpfs, m.Target+":"+m.Options)
			continue
		case m.Type == launch.Bind:
			v.Source = render(m.Source)
			v.Bind = bindOptions
		case m.NoCopy:
			v.Volume = map[string]bool{"nocopy": true}
		}
		s.Volumes = append(s.Volumes, v)
	}
	if len(c.Networks) == 0 {
		s.NetworkMode = "none"
	}
	return s
}

// composeText writes each path of the host as render returns it.
func (s *Sandbox) composeText(project string, containers []*launch.Container, render func(path string) string) (string, error) {
	file := composeFile{project, map[string]service{}, map[string]network{}, map[string]namedVolume{}}
	for _, v := range s.Volumes() {
		switch {
		case !strings.HasPrefix(v.Checkout, composeDir):
			file.Volumes[v.Name] = namedVolume{Name: v.Name, External: v.Unlabelled && s.FollowsCheckout()}
		default:
			// By default a project has only the last part of its path, which two clones often share.
			file.Name = "imgharden" + composeDir
			file.Volumes[v.Name] = namedVolume{Labels: v.Labels()}
		}
	}
	for _, c := range containers {
		service := serviceOf(c, render)
		for _, n := range c.Networks {
			service.Networks = append(service.Networks, n.Name)
			file.Networks[n.Name] = network{}
			if n.Reach == launch.Internal {
				file.Networks[n.Name] = internalNetwork
			}
		}
		file.Services[c.Name] = service
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(file); err != nil {
		return "", err
	}
	// Nothing else is meant as a variable, and to YAML the sign is plain text.
	const dir = "${PWD:?set it to this directory}"
	return strings.NewReplacer("$", "$$", composeDir, dir).Replace(text.String()), nil
}
