package sandbox

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/imgharden/imgharden/internal/launch"
)

type composeFile struct {
	Services map[string]service `yaml:"services"`
	Networks map[string]network `yaml:"networks,omitempty"`
}

type service struct {
	Image       string            `yaml:"image,omitempty"`
	Build       string            `yaml:"build,omitempty"`
	Platform    string            `yaml:"platform,omitempty"`
	Labels      map[string]string `yaml:"labels"`
	User        string            `yaml:"user"`
	Entrypoint  []string          `yaml:"entrypoint,omitempty,flow"`
	Command     []string          `yaml:"command,omitempty,flow"`
	WorkingDir  string            `yaml:"working_dir,omitempty"`
	StdinOpen   bool              `yaml:"stdin_open,omitempty"`
	TTY         bool              `yaml:"tty,omitempty"`
	CapDrop     []string          `yaml:"cap_drop,flow"`
	SecurityOpt []string          `yaml:"security_opt"`
	ReadOnly    bool              `yaml:"read_only"`
	PidsLimit   int               `yaml:"pids_limit"`
	Environment []string          `yaml:"environment,omitempty"`
	Tmpfs       []string          `yaml:"tmpfs,omitempty"`
	Volumes     []volume          `yaml:"volumes,omitempty"`
	NetworkMode string            `yaml:"network_mode,omitempty"`
	Networks    []string          `yaml:"networks,omitempty,flow"`
	DNS         []string          `yaml:"dns,omitempty,flow"`
	DependsOn   []string          `yaml:"depends_on,omitempty,flow"`
}

type volume struct {
	Type     launch.MountType `yaml:"type"`
	Source   string           `yaml:"source,omitempty"`
	Target   string           `yaml:"target"`
	ReadOnly bool             `yaml:"read_only,omitempty"`
	// Bind forbids compose to put an empty directory in the place of a policy that is gone.
	Bind map[string]bool `yaml:"bind,omitempty,flow"`
}

type network struct {
	Internal   bool              `yaml:"internal,omitempty"`
	DriverOpts map[string]string `yaml:"driver_opts,omitempty"`
}

// closedService returns what agents and proxies have in common.
func closedService(role, user string, mounts ...launch.Mount) service {
	s := service{
		Labels: map[string]string{launch.RoleLabel: role}, User: user, CapDrop: []string{"ALL"},
		SecurityOpt: []string{"no-new-privileges:true"}, ReadOnly: true, PidsLimit: processLimit,
	}
	for _, m := range mounts {
		v := volume{Type: m.Type, Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
		if m.Type == launch.Bind {
			v.Bind = map[string]bool{"create_host_path": false}
		}
		s.Volumes = append(s.Volumes, v)
	}
	return s
}

func (s *Sandbox) compose() (string, error) {
	file := composeFile{map[string]service{}, map[string]network{}}
	for _, m := range s.members {
		agent := closedService(launch.RoleAgent, m.User, s.mounts(m)...)
		agent.Image, agent.Command, agent.StdinOpen, agent.TTY = m.Image, s.Command, true, true
		agent.Platform, agent.Environment, agent.Tmpfs = s.Platform, m.environment(), m.tmpfs()
		if m.workspace != "" {
			agent.WorkingDir = workspaceTarget
		}
		switch {
		case s.offline():
			agent.NetworkMode = "none"
		case s.proxy != nil:
			s.addProxy(file, m.name, &agent)
		default:
			agent.Networks, file.Networks[m.name] = []string{m.name}, network{}
		}
		file.Services[m.name] = agent
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(file); err != nil {
		return "", err
	}
	// Nothing here is meant as a variable, and to YAML the sign is plain text.
	return strings.ReplaceAll(text.String(), "$", "$$"), nil
}
