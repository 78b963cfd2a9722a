package sandbox

import (
	"fmt"
	"path"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	hostfiles "github.com/imgharden/imgharden/internal/inspect/host"
	"github.com/imgharden/imgharden/internal/launch"
)

// No set of read-only mounts closes a directory of the host that the agent can write: it can always
// make a repository, an .envrc or an editor's task in a new directory. So under --deny host it
// works on a copy in a volume, and only git's objects come back, when the user fetches them.

const (
	// originalTarget shows the user's own directory, from which the agent can pull later commits.
	originalTarget = "/workspace-host"
	// roleSetup marks a container that must have finished before its agent starts.
	roleSetup = "setup"
	// systemPath is the PATH of such a container, since the image's may lead into the agent's home.
	systemPath = "/usr/sbin:/usr/bin:/sbin:/bin"
)

func setupOf(name string) string { return name + "-setup" }

func (m member) worksOnCopy() bool { return m.workspace != "" && m.Deny.Has(deny.Host) }

func (m member) copyAt(target string) launch.Mount {
	// An engine would otherwise give an empty volume the owner that the target has in the image.
	return launch.Mount{Type: launch.Volume, Source: m.volume("workspace"), Target: target, NoCopy: true}
}

// findWorktree notes where the git directory of a linked worktree is, since a copy needs that too.
func (m *member) findWorktree() error {
	r, ok := hostfiles.RepositoryAt(m.workspace, nil)
	switch {
	case !ok:
		m.warn("%s is not the top of a git repository, so run git init in the agent's copy to fetch from it", m.workspace)
	case r.IsWorktreeOf(m.workspace):
		m.worktree = r
	case launch.Resolve(r.Common) != path.Join(m.workspace, ".git") && r.Dir != m.workspace:
		err := fmt.Errorf("the git directory of %s lies outside it, and does not list it as a worktree", m.workspace)
		return fault.WithHint(err, "make a workspace with git clone")
	}
	return nil
}

// setupContainer returns the container that fills the agent's new volumes and hands them over, or nil.
// It is root so as to read a workspace of any owner. It touches a volume only while that is still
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
		c.Mount(bindOf(m.workspace, "/mnt/original", true))
		steps := []string{"rm -rf /mnt/copy/.git", "cp -RPf /mnt/original/. /mnt/copy"}
		if r := m.worktree; r.Common != "" {
			c.Mount(bindOf(r.Common, "/mnt/git", true))
			own := "/mnt/git/worktrees/" + path.Base(r.Dir)
			steps = append(steps, "cd /mnt/copy", "rm .git", "cp -RP /mnt/git .git", "rm -rf .git/worktrees",
				shellLine("cp", "-f", own+"/HEAD", own+"/index", ".git"), "echo '[core] bare = false' >>.git/config")
		}
		handOver(m.copyAt("/mnt/copy"), steps...)
	}
	if m.KeepHome && m.Home == "" {
		handOver(launch.Mount{Type: launch.Volume, Source: m.volume("home"), Target: "/mnt/home", NoCopy: true})
	}
	if len(c.Mounts) == 0 {
		return nil
	}
	c.Platform, c.WorkingDir, c.CapAdd = s.Platform, "/", launch.ParseCapabilities("CHOWN,DAC_OVERRIDE", nowhere)
	c.Entrypoint.Value, c.Command.Value = []string{"/bin/sh"}, []string{"-ec", strings.Join(script, "; ")}
	return c
}

// fetchCommand brings an agent's branches to the user. The git that reads the agent's repository, and
// so obeys its config, runs in a container. The user's git only receives objects, as from any remote.
func (s *Sandbox) fetchCommand(m member) string {
	c := closedContainer("", "", m.Image, m.User)
	c.Platform, c.Stdin = s.Platform, true
	c.Entrypoint.Value, c.Command.Value = []string{"git"}, []string{"upload-pack", workspaceTarget}
	c.Mounts = []launch.Mount{m.copyAt(workspaceTarget)}
	c.Mounts[0].ReadOnly = true
	words := runCommand(c)
	for i, word := range words {
		words[i] = strings.NewReplacer("%", "%%", " ", "% ").Replace(word)
	}
	return shellLine("git", "-c", "protocol.ext.allow=user", "fetch", "--no-tags",
		"ext::"+strings.Join(words, " "), "+refs/heads/*:refs/remotes/"+m.name+"/*")
}

// Notes tell the user how to go on.
func (s *Sandbox) Notes() (notes []string) {
	if s.isPortable() {
		notes = append(notes, "the paths in the output start at this directory, so keep it here")
	}
	for _, m := range s.members {
		if s.Format == Kubernetes {
			notes = append(notes, m.clusterNotes()...)
		}
		if !m.worksOnCopy() {
			continue
		}
		notes = append(notes, fmt.Sprintf("%s works on a copy, which lasts in the volume %s", m.name, m.volume("workspace")))
		if m.HasGit {
			notes = append(notes, "to get its commits, run this in your repository:", "  "+s.fetchCommand(m))
		}
	}
	return notes
}
