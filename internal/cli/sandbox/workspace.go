package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	hostfiles "github.com/imgharden/imgharden/internal/inspect/host"
	"github.com/imgharden/imgharden/internal/launch"
)

// foreignOwner returns the owner of a workspace that the agent cannot write. Only on Linux does a
// container see the host's owners.
func (a Agent) foreignOwner(workspace string) (uid, gid int, foreign bool) {
	info, err := os.Stat(workspace)
	if err != nil || runtime.GOOS != "linux" {
		return 0, 0, false
	}
	uid, gid = userfile.Owner(info)
	return uid, gid, uid != a.UID && (gid != a.GID || info.Mode()&0o020 == 0) && info.Mode()&0o002 == 0
}

// writesWorkspace reports whether the options of one agent let it write a directory of the host.
func (o Options) writesWorkspace() bool {
	return len(o.Workspaces) > 0 && !o.shared && !o.Deny.Has(deny.Host)
}

// validateWorkspaces refuses a workspace that would open the sandbox.
func (o Options) validateWorkspaces(agents int) error {
	if strings.ContainsFunc(launch.Resolve(o.Dir), isUnprintable) {
		return fault.WithHint(fmt.Errorf("the path of %q cannot be printed", o.Dir), "choose another directory with --dir")
	}
	var earlier []launch.Mount
	for i := range agents {
		own := o.For(i, agents)
		if len(own.Include) > 0 && (len(own.Workspaces) == 0 || !own.Deny.Has(deny.Host)) {
			return fault.WithHint(errors.New("--include has no use unless the agent gets a copy of a workspace"),
				"add --workspace DIR --deny host")
		}
		if len(own.Workspaces) == 0 {
			continue
		}
		m := launch.BindOf(own.Workspaces[0], WorkspaceTarget)
		m.ReadOnly = !own.writesWorkspace()
		if err := own.validateWorkspace(m); err != nil {
			return err
		}
		for _, other := range earlier {
			if (!m.ReadOnly || !other.ReadOnly) && (m.Contains(other) || other.Contains(m)) {
				err := fmt.Errorf("the workspace %s overlaps another, so agents could talk through it", own.Workspaces[0])
				return fault.WithHint(err, "give each agent a copy of its own, as --deny host does")
			}
		}
		earlier = append(earlier, m)
	}
	return nil
}

func (o Options) validateWorkspace(m launch.Mount) error {
	name := o.Workspaces[0]
	state := launch.BindOf(o.Dir, "/")
	if info, err := os.Stat(m.Resolved); err != nil || !info.IsDir() || name == "" {
		return fault.WithHint(fmt.Errorf("the workspace %q is not a directory", name),
			"create it, or name another with --workspace")
	}
	place, isHosts := hostfiles.Place(&launch.Container{}, m)
	switch {
	case strings.ContainsFunc(m.Resolved, isUnprintable):
		return fault.WithHint(fmt.Errorf("the path of %q cannot be printed", name), "rename the workspace")
	case m.HoldsEngineSocket():
		return fault.WithHint(fmt.Errorf("the workspace %s holds a container engine's socket", name),
			"name the project's own directory")
	case isHosts && o.Deny.Has(deny.Host):
		return fault.WithHint(fmt.Errorf("the workspace %s shows the host's %s", name, place.What),
			"name the project's own directory")
	case !o.Deny.Has(deny.Host) && m.Contains(state):
		return fault.WithHint(fmt.Errorf("%s lies in the workspace, where the agent could change its policy", o.Dir),
			"choose a directory outside the workspace with --dir, or give the agent a copy with --deny host")
	case !m.ReadOnly && o.AgentsFile != "" && m.Contains(launch.BindOf(o.AgentsFile, "/")):
		err := fmt.Errorf("%s lies in the workspace, where the agent could change its limits", o.AgentsFile)
		return fault.WithHint(err, "move it out, or give the agent a copy with --deny host")
	case o.Format != Run && state.Contains(m):
		return fault.WithHint(fmt.Errorf("the workspace lies in %s, which holds policies", o.Dir),
			"give those a directory of their own with --dir")
	}
	return nil
}

// workspaceWarnings say what the agent cannot do in a directory that is mounted as it is, and what it can.
func (m member) workspaceWarnings() (warnings []string) {
	if m.workspace == "" || m.worksOnCopy() {
		return nil
	}
	mount := launch.BindOf(m.workspace, WorkspaceTarget)
	mount.ReadOnly = m.shared
	if place, ok := hostfiles.Place(&launch.Container{}, mount); ok {
		warnings = append(warnings, "the workspace shows the host's "+place.What+"; name the project's own directory")
	}
	if m.shared {
		return append(warnings, "the agents share the workspace, so it is read-only; to let them write, add --deny host "+
			"or give --workspace once for each image")
	}
	if _, _, foreign := m.foreignOwner(m.workspace); foreign {
		const text = "the agent (uid %d) cannot write to %s unless the engine maps owners; " +
			"--deny host gives it a copy of its own"
		warnings = append(warnings, fmt.Sprintf(text, m.UID, m.workspace))
	}
	return warnings
}
