package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	hostfiles "github.com/imgharden/imgharden/internal/inspect/host"
	"github.com/imgharden/imgharden/internal/launch"
)

// No set of read-only mounts closes a directory of the host that the agent can write: it can always
// make a repository, an .envrc or an editor's task in a new directory. And one that it can only read
// still shows every ignored file. So under --deny host the agent sees none of the checkout.
//
// The current branch is pushed into a bare repository, the source, which is root's and read-only to the
// agent. Its workspace is a clone of that. Only git's objects come back, when the user fetches them.

const (
	// SourceTarget is where a container has the source.
	SourceTarget = "/workspace-host"
	// WorkspaceTarget is where it has the workspace.
	WorkspaceTarget = "/workspace"
	// OriginalTarget is where the setup container finds the files that are included by name.
	OriginalTarget = "/mnt/original"
	includedDir    = SourceTarget + "/included"
	// roleSetup marks a container that must have finished before its agent starts.
	roleSetup = "setup"
	// systemPath is the PATH of such a container, since the image's may lead into the agent's home.
	systemPath = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// DetachedBranch is the name under which a checkout without a branch is pushed.
	DetachedBranch = "detached"
)

func setupOf(name string) string { return name + "-setup" }

func (m member) worksOnCopy() bool { return m.workspace != "" && m.Deny.Has(deny.Host) }

// clones reports whether the copy is made by git. Otherwise it holds only what is included.
func (m member) clones() bool { return m.repository.Dir != "" && m.HasGit }

// findRepository notes where the workspace has its git directory, and checks what is included.
func (m *member) findRepository() error {
	r, ok := hostfiles.RepositoryAt(m.workspace, nil)
	inside := launch.Resolve(r.Common) == path.Join(m.workspace, ".git") || r.Dir == m.workspace
	switch {
	case ok && !inside && !r.IsWorktreeOf(m.workspace) && m.format != Run:
		err := fmt.Errorf("the git directory of %s lies outside it, and does not list it as a worktree", m.workspace)
		return fault.WithHint(err, "make a workspace with git clone, or use imgharden run")
	case ok:
		m.repository = r
	case len(m.Include) == 0:
		return fault.WithHint(fmt.Errorf("%s is not the top of a git repository, so nothing tells its work from its secrets", m.workspace),
			"commit the files, or name what the agent gets with --include; --include . gives it all")
	}
	if !m.HasGit && m.format != Run && len(m.Include) == 0 {
		return fault.WithHint(errors.New("the image has no git, with which the workspace is copied"),
			"install git in it, or name what the agent gets with --include")
	}
	for _, name := range m.Include {
		if top, _, _ := strings.Cut(name, "/"); ok && (top == "." || strings.EqualFold(top, ".git")) {
			return fault.WithHint(fmt.Errorf("--include %s would give the agent git's own directory", name),
				"name each file or directory that git does not track")
		}
		if _, err := os.Lstat(filepath.Join(m.workspace, name)); err != nil {
			m.warn("%s is included, but is not in %s", name, m.workspace)
		}
	}
	if !m.HasGit {
		m.warn("the image has no git, with which the agent commits and you fetch")
	}
	return nil
}

// initSource is the shell's text that makes the source, unless it exists.
const initSource = "git init -q --bare --template= " + SourceTarget + "; " +
	"git -C " + SourceTarget + " config receive.shallowUpdate true"

// setupContainer returns the container that fills the agent's volumes and hands the new ones over, or nil.
// It is root so as to read a checkout of any owner. It touches the workspace only while that is still
// root's, and so never meets a file that the agent wrote.
func (s *Sandbox) setupContainer(m member) *launch.Container {
	if s.Format == Kubernetes {
		return m.fillContainer(s.agentContainer(m))
	}
	c := closedContainer(setupOf(m.name), roleSetup, m.Image, "0")
	script := []string{"PATH=" + systemPath}
	handOver := func(volume launch.Mount, steps ...string) {
		c.Mount(volume)
		steps = append(steps, fmt.Sprintf("chown -hR %d:%d %s", m.UID, m.GID, volume.Target))
		script = append(script, fmt.Sprintf("if [ -O %s ]; then %s; fi", volume.Target, strings.Join(steps, "; ")))
	}
	if m.worksOnCopy() {
		c.Mount(s.keptVolume(m, SourceKind, SourceTarget))
		script = slices.Concat(script, s.guardCheckout(m, c), s.fillSource(m, c), m.refreshIncluded())
		handOver(s.keptVolume(m, WorkspaceKind, "/mnt/copy"), m.firstCopy())
	}
	if m.KeepHome && m.Home == "" {
		handOver(s.keptVolume(m, homeKind, "/mnt/home"))
	}
	if len(c.Mounts) == 0 {
		return nil
	}
	c.Platform = s.Platform
	c.WorkingDir = "/"
	c.CapAdd = launch.ParseCapabilities("CHOWN,DAC_OVERRIDE", nowhere)
	c.Entrypoint.Value = []string{"/bin/sh"}
	c.Command.Value = []string{"-ec", strings.Join(script, "; ")}
	return c
}

// guardCheckout stops a committed compose file where it would hand over another checkout's workspace.
// That takes two paths that differ only in what a project's name cannot hold, or a file that names
// volumes outright.
func (s *Sandbox) guardCheckout(m member, c *launch.Container) []string {
	if !s.FollowsCheckout() {
		return nil
	}
	const (
		stamp   = SourceTarget + "/checkout"
		refusal = `{ echo "these volumes belong to another checkout; run imgharden sandbox in this one" >&2; exit 1; }`
	)
	c.SetEnv("CHECKOUT="+composeDir, nowhere)
	if m.adopted {
		return []string{`[ "$CHECKOUT" = ` + shellLine(s.workDir) + " ] || " + refusal}
	}
	return []string{
		`[ -e ` + stamp + ` ] || (umask 77; echo "$CHECKOUT" >` + stamp + ")",
		`[ "$(cat ` + stamp + `)" = "$CHECKOUT" ] || ` + refusal,
	}
}

// fillSource pushes the checkout's branch from a mount. The run command does that from outside.
func (s *Sandbox) fillSource(m member, c *launch.Container) []string {
	if s.Format == Run {
		c.Mount(launch.Mount{Type: launch.Volume, Source: m.volume("run-original"), Target: OriginalTarget, ReadOnly: true, NoCopy: true})
		return nil
	}
	c.Mount(bindOf(m.workspace, OriginalTarget, true))
	if !m.clones() {
		return nil
	}
	gitDir := OriginalTarget + "/.git"
	switch r := m.repository; {
	case r.Dir == m.workspace:
		gitDir = OriginalTarget
	case r.IsWorktreeOf(m.workspace):
		c.Mount(bindOf(r.Common, "/mnt/git", true))
		gitDir = "/mnt/git/worktrees/" + path.Base(r.Dir)
	}
	git := shellLine("git", "--git-dir", gitDir)
	return []string{
		initSource,
		"branch=$(" + git + " symbolic-ref -q HEAD || echo refs/heads/" + DetachedBranch + ")",
		"if " + git + " rev-parse -q --verify HEAD >/dev/null; then " +
			git + " " + shellLine(PushArguments()...) + " " + SourceTarget + ` "+HEAD:$branch"; fi`,
		"git -C " + SourceTarget + ` symbolic-ref HEAD "$branch"`,
	}
}

// PushArguments are those with which git sends a branch and its tags to the source, whatever the
// checkout's config would add.
func PushArguments() []string {
	return strings.Fields("push -q --force --follow-tags --no-verify --no-signed --no-recurse-submodules")
}

// included returns the paths below [OriginalTarget] that the agent gets besides its clone.
func (m member) included() []string {
	if m.format == Run && !m.HasGit {
		return []string{"."} // The run command puts the tracked files there too.
	}
	return m.Include
}

// refreshIncluded keeps a current copy of each included path beside the source.
func (m member) refreshIncluded() []string {
	steps := []string{"rm -rf " + includedDir}
	for _, name := range m.included() {
		from := shellLine(OriginalTarget + "/" + name)
		into := shellLine(path.Dir(path.Join(includedDir, name)))
		if name == "." {
			into = includedDir
		}
		steps = append(steps, fmt.Sprintf("if [ -e %s ]; then mkdir -p %s; cp -RP %[1]s %[2]s; chown -hR %d:%d %s; fi",
			from, into, m.UID, m.GID, includedDir))
	}
	return steps
}

// firstCopy fills a workspace that is empty, or whose filling was cut short. Nothing else is ever deleted.
func (m member) firstCopy() string {
	const mark = SourceTarget + "/filling"
	steps := []string{": >" + mark, "rm -rf /mnt/copy/* /mnt/copy/.[!.]*"}
	if m.clones() {
		steps = append(steps, "git clone -q --no-local --template= "+SourceTarget+" /mnt/copy")
		if len(m.Include) > 0 {
			words := []string{"printf", `/%s\n`}
			steps = append(steps, "mkdir /mnt/copy/.git/info",
				shellLine(append(words, m.Include...)...)+" >/mnt/copy/.git/info/exclude")
		}
	}
	if len(m.included()) > 0 {
		steps = append(steps, fmt.Sprintf("if [ -d %s ]; then cp -RPf %[1]s/. /mnt/copy; fi", includedDir))
	}
	return fmt.Sprintf(`if [ -e %s ] || [ -z "$(ls -A /mnt/copy)" ]; then %s; rm %[1]s; fi`, mark, strings.Join(steps, "; "))
}
