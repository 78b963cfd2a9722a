// Package sandbox writes a closed way to start agents: run commands, a compose file or a
// devcontainer.json, and the files that those mount.
//
// [Describe] learns from each image what its agent needs. From that, launch.go builds the same
// model that the check command reads, and is the one place that decides a hardening setting. Each
// format only spells that model.
package sandbox

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
)

// An Agent is what a sandbox must know of one image.
type Agent struct {
	// Image is the name under which an engine runs it.
	Image string
	// User is the account as --user takes it.
	User     string
	UID, GID int
	// Home is the account's own directory in the image, or empty if it has none.
	Home string
	// StartsAsRoot says that the entrypoint drops to the account itself, and writes in StartUpDirs before that.
	StartsAsRoot bool
	StartUpDirs  []string
	// Keys are the variables that may hold its API keys.
	Keys     []string
	Policies []Dir
	// Warnings say where it will not work, or not be held, as the user may expect.
	Warnings []string
}

// A Sandbox is ready to be written down.
type Sandbox struct {
	Options
	members []member
	// proxy is the configuration that the proxies of all agents share. It is nil unless hosts are allowed.
	proxy *Dir
}

// A member is an agent with its place in the sandbox.
type member struct {
	Agent
	name      string
	workspace string
	// shared is set if the workspace is read-only, so that agents cannot talk through it.
	shared bool
}

// New lays out a sandbox. It writes nothing.
func New(agents []Agent, o Options) (*Sandbox, error) {
	if err := o.Validate(len(agents)); err != nil {
		return nil, err
	}
	s := &Sandbox{Options: o}
	s.Dir = launch.Resolve(o.Dir)
	for i, a := range agents {
		m := member{Agent: a, name: s.freeName(a.Image)}
		if n := len(o.Workspaces); n > 0 {
			m.workspace, m.shared = launch.Resolve(o.Workspaces[i%n]), n < len(agents)
		}
		m.Keys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Keys, o.Variables))))
		if m.workspace != "" && rootfs.Within(m.Home, workspaceTarget) || strings.ContainsFunc(m.Home, isUnprintable) {
			m.Home = ""
		}
		if strings.ContainsFunc(m.User, isUnprintable) {
			m.User = fmt.Sprintf("%d:%d", m.UID, m.GID)
		}
		m.StartUpDirs = slices.DeleteFunc(slices.Clone(m.StartUpDirs), func(dir string) bool { return strings.ContainsFunc(dir, isUnprintable) })
		s.members = append(s.members, m)
	}
	var err error
	if len(o.AllowHosts) > 0 {
		s.proxy, err = s.newProxy()
	}
	return s, err
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// freeName makes a service name, which is also a host name, from the last part of an image's.
func (s *Sandbox) freeName(image string) string {
	base, _, _ := strings.Cut(image, "@")
	base, _, _ = strings.Cut(path.Base(base), ":")
	base = strings.Trim(notInName.ReplaceAllString(strings.ToLower(base[:min(len(base), 40)]), "-"), "-")
	if base == "" || base == "sha256" {
		base = "agent"
	}
	for name, n := base, 2; ; name, n = base+"-"+strconv.Itoa(n), n+1 {
		clashes := func(m member) bool { return m.name == name || proxyOf(m.name) == name || m.name == proxyOf(name) }
		if !slices.ContainsFunc(s.members, clashes) {
			return name
		}
	}
}

// Text returns the sandbox in its format.
func (s *Sandbox) Text() (string, error) {
	switch s.Format {
	case Compose:
		return composeText(s.containers())
	case DevContainer:
		return devContainerText(s.containers()[0], s.members[0].home())
	default:
		return commandText(s.containers()), nil
	}
}

// Warnings returns what the user should know before starting the sandbox.
func (s *Sandbox) Warnings() (warnings []string) {
	for _, m := range s.members {
		warnings = append(warnings, m.Warnings...)
		if m.shared {
			warnings = append(warnings, "the agents share the workspace, so it is read-only; give --workspace once for each image to let them write")
		} else if m.workspace != "" && !m.canWriteWorkspace() {
			warnings = append(warnings, fmt.Sprintf("the agent (uid %d) cannot write to %s unless the engine maps owners", m.UID, m.workspace))
		}
	}
	if s.offline() {
		warnings = append(warnings, "with no route out the model's API is cut off too; --format compose --allow-host NAME lets it through")
	}
	if len(s.members) > 1 && !s.offline() && len(s.AllowHosts) == 0 {
		warnings = append(warnings, "only the engine's firewall keeps the agents apart; with --deny egress or --allow-host they have no route to each other")
	}
	if s.proxy != nil {
		warnings = append(warnings, "under podman the agents can still reach the host's own services, since it drops Docker's inhibit_ipv4")
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// offline reports whether agents have no network at all.
func (s *Sandbox) offline() bool { return s.proxy == nil && s.Deny.Has(deny.Egress) }
