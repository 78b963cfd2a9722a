package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/launch"
)

// A Format is a way to write a sandbox down.
type Format string

// The formats.
const (
	Docker       Format = "docker"
	Compose      Format = "compose"
	DevContainer Format = "devcontainer"
	Kubernetes   Format = "kubernetes"
	// Run is never printed. It is the [Plan] of the run command.
	Run Format = "run"
)

// Formats lists those that can be printed.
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
	// Include names what a copy of the workspace gets although git does not track it.
	Include []string
	// Memory, such as "4g", and CPUs are limits unless they are empty.
	Memory, CPUs string
	// SkipEntrypoint starts the command without the image's entrypoint.
	SkipEntrypoint bool

	policies map[*agent.Agent]givenPolicy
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
	// Output is the file that the text goes to, if it is known.
	Output string
	// Existing has the volumes that each checkout has in the engine.
	Existing map[string][]Volume
	// Podman says that this machine's engine is podman.
	Podman bool

	// shared says that one agent's workspace is also the others'.
	shared bool
}

// For returns the options as they hold for agent i of n, with its own limits and at most one workspace.
func (o Options) For(i, n int) Options {
	if count := len(o.Workspaces); count > 0 {
		o.Workspaces = []string{o.Workspaces[i%count]}
		o.shared = count < n
	}
	if len(o.Entries) == 0 {
		return o
	}
	e := o.Entries[i]
	if e.Workspace != "" {
		o.Workspaces = []string{e.Workspace}
		o.shared = false
	}
	o.Limits = Limits{
		Deny: slices.Concat(o.Deny, e.Deny), AllowHosts: slices.Concat(o.AllowHosts, e.AllowHosts),
		Variables: slices.Concat(o.Variables, e.Variables), Writable: slices.Concat(o.Writable, e.Writable),
		Include: slices.Concat(o.Include, e.Include), Memory: cmp.Or(e.Memory, o.Memory), CPUs: cmp.Or(e.CPUs, o.CPUs),
		KeepHome: o.KeepHome || e.KeepHome, SkipEntrypoint: o.SkipEntrypoint || e.SkipEntrypoint,
		policies: maps.Collect(maps.All(o.policies)),
	}
	maps.Copy(o.policies, e.policies)
	return o
}

// Checkout returns the directory that the volumes of one agent belong to.
func (o Options) Checkout() string {
	if len(o.Workspaces) > 0 {
		return launch.Resolve(o.Workspaces[0])
	}
	return launch.Resolve(".")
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
	case o.Format != "" && o.Format != Run && !slices.Contains(Formats(), o.Format):
		return fault.WithHint(fmt.Errorf("sandbox has no format %q", o.Format), "%s",
			suggest.Hint(string(o.Format), Formats()))
	case o.Format == DevContainer && agents > 1:
		return fault.WithHint(errors.New("a devcontainer.json starts one image"), "use --format compose for several")
	case cmp.Or(o.Format, Docker) == Docker && o.hasProxy():
		return fault.WithHint(errors.New("--allow-host needs a proxy beside the agent"), "add --format compose")
	case o.ProxyImage != "" && !o.hasProxy() && o.Format != Run:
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
	for _, name := range l.Include {
		if !filepath.IsLocal(name) || strings.ContainsFunc(name, isUnprintable) {
			return fault.WithHint(fmt.Errorf("--include: %q is not a path inside the workspace", name),
				"give it relative to the workspace")
		}
	}
	if _, _, err := l.resources(); err != nil {
		return err
	}
	_, err := parseHosts(l.AllowHosts)
	return err
}

// resources returns the limits as numbers, with zero for none.
func (l Limits) resources() (memory int64, cpus float64, err error) {
	const leastMemory = 6 << 20 // Docker starts nothing with less.
	if l.Memory != "" {
		memory, err = units.RAMInBytes(strings.TrimSuffix(l.Memory, "i"))
		if err != nil || memory < leastMemory {
			return 0, 0, fault.WithHint(fmt.Errorf("--memory: %q is no amount that an agent can run in", l.Memory),
				"write it like 4g or 512m")
		}
	}
	if l.CPUs != "" {
		cpus, err = strconv.ParseFloat(l.CPUs, 64)
		if err != nil || !(cpus >= 0.01 && cpus <= 4096) {
			return 0, 0, fault.WithHint(fmt.Errorf("--cpus: %q is not a number of CPUs", l.CPUs), "write it like 2 or 0.5")
		}
	}
	return memory, cpus, nil
}
