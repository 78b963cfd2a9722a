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
	"github.com/imgharden/imgharden/internal/privilege/impact"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// switchUser makes the account that was asked for the image's user, or has an entrypoint that needs root drop to it.
func (r *repair) switchUser(ctx context.Context) error {
	if r.User == "" {
		return nil
	}
	if err := r.request(ctx, "", r.createUser); err != nil {
		return err
	}
	return r.request(ctx, "", func(s *inspect.Subject) (*lint.Fix, error) {
		wanted, err := s.Accounts.Resolve(r.User)
		if err != nil || runsAs(s, wanted) || s.Privilege.Drops() && s.Agent.UID == wanted.UID {
			return nil, err
		}
		if s.Image.Directory() != nil {
			return nil, nil
		}
		if fix, err := r.dropInEntrypoint(s); fix != nil || err != nil {
			return fix, err
		}
		fix := &lint.Fix{Summary: "makes " + r.User + " the image's user", Edits: []edit.Edit{edit.SetUser{User: r.User}}}
		if s.Starter.UID == 0 {
			fix.Effect = "start as root"
		}
		return fix, nil
	})
}

// dropInEntrypoint returns nil unless the entrypoint needs root, and can be made to drop.
func (r *repair) dropInEntrypoint(s *inspect.Subject) (*lint.Fix, error) {
	if !impact.EntrypointNeedsRoot(s.Privilege) || s.Image.Label.RemoteUser.Value != "" {
		return nil, nil
	}
	named, err := inspect.Subjects(inspect.Input{Image: s.Image, Settings: inspect.Settings{User: r.User, Limits: r.limits}})
	if err != nil {
		return nil, err
	}
	drop := named[0].Privilege.DropAtHandovers()
	if drop == nil {
		return nil, nil
	}
	return &lint.Fix{Summary: drop.Summary, Effect: drop.Effect, Edits: drop.Edits}, nil
}

func (r *repair) createUser(s *inspect.Subject) (*lint.Fix, error) {
	_, err := s.Accounts.Resolve(r.User)
	if err == nil {
		return nil, nil
	}
	name, group, _ := strings.Cut(r.User, ":")
	if _, exists := s.Accounts.User(name); exists || !errors.Is(err, account.ErrUnknown) || cmp.Or(group, name) != name {
		return nil, fault.WithHint(fmt.Errorf("--user: %w", err),
			"name an account without a group, and fix creates it if need be")
	}
	creation, err := s.Accounts.Create(name)
	fix := &lint.Fix{Summary: "creates the account " + name, Edits: creation}
	if s.Image.Directory() != nil {
		fix.Warning = "the agent must be started as " + name + "; in a Dockerfile, add USER " + name
	}
	return fix, err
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
