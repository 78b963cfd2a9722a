package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/privilege"
)

// weaknessRules names the rule of each kind of weakness but [privilege.KeepsRoot], which is about the user.
var weaknessRules = []struct {
	kind privilege.Kind
	rule Rule
}{
	{privilege.SudoAll, SudoNopasswd},
	{privilege.SudoCommand, SudoCommand},
	{privilege.SudoPassword, SudoPassword},
	{privilege.DoasGrant, DoasNopass},
	{privilege.AdminGroup, AdminGroup},
	{privilege.DockerGroup, DockerGroup},
	{privilege.DockerDaemon, DockerDaemon},
	{privilege.WeakPassword, WeakPassword},
	{privilege.PAMBypass, PAMBypass},
	{privilege.PolkitGrant, PolkitGrant},
	{privilege.Setuid, Setuid},
	{privilege.FileCapability, FileCapability},
	{privilege.WritableSystemFile, WritableSystemFile},
	{privilege.RootRunsWritable, RootRunsWritable},
	{privilege.Unproven, Unproven},
}

var riskSeverities = map[privilege.Risk]Severity{
	privilege.Closed: Low, privilege.Possible: Medium, privilege.Standing: High, privilege.Shown: Critical,
}

const orIgnore = "; if you know it to be harmless, ignore this finding with that reason"

// rootFacts are what the search for root found.
func (s *Subject) rootFacts() []Fact {
	if s.Image == nil {
		return s.launchUserFacts()
	}
	facts := s.userFacts()
	for _, row := range weaknessRules {
		for _, w := range s.Privilege.Weaknesses(row.kind) {
			facts = append(facts, s.weaknessFact(row.rule, w))
		}
	}
	root := s.Privilege.Root
	if root == nil {
		return append(facts, Fact{Answers: No.because("no path from " + s.Agent.DisplayName() + " to root was found").to(Root)})
	}

	// The worst finding carries the answer. If none would fail a gate, the path itself is one.
	answer := Answer{Certainty: yesIf(root.Sure && !s.guessesUser()), Reason: root.Reason(), Steps: root.Steps}
	for severity := Critical; severity > Low; severity-- {
		if i := slices.IndexFunc(facts, func(f Fact) bool { return f.Severity == severity }); i >= 0 {
			facts[i].Answers = answer.to(Root)
			return facts
		}
	}
	path := s.weaknessFact(Unproven, privilege.Weakness{Risk: privilege.Possible, Message: answer.Reason, Key: "path"})
	if root.Sure {
		path.Rule = RootUser
		path.Severity = Critical
	}
	path.Answers = answer.to(Root)
	return append(facts, path)
}

func (s *Subject) weaknessFact(rule Rule, w privilege.Weakness) Fact {
	if w.Revoke != nil && s.Deny.Has(deny.Sudo) {
		w.Risk = max(w.Risk, privilege.Standing)
		w.Repair = w.Revoke
		w.Advice = ""
	}
	if rule == Unproven {
		w.Advice = cmp.Or(w.Advice, "take it out of the image, or replace it with something that can be judged") + orIgnore
	}
	return Fact{
		Rule: rule, Severity: riskSeverities[w.Risk], At: w.At,
		Message: w.Message, Evidence: w.Evidence, Key: w.Key, Advice: w.Advice, Repair: w.Repair,
	}
}

// userFacts say how near to root the container starts.
func (s *Subject) userFacts() []Fact {
	name := s.Agent.DisplayName()
	f := Fact{Rule: RootUser, Severity: Low}
	kept := s.Privilege.Weaknesses(privilege.KeepsRoot)
	switch {
	case s.Agent.UID == 0:
		f.Severity = Critical
		f.AboutUser = true
		f.Message = "the agent runs as " + name + ", which has uid 0"
		f.Repair = s.leaveRoot()
		if f.Repair == nil {
			f.Advice = "name a non-root account with fix --user, which creates it if it is missing"
		}
	case len(kept) > 0:
		worst := slices.MaxFunc(kept, func(a, b privilege.Weakness) int { return cmp.Compare(a.Risk, b.Risk) })
		f.Severity = riskSeverities[worst.Risk]
		f.Message = worst.Message
		f.Advice = worst.Advice
	case s.Privilege.Drops():
		f.Message = "the entrypoint drops to " + name + ", but docker exec still enters as root"
		f.Advice = "give docker exec --user " + name
	case s.Starter.UID == 0:
		f.AboutUser = true
		f.Message = "the container starts as root, and only then runs the agent as " + name
		f.Advice = "unless start-up needs root, make the account the image's user with fix --user"
	default:
		return nil
	}
	if s.guessesUser() || f.Severity == Low && f.AboutUser && s.guessesStarter() {
		f.Severity = min(f.Severity, Medium)
		f.Message = "no USER is set, so the image has that of its base, which may be root"
	}
	return []Fact{f}
}

// guessesStarter reports whether a Dockerfile leaves its user to a base that was not opened.
func (s *Subject) guessesStarter() bool {
	return s.Sketch != nil && !s.Sketch.UserIsKnown() && s.Started().StartsAs().Value == ""
}

// guessesUser reports whether the agent is root only for that reason.
func (s *Subject) guessesUser() bool {
	return s.Agent.UID == 0 && s.guessesStarter() && s.Process.RemoteUser == ""
}

// launchUserFacts say whether the launch alone shows that the agent is root.
func (s *Subject) launchUserFacts() []Fact {
	user, _, _ := strings.Cut(cmp.Or(s.User, s.Process.RemoteUser, s.Process.User), ":")
	if user != "root" && (user == "" || strings.Trim(user, "0") != "") {
		return nil
	}
	const message = "the launch runs the agent as root"
	at := s.Launch.StartsAs().At.Location
	if s.Process.RemoteUser != "" {
		at = s.Launch.RemoteUser.At.Location
	}
	return []Fact{{
		Answers: Yes.at(at, message).to(Root),
		Rule:    RootUser, Severity: Critical, At: at, Local: at.Path != "", Key: s.Launch.Name,
		Message: message, Advice: "name a non-root account here; if the entrypoint drops to one, check the image too",
	}}
}

// unreadMountFacts are the files that the launch puts in the container, and that were not read.
func (s *Subject) unreadMountFacts() (facts []Fact) {
	advice := "check the running container, with container:NAME"
	if s.Started().Present != nil {
		advice = "put it in the image, or in a small mount that is read-only"
	}
	for _, d := range s.unreadMounts() {
		facts = append(facts, Fact{
			Answers: Unknown.at(d.At, d.Reason).to(Root, Policy),
			Rule:    Unproven, Severity: Medium, At: d.At, Local: d.At.Path != "",
			Message: d.Reason, Key: s.Started().Name + " " + d.Reason, Advice: advice + orIgnore,
		})
	}
	return facts
}
