package sandbox

import (
	"fmt"
	"os"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
)

func (m member) canWriteWorkspace() bool {
	info, err := os.Stat(m.workspace)
	if err != nil {
		return false
	}
	uid, gid := userfile.Owner(info)
	return uid == m.UID || gid == m.GID && info.Mode()&0o020 != 0 || info.Mode()&0o002 != 0
}

// validateWorkspaces refuses a workspace that would open the sandbox.
func (o Options) validateWorkspaces() error {
	if strings.ContainsFunc(launch.Resolve(o.Dir), isUnprintable) {
		return fault.WithHint(fmt.Errorf("the path of %q cannot be printed", o.Dir), "choose another directory with --dir")
	}
	state := launch.BindOf(o.Dir, "/")
	var earlier []launch.Mount
	for _, name := range o.Workspaces {
		m := launch.BindOf(name, workspaceTarget)
		if info, err := os.Stat(m.Resolved); err != nil || !info.IsDir() || name == "" {
			return fault.WithHint(fmt.Errorf("the workspace %q is not a directory", name), "create it, or name another with --workspace")
		}
		switch {
		case strings.ContainsFunc(m.Resolved, isUnprintable):
			return fault.WithHint(fmt.Errorf("the path of %q cannot be printed", name), "rename the workspace")
		case m.HoldsEngineSocket():
			return fault.WithHint(fmt.Errorf("the workspace %s holds a container engine's socket", name), "name the project's own directory")
		case m.Contains(state):
			return fault.WithHint(fmt.Errorf("%s lies in the workspace, where the agent could change its policy", o.Dir),
				"choose a directory outside the workspace with --dir")
		case state.Contains(m):
			return fault.WithHint(fmt.Errorf("the workspace lies in %s, which holds policies", o.Dir),
				"give those a directory of their own with --dir")
		}
		for _, other := range earlier {
			if m.Contains(other) || other.Contains(m) {
				return fault.WithHint(fmt.Errorf("the workspace %s overlaps another, so agents could talk through it", name),
					"give each agent a copy of its own, or give --workspace once to share it read-only")
			}
		}
		earlier = append(earlier, m)
	}
	return nil
}
