package rewrite

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// A placedPolicy is a valid policy of the user's, with the path where its agent reads it.
type placedPolicy struct {
	Policy
	reader *agent.Agent
	path   string
}

func placePolicies(policies []Policy) ([]placedPolicy, error) {
	var placed []placedPolicy
	for _, p := range policies {
		reader, err := agent.Named(p.Agent)
		if err != nil {
			return nil, err
		}
		dir, err := reader.Validate(p.Name, p.Content)
		if err != nil {
			return nil, err
		}
		for name := range dir {
			target := path.Join(reader.Dir, name)
			if i := slices.IndexFunc(placed, func(other placedPolicy) bool { return other.path == target }); i >= 0 {
				return nil, fault.WithHint(fmt.Errorf("%s and %s would both become %s", placed[i].Name, p.Name, target),
					"merge them into one file")
			}
			placed = append(placed, placedPolicy{p, reader, target})
		}
	}
	return placed, nil
}

func validatePolicies(policies []Policy) error {
	_, err := placePolicies(policies)
	return err
}

// installPolicies puts each of Options.Policies in place. The rules then close the directories around it.
func (r *repair) installPolicies(ctx context.Context) error {
	placed, err := placePolicies(r.Policies)
	if err != nil {
		return err
	}
	for _, p := range placed {
		if err := r.request(ctx, p.path, p.install); err != nil {
			return err
		}
	}
	return nil
}

func (p placedPolicy) install(s *inspect.Subject) (*lint.Fix, error) {
	const mode = 0o644
	if f := s.Tree.Lstat(p.path); f != nil && f.Mode == mode && f.UID == 0 && f.Size == int64(len(p.Content)) {
		if content, err := s.Tree.ReadFile(p.path); err != nil || bytes.Equal(content, p.Content) {
			return nil, err
		}
	}
	fix := &lint.Fix{
		Summary: fmt.Sprintf("installs %s as the policy of %s", p.Name, p.reader.Title),
		Edits:   []edit.Edit{edit.WriteFile{Path: p.path, Content: string(p.Content), Mode: mode}},
	}
	for _, policy := range s.Policies {
		others := slices.DeleteFunc(slices.Clone(policy.Files), func(name string) bool { return name == p.path })
		if policy.Agent == p.reader && len(others) > 0 {
			fix.Warning = fmt.Sprintf("besides %s, %s still reads %s", p.Name, p.reader.Title, strings.Join(others, ", "))
		}
	}
	return fix, nil
}
