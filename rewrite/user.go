package rewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// switchUser makes the account that was asked for the image's user.
func (r *repair) switchUser(ctx context.Context) error {
	if r.User == "" {
		return nil
	}
	return r.request(ctx, "", func(s *inspect.Subject) (*lint.Fix, error) {
		fix := &lint.Fix{Summary: "makes " + r.User + " the image's user", Edits: []edit.Edit{edit.SetUser{User: r.User}}}
		if s.Starter.UID == 0 {
			fix.Effect = "start as root"
		}
		wanted, err := s.Accounts.Resolve(r.User)
		if err == nil {
			if runsAs(s, wanted) || s.Privilege.Drops() && s.Agent.UID == wanted.UID {
				return nil, nil
			}
			return fix, nil
		}
		name, group, _ := strings.Cut(r.User, ":")
		if _, exists := s.Accounts.User(name); exists || !errors.Is(err, account.ErrUnknown) || cmp.Or(group, name) != name {
			return nil, fault.WithHint(fmt.Errorf("--user: %w", err),
				"name an account without a group, and fix creates it if need be")
		}
		creation, err := s.Accounts.Create(name)
		fix.Summary = "creates the account " + name + " and makes it the image's user"
		fix.Edits = append(creation, fix.Edits...)
		if s.Image.Directory() != nil {
			fix.Summary = "creates the account " + name
			fix.Effect = ""
			fix.Warning = "the agent must be started as " + name + "; in a Dockerfile, add USER " + name
		}
		return fix, err
	})
}

// runsAs reports whether the config and the devcontainer label already agree on the account.
func runsAs(s *inspect.Subject, wanted account.Identity) bool {
	user := s.Image.Config.User
	label := s.Image.Label
	specs := []string{user, cmp.Or(label.RemoteUser.Value, user), cmp.Or(label.User.Value, user)}
	return !slices.ContainsFunc(specs, func(spec string) bool {
		id, err := s.Accounts.Resolve(spec)
		return err != nil || id.UID != wanted.UID || !slices.Equal(id.GIDs, wanted.GIDs)
	})
}
