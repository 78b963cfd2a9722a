package rewrite

import (
	"context"
	"path"
	"slices"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// prepareVolumes makes the mount points of the volumes in the agent's directories, once it has lost sudo.
// An engine gives a new volume the owner of the image's directory, or else to root, and sudo chown then mends that.
func (r *repair) prepareVolumes(ctx context.Context) error {
	var edits []edit.Edit
	err := r.compare(ctx, func(before, after []*inspect.Subject) {
		edits = nil
		if s := after[0]; s.Agent.UID != 0 && !slices.Equal(before[0].Privilege.UsableRules(), s.Privilege.UsableRules()) {
			for _, dir := range r.missingMountPoints(s) {
				edits = append(edits, edit.MakeDir{Path: dir, Mode: 0o755, UID: s.Agent.UID, GID: s.Agent.GID})
			}
		}
	})
	if err != nil || len(edits) == 0 {
		return err
	}
	fix := &lint.Fix{Summary: "makes the directories on which the launch mounts the agent's volumes, so that they need no sudo chown", Edits: edits}
	return r.apply(ctx, lint.Finding{Fix: fix})
}

// missingMountPoints returns the directories to make, each after its parent.
func (r *repair) missingMountPoints(s *inspect.Subject) (dirs []string) {
	mounts := slices.Clone(s.Started().Mounts)
	for _, l := range append(slices.Clone(r.Launches), r.launch) {
		if l != nil {
			mounts = append(mounts, inspect.LaunchOf(l).Mounts...)
		}
	}
	for _, m := range mounts {
		above := s.Tree.Nearest(m.Target)
		if m.Type != launch.Volume || !above.IsDir() || above.UID != s.Agent.UID {
			continue
		}
		for dir := s.Tree.Resolve(m.Target); s.Tree.Lstat(dir) == nil; dir = path.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}
