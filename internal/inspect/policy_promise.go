package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
)

// A launch file outlives the command that wrote it, and the image changes under it. So it records what
// it was made to deny, and its copy of a policy is held against the image's.

const writeAgain = "write the file again with imgharden sandbox, or start the agent with imgharden run"

// promised returns what the launch says that it denies.
func (s *Subject) promised() (words deny.Set, err error) {
	if s.Launch == nil {
		return nil, nil
	}
	return agent.ParseDenials(s.Launch.Denials()...)
}

// takePromises adds them to what the user denies. Without an image, [Subject.mountedPolicyFacts]
// answers for the tools.
func (s *Subject) takePromises() {
	words, _ := s.promised() // A word that is not known is a fact.
	for _, word := range words {
		if !s.Deny.Named(word) && (s.Image != nil || word == deny.Peers || !agent.IsPolicyWord(word)) {
			s.Deny = append(slices.Clip(s.Deny), word)
		}
	}
}

func (s *Subject) promiseFacts() (facts []Fact) {
	promised, err := s.promised()
	switch {
	case s.Launch == nil:
	case err != nil:
		message := "the label " + launch.DenyLabel + " names something that this version cannot deny"
		f := settingFact(LaunchUnknown, Medium, s.Launch.At.Near(), message, writeAgain)
		f.answer(Unknown, message, Root, Policy, Host)
		facts = append(facts, f)
	case s.Image == nil:
		facts = s.mountedPolicyFacts(promised)
	default:
		facts = s.weakerPolicyFacts()
	}
	return facts
}

// mountedPolicyFacts hold each mounted policy directory to the promises, with no image behind it.
func (s *Subject) mountedPolicyFacts(promised deny.Set) (facts []Fact) {
	for _, a := range agent.All() {
		m, mounted := s.Launch.MountAt(a.Dir)
		if !mounted || m.Target != a.Dir || !slices.ContainsFunc(promised, agent.IsPolicyWord) {
			continue
		}
		files, err := m.Files(true, s.Limits)
		var p *agent.Policy
		if err == nil {
			p, err = a.LoadMount(rootfs.Mount{Target: a.Dir, ReadOnly: true, Files: files})
		}
		var message string
		if err != nil {
			message = fmt.Sprintf("the policy at %s cannot be checked for what the launch was made to deny: %v", a.Dir, err)
		} else if lacking, _ := p.Lacks(promised); len(lacking) > 0 {
			message = fmt.Sprintf("the launch was made to deny %s, and the policy at %s does not", joinWords(lacking), a.Dir)
		} else {
			continue
		}
		f := settingFact(PolicyMounted, Medium, m.At, message, writeAgain)
		f.Key = a.Dir + " promised"
		facts = append(facts, f)
	}
	return facts
}

// weakerPolicyFacts are the denials of the image's policy that a mount hides.
func (s *Subject) weakerPolicyFacts() (facts []Fact) {
	for _, own := range s.imagePolicies {
		i := slices.IndexFunc(s.Launch.Mounts, func(m launch.Mount) bool { return s.shows(m, s.resolve(own.Dir)) })
		j := slices.IndexFunc(s.Policies, func(p *agent.Policy) bool { return p.Agent == own.Agent })
		if i < 0 || j < 0 {
			continue
		}
		if lost := s.Policies[j].Loses(own); len(lost) > 0 {
			message := fmt.Sprintf("the mounted policy of %s is weaker than the image's, which denies %s",
				own.Title, strings.Join(lost, ", "))
			f := settingFact(PolicyIneffective, Medium, s.Launch.Mounts[i].At, message, writeAgain)
			f.Key = WeakerPolicyKey(own.Agent)
			facts = append(facts, f)
		}
	}
	return facts
}

// WeakerPolicyKey is the key of the finding that a mount weakens an agent's policy.
func WeakerPolicyKey(a *agent.Agent) string { return a.Dir + " weaker" }

func joinWords(words []deny.Word) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}
