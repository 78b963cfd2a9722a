package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
)

// A Format is a way to write a sandbox down.
type Format string

// The formats.
const (
	Docker       Format = "docker"
	Compose      Format = "compose"
	DevContainer Format = "devcontainer"
	Kubernetes   Format = "kubernetes"
)

// Formats lists the formats.
func Formats() []Format { return []Format{Docker, Compose, DevContainer, Kubernetes} }

// Limits are the options that can differ from one agent to the next.
type Limits struct {
	Deny deny.Set
	// AllowHosts are the only hosts that the agent reaches. An @NAME stands for one of [HostSets].
	AllowHosts []string
	// Variables are passed by name.
	Variables []string
	// Writable are further paths in the image that the agent may write.
	Writable []string
	// KeepHome keeps the home and those paths from one run to the next.
	KeepHome bool
}

// Options describe a sandbox, apart from what its images say.
type Options struct {
	// Limits hold for every agent.
	Limits
	// Entries is empty, or has one for each agent. They come from AgentsFile.
	Entries    []Entry
	AgentsFile string
	// Format is Docker unless it is set.
	Format Format
	// Command replaces the command of each image.
	Command []string
	// Workspaces holds no directory, one for all agents, or one for each.
	Workspaces []string
	// ProxyImage, if set, has tinyproxy on its PATH.
	ProxyImage string
	// Dir holds the directories that are mounted. If it is relative, so are the paths in a printed file.
	Dir string
	// Terminal gives a run command a terminal, without which it can read a pipe.
	Terminal bool
	// Platform is passed on to the engine, if it is set.
	Platform string
	// RuntimeClass, if set, names the RuntimeClass of each pod.
	RuntimeClass string

	policies map[*agent.Agent]agent.Dir
	// shared says that one agent's workspace is also the others'.
	shared bool
}

// For returns the options as they hold for agent i of n, with its own limits and at most one workspace.
func (o Options) For(i, n int) Options {
	if count := len(o.Workspaces); count > 0 {
		o.Workspaces, o.shared = []string{o.Workspaces[i%count]}, count < n
	}
	if len(o.Entries) == 0 {
		return o
	}
	e := o.Entries[i]
	if e.Workspace != "" {
		o.Workspaces, o.shared = []string{e.Workspace}, false
	}
	o.Limits = Limits{
		Deny: slices.Concat(o.Deny, e.Deny), AllowHosts: slices.Concat(o.AllowHosts, e.AllowHosts),
		Variables: slices.Concat(o.Variables, e.Variables), Writable: slices.Concat(o.Writable, e.Writable),
		KeepHome: o.KeepHome || e.KeepHome,
	}
	return o
}

// hasProxy reports whether any agent is held to a list of hosts.
func (o Options) hasProxy() bool {
	return len(o.AllowHosts) > 0 || slices.ContainsFunc(o.Entries, func(e Entry) bool { return len(e.AllowHosts) > 0 })
}

// isPortable reports whether the output is a file that may be used on other machines.
func (o Options) isPortable() bool {
	return (o.Format == Compose || o.Format == DevContainer) && !filepath.IsAbs(o.Dir) && !strings.HasPrefix(o.Dir, "~")
}

// Validate finds what is wrong with the options for a number of agents, before any image is read.
func (o Options) Validate(agents int) error {
	switch {
	case o.Format != "" && !slices.Contains(Formats(), o.Format):
		return fault.WithHint(fmt.Errorf("sandbox has no format %q", o.Format), "%s", suggest.Hint(string(o.Format), Formats()))
	case o.Format == DevContainer && agents > 1:
		return fault.WithHint(errors.New("a devcontainer.json starts one image"), "use --format compose for several")
	case cmp.Or(o.Format, Docker) == Docker && o.hasProxy():
		return fault.WithHint(errors.New("--allow-host needs a proxy beside the agent"), "add --format compose")
	case o.ProxyImage != "" && !o.hasProxy():
		return fault.WithHint(errors.New("--proxy-image has no use without an allowed host"), "add --allow-host NAME")
	case o.RuntimeClass != "" && o.Format != Kubernetes:
		return fault.WithHint(errors.New("--runtime-class is a setting of pods"), "add --format kubernetes")
	case len(o.Workspaces) > 1 && len(o.Workspaces) != agents:
		return fault.WithHint(fmt.Errorf("%d workspaces do not fit %d images", len(o.Workspaces), agents),
			"give --workspace once, or once for each image")
	}
	if err := o.validate(); err != nil {
		return err
	}
	if o.Format == Kubernetes {
		return o.validateForCluster()
	}
	return o.validateWorkspaces(agents)
}

// validateForCluster refuses what relies on this machine.
func (o Options) validateForCluster() error {
	switch {
	case len(o.Workspaces) > 0 || slices.ContainsFunc(o.Entries, func(e Entry) bool { return e.Workspace != "" }):
		return fault.WithHint(errors.New("a pod cannot mount a workspace of this machine"),
			"leave it out, and bring the files into the home with git clone or kubectl cp")
	case o.Dir != "":
		return fault.WithHint(errors.New("--dir has no use here, since the manifests hold every file"), "leave it out")
	case o.hasProxy() && o.ProxyImage == "":
		return fault.WithHint(errors.New("a cluster cannot build the proxy for --allow-host"),
			"push an image that has tinyproxy, such as Alpine with that package, and name it with --proxy-image")
	case o.RuntimeClass != "" && len(validation.IsDNS1123Subdomain(o.RuntimeClass)) > 0:
		return fault.WithHint(fmt.Errorf("--runtime-class: %q is not the name of a RuntimeClass", o.RuntimeClass),
			"kubectl get runtimeclass lists them")
	}
	return nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (l Limits) validate() error {
	if slices.ContainsFunc(l.Variables, func(name string) bool { return !variableName.MatchString(name) }) {
		return fault.WithHint(errors.New("--env takes the name of a variable, and no value"),
			"export the variable where the sandbox starts, and give only its name")
	}
	for _, name := range l.Writable {
		if !path.IsAbs(name) {
			return fault.WithHint(fmt.Errorf("--writable: %q is not an absolute path", name),
				"give a path inside the image")
		}
	}
	_, err := parseHosts(l.AllowHosts)
	return err
}
