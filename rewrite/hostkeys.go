package rewrite

import (
	"context"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/privilege/impact"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

const (
	hostKeysPath = "/usr/sbin/imgharden-host-keys"
	// ssh-keygen -A makes only the keys that are missing, so a restart keeps them, and so does a mount.
	hostKeysScript = `#!/bin/sh
# Gives this container host keys of its own, since the image has none.
if [ -w /etc/ssh ]; then /usr/bin/ssh-keygen -A >&2; fi
exec "$@"
`
)

// renewHostKeys has each container make its own keys, if sshd would not start without those that were removed.
func (r *repair) renewHostKeys(ctx context.Context) error {
	tree := r.source.Tree
	if !impact.HasHostKeys(tree) || tree.Stat("/usr/bin/ssh-keygen") == nil || tree.Stat("/bin/sh") == nil {
		return nil
	}
	var needed bool
	err := r.compare(ctx, func(before, after []*inspect.Subject) {
		needed = impact.NeedsHostKeys(before[0].Privilege, after[0].Privilege)
	})
	if err != nil || !needed {
		return err
	}
	fix := &lint.Fix{
		Summary: "runs before the entrypoint, so that each container makes its own host keys for sshd",
		Edits: []edit.Edit{
			edit.WriteFile{Path: hostKeysPath, Content: hostKeysScript, Mode: 0o755},
			edit.WrapEntrypoint{Program: hostKeysPath},
		},
	}
	// A dev container tool runs the label's entrypoints in place of the image's.
	if label, ok := devcontainer.LabelWithEntrypoint(r.draft.facts.Label.Label, hostKeysPath); ok {
		fix.Edits = append(fix.Edits, edit.SetLabel{Name: devcontainer.LabelName, Value: label})
	}
	if err := r.apply(ctx, lint.Finding{Location: edit.Location{Path: hostKeysPath}, Fix: fix}); err != nil {
		return err
	}
	return r.repairAll(ctx)
}
