package inspect

import (
	"slices"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Rule is the ID of the rule that reports a fact.
type Rule string

// The rules that bear on a verdict.
const (
	RootUser           Rule = "root-user"
	SudoNopasswd       Rule = "sudo-nopasswd"
	SudoCommand        Rule = "sudo-command"
	SudoPassword       Rule = "sudo-password"
	DoasNopass         Rule = "doas-nopass"
	AdminGroup         Rule = "admin-group"
	DockerGroup        Rule = "docker-group"
	DockerDaemon       Rule = "docker-daemon"
	WeakPassword       Rule = "weak-password"
	PAMBypass          Rule = "pam-bypass"
	PolkitGrant        Rule = "polkit-grant"
	Setuid             Rule = "setuid"
	FileCapability     Rule = "file-capability"
	WritableSystemFile Rule = "writable-system-file"
	RootRunsWritable   Rule = "root-runs-writable"
	Unproven           Rule = "unproven"

	PolicyWritable    Rule = "policy-writable"
	PolicyIneffective Rule = "policy-ineffective"
	PolicyMounted     Rule = "policy-mount"

	Privileged          Rule = "privileged"
	DangerousCapability Rule = "dangerous-capability"
	Unconfined          Rule = "unconfined"
	HostNamespace       Rule = "host-namespace"
	EngineSocket        Rule = "engine-socket"
	ClusterAccess       Rule = "cluster-access"
	HostMount           Rule = "host-mount"
	HostRunsWritable    Rule = "host-runs-writable"
	EgressOpen          Rule = "egress-open"
	LaunchUnknown       Rule = "launch-unknown"
	Unread              Rule = "unread"
)

// A Severity has the values of lint.Severity.
type Severity int

// The severities, from the least.
const (
	Low Severity = iota + 1
	Medium
	High
	Critical
)

// A Fact is one thing that an analysis found. It holds both its finding and what it does to the
// verdict, so that the two cannot disagree.
type Fact struct {
	Answers Answers

	// Rule is empty if the fact is no finding, such as that the user did not ask for the image to be opened.
	Rule     Rule
	Severity Severity
	// These are as in lint.Finding.
	Message, Evidence, Advice string
	Key, FormerKey            string
	At                        edit.Location
	Local, AboutUser          bool

	// Repair changes the image, and Warning is its price.
	Repair  *privilege.Repair
	Warning string
	// Setting is the place of a fact about the launch, and Remedy says how to edit it there.
	Setting *launch.Position
	Remedy  Remedy
	// Parts is set if the fact sums up several.
	Parts *Parts
}

// Parts are the findings that another sums up. The key of each is one of the names between two texts.
type Parts struct {
	Before, After string
	Names         []string
}

// A Remedy is an edit of a launch file.
type Remedy int

// The remedies.
const (
	NoRemedy Remedy = iota
	RemoveSetting
	MakeReadOnly
)

// Facts returns all that bears on the verdict. Of two that give the same answer, the first is the better reason.
func (s *Subject) Facts() []Fact {
	if s.facts != nil {
		return s.facts
	}
	facts := slices.Concat(unreadFacts(s.Started()), s.scopeFacts(), s.policyFacts(), s.rootFacts(), s.launchFacts(),
		s.promiseFacts(), s.proxyFacts(), s.unreadMountFacts(), s.directoryFacts())
	s.placeKitFacts(facts)
	if s.Sketch != nil {
		s.discountSketch(facts)
	}
	s.facts = s.followRoot(facts)
	return s.facts
}

// scopeFacts say what the target cannot show.
func (s *Subject) scopeFacts() (facts []Fact) {
	unknown := func(reason string, questions ...Question) {
		facts = append(facts, Fact{Answers: Unknown.because(reason).to(questions...)})
	}
	switch {
	case s.Image == nil:
		unknown("the image was not opened", Root, Policy)
	case s.Sketch != nil:
		unknown("only the built image can show a no", Root, Policy)
	}
	if s.Launch == nil {
		unknown("only a launch decides that", Host)
	}
	return facts
}

// discountSketch leaves a Yes only to what the build is sure to make.
func (s *Subject) discountSketch(facts []Fact) {
	for _, f := range facts {
		for question, answer := range f.Answers {
			doubtful := s.Sketch.IsDoubtful(f.At) || slices.ContainsFunc(answer.Steps, func(step privilege.Step) bool {
				return s.Sketch.IsDoubtful(step.At)
			})
			if f.Setting == nil && doubtful {
				answer.Certainty = min(answer.Certainty, Unknown)
				f.Answers[question] = answer
			}
		}
	}
}

// followRoot settles what depends on whether the agent can become root.
func (s *Subject) followRoot(facts []Fact) []Fact {
	root, cause := worst(facts, Root)
	for _, f := range facts {
		for question, answer := range f.Answers {
			if answer.needsRoot {
				answer.Certainty = min(answer.Certainty, root.Certainty)
			}
			// What fails a gate for reaching past the container never stands beside a no.
			if answer.needsRoot && question == Host {
				answer.Certainty = max(answer.Certainty, Unknown)
			}
			f.Answers[question] = answer
		}
	}
	if s.Image != nil {
		asRoot := s.policyAsRoot(root.Certainty)
		if asRoot.Certainty > No {
			cause.Answers[Policy] = worse(cause.Answers.of(Policy), asRoot)
		}
		facts = slices.Concat(facts, []Fact{{Answers: asRoot.to(Policy)}}, s.routeFacts())
	}
	// A doubt is noise beside a path that is shown, and where the user asked for less than an image.
	if root.Certainty == Yes || s.Image == nil || s.Sketch != nil {
		for i, f := range facts {
			if f.Rule == Unproven {
				facts[i].Rule = ""
			}
		}
	}
	if s.Launch == nil { // An image's label asks for settings, but need not be obeyed.
		for _, f := range facts {
			if f.Setting != nil {
				delete(f.Answers, Host)
			}
		}
	}
	return facts
}
