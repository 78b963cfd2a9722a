package rewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint"
)

// switchUser has the agent run as the account that was asked for, or else as the one that the image was made for.
func (r *repair) switchUser(ctx context.Context) error {
	if r.User == "" {
		return r.repairUpTo(ctx, switching)
	}
	if err := r.request(ctx, "", r.createUser); err != nil {
		return err
	}
	return r.request(ctx, "", func(s *inspect.Subject) (*lint.Fix, error) {
		repair, err := s.SwitchTo(r.User)
		if repair == nil {
			return nil, err
		}
		return &lint.Fix{Summary: repair.Summary, Effect: repair.Effect, Edits: repair.Edits}, nil
	})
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
