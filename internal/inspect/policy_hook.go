package inspect

import (
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
)

// A steeredHook is a command of a policy's in which text of the agent's becomes code.
type steeredHook struct {
	judge.Flaw
	policy *agent.Policy
}

// followHooks has the judge of scripts follow what each policy runs. A file that a command takes
// code from must then be as closed as the policy.
func (s *Subject) followHooks() {
	if s.Agent.UID == 0 {
		return
	}
	for _, p := range s.Policies {
		for _, command := range p.Commands {
			for _, flaw := range s.Privilege.HookFlaws(command) {
				guard := guardedPath{name: flaw.Path, policy: p}
				switch {
				case flaw.Kind != judge.Code:
					s.steered = append(s.steered, steeredHook{flaw, p})
				case s.isUsersOwn(flaw):
				case !slices.Contains(s.mustBeClosed, guard):
					s.mustBeClosed = append(s.mustBeClosed, guard)
				}
			}
		}
	}
}

// isUsersOwn reports whether a flaw is only that some program reads its user's settings. The account
// chooses a hook's environment in any case, and with it where those are.
func (s *Subject) isUsersOwn(flaw judge.Flaw) bool {
	return flaw.Load != nil && flaw.Load.How == shell.Settings && rootfs.Within(flaw.Path, s.Home())
}

func (s *Subject) steeredHookFacts() (facts []Fact) {
	for _, hook := range s.steered {
		way := fmt.Sprintf("text that %s chooses reaches %s in a command of the policy of %s", s.Agent.DisplayName(), hook.Sink, hook.policy.Title)
		f := Fact{
			Answers: Yes.because(way).to(Policy), Rule: PolicyWritable, Severity: Critical,
			Message: way, At: hook.At, Key: hook.Sink, Advice: "treat the agent's files and input only as data there",
		}
		if f.At.Path == "" {
			f.At.Path = s.Tree.Resolve(hook.policy.Dir)
		}
		if !slices.ContainsFunc(facts, func(known Fact) bool { return known.At == f.At && known.Key == f.Key }) {
			facts = append(facts, f)
		}
	}
	return facts
}
