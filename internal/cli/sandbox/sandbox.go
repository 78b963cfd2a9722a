// Package sandbox writes a closed way to start agents: run commands, a compose file, a
// devcontainer.json or Kubernetes manifests, and the files that those mount.
//
// [Describe] learns from each image what its agent needs. From that, launch.go builds the same
// model that the check command reads, and is the one place that decides a hardening setting. An agent
// may come with a proxy (proxy.go), and with a container that copies its workspace (copy.go). Each
// format only spells that model.
package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	hostfiles "github.com/imgharden/imgharden/internal/inspect/host"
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
	// WritableDirs start as copies of the image's. ScratchDirs are not in the image.
	WritableDirs, ScratchDirs []string
	// PartlyClosed are the directories that a pod copies, but that the account cannot read in full.
	PartlyClosed   []string
	HasGit, HasApt bool
	// Keys are the variables that may hold its API keys.
	Keys     []string
	Policies []Dir
	// Warnings say where it will not work, or not be held, as the user may expect.
	Warnings []string
}

func (a *Agent) warn(format string, args ...any) {
	a.Warnings = append(a.Warnings, fmt.Sprintf(format, args...))
}

// A Sandbox is ready to be written down.
type Sandbox struct {
	Options
	members []member
	// root is Dir as an absolute path.
	root string
}

// A member is an agent with its place in the sandbox.
type member struct {
	Agent
	Limits
	name      string
	workspace string
	// worktree is set if the workspace is a linked worktree that is copied.
	worktree hostfiles.Repository
	// shared is set if the workspace is read-only, so that agents cannot talk through it.
	shared bool
	// proxy is the configuration of its proxy. It is nil unless hosts are allowed.
	proxy *Dir
	// offline is set if it has no network at all.
	offline bool
}

// New lays out a sandbox. It writes nothing.
func New(agents []Agent, o Options) (*Sandbox, error) {
	if err := o.Validate(len(agents)); err != nil {
		return nil, err
	}
	s := &Sandbox{Options: o, root: launch.Resolve(o.Dir)}
	for i, a := range agents {
		name := s.freeName(a.Image)
		if len(o.Entries) > 0 {
			name = o.Entries[i].Name
		}
		if s.isTaken(name) {
			return nil, fmt.Errorf("the name %s clashes with another part of the sandbox; choose another in %s",
				name, o.AgentsFile)
		}
		m, err := newMember(name, a, o.For(i, len(agents)))
		if err != nil {
			return nil, err
		}
		// Beside an agent with a list of hosts, one without a list gets none, and not all.
		m.offline = len(m.AllowHosts) == 0 && (m.Deny.Has(deny.Egress) || o.hasProxy())
		s.members = append(s.members, m)
	}
	for i, m := range s.members {
		var err error
		s.members[i].proxy, err = s.newProxy(m.AllowHosts)
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func newMember(name string, a Agent, o Options) (m member, err error) {
	m = member{Agent: a, Limits: o.Limits, name: name, shared: o.shared}
	if len(o.Workspaces) > 0 {
		m.workspace = launch.Resolve(o.Workspaces[0])
	}
	m.Keys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Keys, o.Variables))))
	if m.workspace != "" && rootfs.Within(m.Home, workspaceTarget) || strings.ContainsFunc(m.Home, isUnprintable) {
		m.Home = ""
	}
	if strings.ContainsFunc(m.User, isUnprintable) {
		m.User = fmt.Sprintf("%d:%d", m.UID, m.GID)
	}
	m.StartUpDirs = slices.DeleteFunc(slices.Clone(m.StartUpDirs), func(dir string) bool {
		return strings.ContainsFunc(dir, isUnprintable)
	})
	if m.worksOnCopy() {
		err = m.findWorktree()
	}
	return m, err
}

// volume names what lasts from one run to the next. Two projects must not meet in it, while a new
// version of the image must find it again.
func (m member) volume(kind string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d", cmp.Or(m.workspace, launch.Resolve(".")), m.UID))
	return fmt.Sprintf("imgharden-%s-%x-%s", m.name, sum[:4], kind)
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
		if !s.isTaken(name) {
			return name
		}
	}
}

// isTaken reports whether an agent of that name, or what comes with it, would bear a name that is in use.
func (s *Sandbox) isTaken(name string) bool {
	clashes := func(part string) bool { return slices.Contains(partsOf(name), part) }
	return slices.ContainsFunc(s.members, func(m member) bool { return slices.ContainsFunc(partsOf(m.name), clashes) })
}

func partsOf(name string) []string { return []string{name, proxyOf(name), setupOf(name)} }

// Text returns the sandbox in its format.
func (s *Sandbox) Text() (string, error) {
	switch s.Format {
	case Compose:
		return composeText("", s.containers(), s.pathsFrom("."))
	case DevContainer:
		return s.devContainerText()
	case Kubernetes:
		return s.kubernetesText()
	default:
		return commandText(s.containers()), nil
	}
}

// Warnings returns what the user should know before starting the sandbox.
func (s *Sandbox) Warnings() (warnings []string) {
	for _, m := range s.members {
		warnings = slices.Concat(warnings, m.Warnings, m.workspaceWarnings())
		switch {
		case s.Format == Kubernetes:
			warnings = append(warnings, m.clusterWarnings()...)
		case m.offline:
			warnings = append(warnings, "with no route out the model's API is cut off too; "+
				"--format compose --allow-host NAME lets it through")
		case m.proxy != nil:
			warnings = append(warnings, "under podman the agents can still reach the host's own services, "+
				"since it drops Docker's inhibit_ipv4")
		case len(s.members) > 1:
			warnings = append(warnings, "only the engine's firewall keeps the agents apart; "+
				"with --deny egress or --allow-host they have no route to each other")
		}
		if s.Format == DevContainer && m.Deny.Has(deny.Host) {
			warnings = append(warnings, "an editor may forward the SSH and GPG agents, git's credentials "+
				"and the display, which no devcontainer.json can forbid")
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}
