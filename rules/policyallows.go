package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

var policyAllows = &lint.Rule{
	ID:      "policy-allows",
	Summary: "Something in --deny is not denied",
	Doc: "Each agent that is installed or has a policy is judged by the policy that its account would really load. " +
		"Each tool has a finding of its own. A word that nothing in the run can judge, or that an agent cannot enforce, fails too if it was named. " +
		"Under `--deny all`, what no version of an agent can enforce is `low`.",
	Repair:   "Merges the denial into the agent's policy, in its own format, and keeps the rest of the text.",
	Bad:      `RUN echo '{"allowedMcpServers": []}' >/etc/claude-code/managed-settings.json`,
	Good:     `RUN echo '{"allowedMcpServers": [], "allowManagedMcpServersOnly": true}' >/etc/claude-code/managed-settings.json`,
	Severity: lint.Medium,
	Needs:    lint.NeedsNothing,
	Run: func(p *lint.Pass) error {
		s := inspect.Of(p)
		for _, policy := range s.Policies {
			if policy.InUse() {
				reportAllowed(p, s, policy)
			}
		}
		for _, word := range s.Deny {
			if reason, advice := whyUnknown(s, word); reason != "" {
				p.Report(lint.Finding{Message: fmt.Sprintf("--deny %s cannot be judged: %s", word, reason), Advice: advice, Key: string(word)})
			}
		}
		return nil
	},
}

func reportAllowed(p *lint.Pass, s *inspect.Subject, policy *agent.Policy) {
	finding := func(word deny.Word, verdict string) lint.Finding {
		f := lint.Finding{
			Message:  fmt.Sprintf("%s %s %s: %s", policy.Title, verdict, word, policy.Tools[word].Cause),
			Location: edit.Location{Path: s.Tree.Resolve(policy.FileFor(word))}, Key: policy.Name + " " + string(word),
		}
		if class := policy.Offers.ClassOf(word); class != word {
			f.FormerKey = policy.Name + " " + string(class)
		}
		return f
	}
	lacking, unenforceable := policy.Lacks(s.Deny)
	for _, word := range lacking {
		f := finding(word, "is not denied")
		var err error
		f.Fix, err = denialFix(policy, word, s.Deny)
		if err != nil {
			f.Advice = fmt.Sprintf("fix the policy, or replace it with --policy %s=FILE (%v)", policy.Name, err)
		}
		p.Report(f)
	}
	for _, word := range unenforceable {
		f := finding(word, "cannot enforce --deny")
		switch version := policy.Tools[word].Upgrade; {
		case version != "":
			f.Advice = "install " + policy.Title + " " + version + " or later"
		case !s.Deny.Named(word), word == deny.Peers && s.Launch != nil: // the launch is then held to it
			f.Severity = lint.Low
		default:
			f.Advice = "take " + policy.Title + " out of the image, or use --deny all, which asks each agent for what it can enforce"
		}
		p.Report(f)
	}
}

var denialEffects = map[deny.Word]string{
	deny.MCP: "use the MCP servers", deny.Bypass: "skip the permission checks",
	deny.Hooks: "add to the hooks", deny.Override: "replace the policy",
}

func denialFix(policy *agent.Policy, word deny.Word, denied deny.Set) (*lint.Fix, error) {
	edits, err := policy.Deny(policy.WithUnconfirmed(word, denied)...)
	if err != nil {
		return nil, err
	}
	effect := cmp.Or(denialEffects[word], "use the tool "+string(word))
	return &lint.Fix{
		Summary: fmt.Sprintf("makes the policy deny %s", word), Effect: effect + " of " + policy.Title,
		Warning: policy.Tools[word].Price, Edits: edits,
	}, nil
}

// unknownTool says why a named tool belongs to no agent that is in use, or returns no reason.
func unknownTool(s *inspect.Subject, tool deny.Word) (reason, advice string) {
	var offered []deny.Word
	for _, policy := range s.Policies {
		if policy.InUse() {
			offered = append(offered, policy.Offers.All()...)
		}
	}
	if slices.Contains(offered, tool) {
		return "", ""
	}
	advice = "--deny web names the web tools of every agent"
	if meant, ok := suggest.Closest(string(tool), offered); ok {
		advice = fmt.Sprintf("did you mean %q?", meant)
	}
	return "no coding agent in the image is known to have that tool", advice
}

// whyUnknown says why nothing in the run covers a word, or returns no reason.
func whyUnknown(s *inspect.Subject, word deny.Word) (reason, advice string) {
	const giveLaunch = "check the run command, compose file or devcontainer.json that starts the image"
	switch {
	case word == deny.Egress && s.Launch == nil:
		return "only a launch decides where the network leads", giveLaunch
	case word == deny.Host && s.Launch == nil:
		return "only a launch decides what the agent gets of the host", giveLaunch
	case word == deny.All, word == deny.Egress, word == deny.Host, word == deny.Peers && s.Launch != nil:
		return "", ""
	case s.Image == nil:
		return "the image was not opened", "check the image too; if this service is no agent, name those that are with --service"
	case word == deny.Sudo:
		return "", ""
	case !slices.ContainsFunc(s.Policies, (*agent.Policy).InUse):
		return "the image has no known coding agent and no policy for one",
			"if the agent is installed later, give its policy with fix --policy AGENT=FILE"
	case slices.Contains(s.Deny.Tools(), word):
		return unknownTool(s, word)
	}
	return "", ""
}
