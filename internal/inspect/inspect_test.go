package inspect

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/run"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint/edit"
)

const grant = "-- /etc/sudoers.d/agent 0440 --\nagent ALL=(ALL) NOPASSWD:ALL\n"

func load(t *testing.T, text string) *Image {
	return must.Get(Load(t.Context(), imagetest.Image(t, text), layer.NewStore(""), nil, nil))
}

func runWith(t *testing.T, flags string) *launch.Container {
	return must.Get(run.Read(t.Context(), strings.Fields("docker run "+flags+" image"), nil))[0]
}

func subjectsOf(t *testing.T, in Input) (subjects []*Subject) {
	must.Do(in.ReadHost())
	must.Do(in.withSubjects(t.Context(), func(found []*Subject) error {
		subjects = found
		for _, s := range found {
			s.Facts()
		}
		return nil
	}))
	return subjects
}

// verdictOf spells the answers on root, the policy and the host.
func verdictOf(s *Subject) string {
	words := map[Certainty]string{No: "no", Unknown: "unknown", Yes: "yes"}
	return words[s.Answer(Root).Certainty] + " " + words[s.Answer(Policy).Certainty] + " " + words[s.Answer(Host).Certainty]
}

func failingRules(s *Subject) (rules []Rule) {
	for _, f := range s.Facts() {
		if f.Rule != "" && f.Severity > Low {
			rules = append(rules, f.Rule)
		}
	}
	return rules
}

func TestFactsGiveTheVerdictAndTheFindings(t *testing.T) {
	const noLaunch = "-"
	for _, c := range []struct {
		image, flags, verdict string
		rules                 []Rule
	}{
		{"", noLaunch, "no no unknown", nil},
		{grant, noLaunch, "yes yes unknown", []Rule{SudoNopasswd}},
		{"", "", "no no no", nil},
		{"", "--user 0", "yes yes no", []Rule{RootUser}},
		{"", "-v /var/run/docker.sock:/s", "yes yes yes", []Rule{EngineSocket}},
		{"", "--volumes-from other", "unknown unknown unknown", []Rule{LaunchUnknown}},
		// What only root can use is as certain as the way to root, but never a no.
		{"", "--cap-add BPF", "no no unknown", []Rule{DangerousCapability}},
		{grant, "--cap-add BPF", "yes yes yes", []Rule{SudoNopasswd, DangerousCapability}},
	} {
		in := Input{Image: load(t, c.image)}
		if c.flags != noLaunch {
			in.Launch = runWith(t, c.flags)
		}
		s := subjectsOf(t, in)[0]
		if verdictOf(s) != c.verdict || !slices.Equal(failingRules(s), c.rules) {
			t.Errorf("%q with %q: got %s %v, want %s %v", c.image, c.flags, verdictOf(s), failingRules(s), c.verdict, c.rules)
		}
	}
}

func TestALaunchAloneNeverClearsItsImage(t *testing.T) {
	if got := verdictOf(subjectsOf(t, Input{Launch: runWith(t, "--user 1000")})[0]); got != "unknown unknown no" {
		t.Errorf("got %s", got)
	}
}

// A sketch says whether all its lines are in doubt.
type sketch bool

func (sketch) UserIsKnown() bool               { return true }
func (s sketch) IsDoubtful(edit.Location) bool { return bool(s) }

func TestASketchReadsYesOnlyForWhatIsSureAndNeverNo(t *testing.T) {
	for _, c := range []struct {
		image    string
		doubtful sketch
		want     Certainty
	}{{"", false, Unknown}, {grant, false, Yes}, {grant, true, Unknown}} {
		s := subjectsOf(t, Input{Image: load(t, c.image), Sketch: c.doubtful})[0]
		if got := s.Answer(Root).Certainty; got != c.want {
			t.Errorf("%q, doubtful %v: got %v, want %v", c.image, c.doubtful, got, c.want)
		}
	}
}

func TestAFactThatForgetsItsCertaintyIsUnknown(t *testing.T) {
	facts := []Fact{{Answers: No.because("closed").to(Root)}, {Key: "forgot", Answers: Answers{Root: {}}}}
	if answer, cause := worst(facts, Root); answer.Certainty != Unknown || cause.Key != "forgot" {
		t.Errorf("got %v from %q", answer.Certainty, cause.Key)
	}
}

func TestWhichAccountsAreJudged(t *testing.T) {
	const (
		second = "-- append /etc/passwd --\ndev:x:1001:1001::/home/dev:/bin/sh\n"
		label  = `"Labels": {"devcontainer.metadata": "[{\"remoteUser\": \"dev\"}]"}`
		drops  = `"Entrypoint": ["su", "dev", "-c", "true"]`
	)
	for _, c := range []struct{ config, asked, want string }{
		{`"User": "agent"`, "", "[agent]"},
		{`"User": ""`, "", "[root]"},
		{`"User": ""`, "dev", "[dev]"},
		{`"User": "", ` + drops, "", "[dev]"},
		{`"User": "", ` + label, "", "[dev]"},
		{`"User": "agent", ` + label, "", "[dev agent]"},
	} {
		image := load(t, second+"-- config --\n{"+c.config+"}\n")
		var names []string
		for _, s := range subjectsOf(t, Input{Image: image, Settings: Settings{User: c.asked}}) {
			names = append(names, s.Agent.DisplayName())
		}
		if fmt.Sprint(names) != c.want {
			t.Errorf("%s with --user %q: got %v, want %s", c.config, c.asked, names, c.want)
		}
	}
}

func TestAnyAccountOfAPersonMayBeTheAgentInAFileSystem(t *testing.T) {
	s := subjectsOf(t, Input{Image: load(t, `
-- append /etc/passwd --
bot:x:999:999::/home/bot:/bin/sh
syslog:x:104:104::/home/syslog:/usr/sbin/nologin
postgres:x:105:105::/var/lib/postgresql:/bin/bash
nixbld1:x:30001:30000::/var/empty:/usr/sbin/nologin
-- dir /home/bot 0755 999:999 --
`)})[0]
	var names []string
	for _, a := range s.ordinaryAccounts() {
		names = append(names, a.DisplayName())
	}
	if want := []string{"agent", "bot"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}

func TestASecretOfTheLaunchReachesNoAnalysis(t *testing.T) {
	s := subjectsOf(t, Input{Launch: runWith(t, "-e DB_PASSWORD=horse -e MODE=fast")})[0]
	if got := strings.Join(s.Process.Env, " "); got != "DB_PASSWORD=[DB_PASSWORD] MODE=fast" {
		t.Errorf("got %s", got)
	}
}

func TestBreaksNameWhatOnlyALaunchNeeds(t *testing.T) {
	for flags, want := range map[string]int{"--entrypoint /usr/bin/true": 0, "--entrypoint /start": 1} {
		const start = "-- /start 0755 --\n#!/bin/sh\nsudo /usr/bin/true || exit 1\n"
		before := Input{Image: load(t, start+grant), Launch: runWith(t, flags)}
		after := Input{Image: load(t, start), Launch: before.Launch}
		if got := must.Get(Breaks(t.Context(), before, after)); len(got) != want {
			t.Errorf("%s: got %v", flags, got)
		}
	}
}

func TestTheDropIsFollowedWhereOnlyTheLabelsUserExists(t *testing.T) {
	const image = `-- config --
{"User": "gone", "Entrypoint": ["/start"], "Labels": {"devcontainer.metadata": "[{\"containerUser\": \"root\"}]"}}
-- packaged /usr/bin/gosu 0755 --
` + "\x7fELF" + `
-- /start 0755 --
#!/bin/sh
exec gosu agent "$@"
`
	s := subjectsOf(t, Input{Image: load(t, image), Settings: Settings{User: "agent"}})[0]
	if !s.Privilege.Drops() {
		t.Errorf("the drop to %s is not seen", s.Agent.Name)
	}
}
