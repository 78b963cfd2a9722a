// Package sandbox writes a closed way to start agents: run commands, a compose file, a
// devcontainer.json or Kubernetes manifests, and the files that those mount. For the run command it
// gives a [Plan] instead.
//
// [Describe] learns from each image what its agent needs. From that, launch.go builds the same
// model that the check command reads, and is the one place that decides a hardening setting. An agent
// may come with a proxy (proxy.go), and with a container that copies its workspace (copy.go). Each
// format only spells that model.
package sandbox

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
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
	// Path is the image's PATH, and Command what it runs if its entrypoint is skipped.
	Path    string
	Command []string
	// MayStop says that start-up takes a step which fails in the sandbox, and does not expect that.
	MayStop bool
	// Coders names the coding agents that it has a policy for, and Unenforced what one of them cannot be denied.
	Coders     []string
	Unenforced []deny.Word
	// OwnHosts are the sets of hosts that its installed coding agents need.
	OwnHosts []string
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
	// base is where the relative paths of a printed file start, and workDir the same as a shell spells it.
	base, workDir string
}

// A member is an agent with its place in the sandbox.
type member struct {
	Agent
	Limits
	name      string
	workspace string
	format    Format
	// checkout is the workspace, or else the working directory. The volumes are named after it.
	checkout string
	// repository is set if the workspace is one, and is copied.
	repository hostfiles.Repository
	// existing are the volumes that it has already. Adopted says that a committed file names them outright.
	existing []Volume
	adopted  bool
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
	base := "."
	if o.Output != "" && o.Format == Compose {
		base = filepath.Dir(o.Output)
	}
	workDir, err := filepath.Abs(base)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Options: o, root: launch.Resolve(o.Dir), base: launch.Resolve(base), workDir: workDir}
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
		m.offline = len(m.AllowHosts) == 0 && (m.Deny.Has(deny.Egress) || o.hasProxy() || o.Format == Run)
		s.adopt(&m)
		s.members = append(s.members, m)
	}
	for i, m := range s.members {
		s.members[i].proxy, err = s.newProxy(m.AllowHosts)
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func newMember(name string, a Agent, o Options) (m member, err error) {
	m = member{Agent: a, Limits: o.Limits, name: name, format: o.Format, shared: o.shared, checkout: o.Checkout()}
	if len(o.Workspaces) > 0 {
		m.workspace = m.checkout
	}
	// An agent that is run reaches what its own programs need, unless the user closed the network by name.
	if o.Format == Run && (!o.Deny.Named(deny.Egress) || len(o.AllowHosts) > 0) {
		m.AllowHosts = slices.Concat(a.OwnHosts, o.AllowHosts)
	}
	m.Include = nil
	for _, name := range o.Include {
		m.Include = append(m.Include, path.Clean(filepath.ToSlash(name)))
	}
	m.Keys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Keys, o.Variables))))
	if m.workspace != "" && rootfs.Within(m.Home, WorkspaceTarget) || strings.ContainsFunc(m.Home, isUnprintable) {
		m.Home = ""
	}
	if strings.ContainsFunc(m.User, isUnprintable) {
		m.User = fmt.Sprintf("%d:%d", m.UID, m.GID)
	}
	m.StartUpDirs = slices.DeleteFunc(slices.Clone(m.StartUpDirs), func(dir string) bool {
		return strings.ContainsFunc(dir, isUnprintable)
	})
	if m.worksOnCopy() {
		err = m.findRepository()
	}
	return m, err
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
	name := base
	for n := 2; s.isTaken(name); n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	return name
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
		return s.composeText("", s.containers(), s.pathsFrom(s.base))
	case DevContainer:
		return s.devContainerText()
	case Kubernetes:
		return s.kubernetesText()
	default:
		return commandText(s.containers()), nil
	}
}

// Warnings returns what the user should know before starting the sandbox. An open network comes first.
func (s *Sandbox) Warnings() []string {
	var open, warnings []string
	for _, m := range s.members {
		if !m.offline && m.proxy == nil {
			open = append(open, m.name)
		}
		warnings = slices.Concat(warnings, m.Warnings, m.workspaceWarnings(), s.networkWarnings(m))
		if s.Format == DevContainer && m.Deny.Has(deny.Host) {
			warnings = append(warnings, "an editor may forward the SSH and GPG agents, git's credentials "+
				"and the display, which no devcontainer.json can forbid")
		}
		if s.Format == DevContainer && s.isPortable() && len(s.Volumes()) > 0 {
			warnings = append(warnings, "a dev container's volumes are named after this checkout; write the file again in each other clone")
		}
	}
	slices.Sort(warnings)
	warnings = slices.Compact(warnings)
	if len(open) == 0 {
		return warnings
	}
	closing := "--allow-host @NAME"
	if cmp.Or(s.Format, Docker) == Docker {
		closing = "imgharden run, or --format compose --allow-host @NAME,"
	}
	return slices.Insert(warnings, 0, fmt.Sprintf("the network is open: a shell in %s reaches any host, whatever the policy denies; %s closes it",
		strings.Join(open, " or "), closing))
}

func (s *Sandbox) networkWarnings(m member) []string {
	switch {
	case s.Format == Kubernetes:
		return m.clusterWarnings()
	case s.Format == Run:
		return nil
	case m.offline:
		return []string{"with no route out the model's API is cut off too; --format compose --allow-host NAME lets it through"}
	case m.proxy != nil && s.Podman:
		return []string{"under podman the agents can still reach the host's own services, at their network's gateway"}
	case m.proxy == nil && len(s.members) > 1:
		return []string{"only the engine's firewall keeps the agents apart; with --deny egress or --allow-host they have no route to each other"}
	}
	return nil
}

// Notes tell the user how to go on.
func (s *Sandbox) Notes() (notes []string) {
	if s.isPortable() && (s.Output == "" || s.Format == DevContainer) {
		notes = append(notes, "the paths in the output start at this directory, so keep it here")
	}
	for _, m := range s.members {
		if s.Format == Kubernetes {
			notes = append(notes, m.clusterNotes()...)
		}
		if m.worksOnCopy() && m.clones() {
			notes = append(notes, fmt.Sprintf("%s works on a clone of your branch; imgharden fetch %[1]s brings its commits", m.name))
		}
	}
	return notes
}

// A Copy is the workspace of one agent that works on a clone.
type Copy struct{ Checkout, Agent, Image string }

// Copies lists those of the sandbox.
func (s *Sandbox) Copies() (copies []Copy) {
	for _, m := range s.members {
		if m.worksOnCopy() {
			copies = append(copies, Copy{m.checkout, m.name, m.Image})
		}
	}
	return copies
}
