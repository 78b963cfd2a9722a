package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/internal/privilege/judge"
)

// A steeredHook is a command of a policy's that takes code from the agent, where no change of owner helps.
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
				case flaw.Kind != judge.Code || rootfs.Within(flaw.Path, privilege.HookProject):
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
		f := hook.fact(s.Agent.DisplayName())
		if f.At.Path == "" {
			f.At.Path = s.Tree.Resolve(hook.policy.Dir)
		}
		if !slices.ContainsFunc(facts, func(known Fact) bool { return known.At == f.At && known.Key == f.Key }) {
			facts = append(facts, f)
		}
	}
	return facts
}

func (h steeredHook) fact(account string) Fact {
	command := "a command of the policy of " + h.policy.Title
	f := Fact{Rule: PolicyWritable, Severity: Critical, At: h.At, Key: h.Sink}
	switch {
	case h.Kind == judge.Code:
		f.Key = "." + strings.TrimPrefix(h.Path, privilege.HookProject)
		f.Message = fmt.Sprintf("%s runs %s from the project, which %s can change", command, f.Key, account)
		f.Advice = "keep that file in " + h.policy.Dir + ", and name it by its absolute path"
	case h.Sure:
		f.Message = fmt.Sprintf("text that %s chooses reaches %s in %s", account, h.Sink, command)
		f.Advice = "treat the agent's files and input only as data there"
	default:
		f.Severity = Medium
		f.Message = fmt.Sprintf("text that is not known reaches %s in %s", h.Sink, command)
		f.Advice = "write out what runs there, or ignore this with a reason"
	}
	f.Answers = yesIf(h.Sure).because(f.Message).to(Policy)
	return f
}
