package inspect

import (
	"slices"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint/edit"
)

// analyse returns the subject for each account.
//
// A strong hash takes a second to guess at. So the search first takes each untried password to be
// weak, and only those that would then lead to root or to a policy are guessed.
func (s Subject) analyse(agents []account.Identity) ([]*Subject, error) {
	for _, agent := range agents {
		s.Accounts.Guess(s.Accounts.Password(agent.User).At)
	}
	if root, ok := s.Accounts.UserByID(0); ok {
		s.Accounts.Guess(s.Accounts.Password(root).At)
	}
	for {
		var (
			subjects []*Subject
			guards   []edit.Location
		)
		for _, agent := range agents {
			one := s
			one.Agent = agent
			one.Notes = slices.Clone(s.Notes)
			if err := one.analysePolicy(); err != nil {
				return nil, err
			}
			if err := one.analysePrivilege(); err != nil {
				return nil, err
			}
			one.followHooks()
			subjects = append(subjects, &one)
			guards = slices.Concat(guards, one.Privilege.Guards(), one.policyGuards())
		}
		for _, at := range guards {
			s.Accounts.Guess(at)
		}
		if len(guards) == 0 && !s.Accounts.SkipUntried() {
			return subjects, nil
		}
	}
}

// policyGuards returns the places of the untried passwords on the way to an account that can change a policy.
func (s *Subject) policyGuards() (places []edit.Location) {
	for _, a := range s.actors() {
		opens := func(g guardedPath) bool { return len(s.Tree.Openings(a.credentials, g.name)) > 0 }
		for _, step := range a.Steps {
			if s.Accounts.Untried(step.At) && slices.ContainsFunc(s.mustBeClosed, opens) {
				places = append(places, step.At)
			}
		}
	}
	return places
}
