package inspect

import (
	"cmp"
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/internal/privilege/impact"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// SwitchTo returns the repair after which the image runs the agent as an account that it has, or nil
// if it already does. An entrypoint that needs root keeps it, and drops to the account.
func (s *Subject) SwitchTo(user string) (*privilege.Repair, error) {
	wanted, err := s.Accounts.Resolve(user)
	if err != nil || s.runsAs(wanted) || s.Privilege.Drops() && s.Agent.UID == wanted.UID || s.Image.Directory() != nil {
		return nil, err
	}
	repair, err := s.dropInEntrypoint(user)
	if err != nil {
		return nil, err
	}
	if repair == nil {
		repair = &privilege.Repair{Summary: "makes " + user + " the image's user", Edits: []edit.Edit{edit.SetUser{User: user}}}
		if s.Starter.UID == 0 {
			repair.Effect = "start as root"
		}
	}
	if dir := s.emptyWorkDir(); s.Agent.UID == 0 && dir != nil && !dir.Permits(wanted.Credentials(), rootfs.Write) {
		repair.Summary += ", and gives it " + dir.Path()
		repair.Edits = append(repair.Edits, edit.Chown{Path: dir.Path(), UID: wanted.UID, GID: wanted.GID})
	}
	return repair, nil
}

// runsAs reports whether the config and the devcontainer label already agree on the account.
func (s *Subject) runsAs(wanted account.Identity) bool {
	user := s.Image.Config.User
	label := s.Image.Label
	specs := []string{user, cmp.Or(label.RemoteUser.Value, user), cmp.Or(label.User.Value, user)}
	return !slices.ContainsFunc(specs, func(spec string) bool {
		id, err := s.Accounts.Resolve(spec)
		return err != nil || id.UID != wanted.UID || !slices.Equal(id.GIDs, wanted.GIDs)
	})
}

// dropInEntrypoint returns nil unless the entrypoint needs root, and can be made to drop.
func (s *Subject) dropInEntrypoint(user string) (*privilege.Repair, error) {
	if !impact.EntrypointNeedsRoot(s.Privilege) || s.Image.Label.RemoteUser.Value != "" {
		return nil, nil
	}
	named, err := Subjects(Input{Image: s.Image, Settings: Settings{User: user, Limits: s.Limits}})
	if err != nil {
		return nil, err
	}
	return named[0].Privilege.DropAtHandovers(), nil
}

// emptyWorkDir returns the working directory if nothing is lost by giving it away.
func (s *Subject) emptyWorkDir() *rootfs.File {
	dir := s.Image.Tree.Stat(cmp.Or(s.Image.Config.WorkingDir, "/"))
	if dir == nil || !dir.IsDir() || len(dir.Children()) > 0 || judge.IsSystemPath(dir.Path()) || startup.InRootsHome(dir.Path()) {
		return nil
	}
	return dir
}
