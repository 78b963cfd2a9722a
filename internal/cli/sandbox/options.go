package sandbox

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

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
)

// Formats lists the formats.
func Formats() []Format { return []Format{Docker, Compose, DevContainer} }

// Options describe a sandbox, apart from its agents.
type Options struct {
	// Format is Docker unless it is set.
	Format Format
	// Command replaces the command of each image.
	Command []string
	// Workspaces holds no directory, one for all agents, or one for each.
	Workspaces []string
	// Variables are passed by name to every agent.
	Variables []string
	Deny      deny.Set
	// AllowHosts are the only hosts that agents reach. ProxyImage, if set, has tinyproxy on its PATH.
	AllowHosts []string
	ProxyImage string
	// Dir holds the directories that are mounted.
	Dir string
	// Terminal gives a run command a terminal, without which it can read a pipe.
	Terminal bool
	// Platform is passed on to the engine, if it is set.
	Platform string

	policies map[*agent.Agent]agent.Dir
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Validate finds what is wrong with the options for a number of agents, before any image is read.
func (o Options) Validate(agents int) error {
	switch {
	case o.Format != "" && !slices.Contains(Formats(), o.Format):
		return fault.WithHint(fmt.Errorf("sandbox has no format %q", o.Format), "%s", suggest.Hint(string(o.Format), Formats()))
	case o.Format == DevContainer && agents > 1:
		return fault.WithHint(errors.New("a devcontainer.json starts one image"), "use --format compose for several")
	case o.Format != Compose && len(o.AllowHosts) > 0:
		return fault.WithHint(errors.New("--allow-host needs a proxy beside the agent"), "add --format compose")
	case o.ProxyImage != "" && len(o.AllowHosts) == 0:
		return fault.WithHint(errors.New("--proxy-image has no use without an allowed host"), "add --allow-host NAME")
	case len(o.Workspaces) > 1 && len(o.Workspaces) != agents:
		return fault.WithHint(fmt.Errorf("%d workspaces do not fit %d images", len(o.Workspaces), agents),
			"give --workspace once, or once for each image")
	case slices.ContainsFunc(o.Variables, func(name string) bool { return !variableName.MatchString(name) }):
		return fault.WithHint(errors.New("--env takes the name of a variable, and no value"),
			"export the variable where the sandbox starts, and give only its name")
	}
	if _, err := parseHosts(o.AllowHosts); err != nil {
		return err
	}
	return o.validateWorkspaces()
}
