package lint_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
	"github.com/imgharden/imgharden/rules"
)

const openSudo = "-- /etc/sudoers.d/agent 0440 --\nagent ALL=(ALL) NOPASSWD:ALL\n"

func check(t *testing.T, image string, with []*lint.Rule, options lint.Options) *lint.Report {
	t.Helper()
	report, err := lint.Check(t.Context(), lint.Target{Image: imagetest.Image(t, image)}, with, options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestVerdictIgnoresRulesAndIgnores(t *testing.T) {
	ignoreAll := lint.Options{Ignore: func(lint.Finding) *lint.Ignored { return &lint.Ignored{Reason: "known"} }}
	for name, report := range map[string]*lint.Report{
		"no rules":    check(t, openSudo, nil, lint.Options{}),
		"all ignored": check(t, openSudo, rules.All(), ignoreAll),
	} {
		if !report.Passed() || report.Targets[0].Verdict.CanBecomeRoot != lint.Yes {
			t.Errorf("%s: %+v", name, report.Targets[0])
		}
	}
}

func TestFingerprintSurvivesARebuild(t *testing.T) {
	fingerprints := func(image string) (all []string) {
		for _, f := range check(t, image, rules.All(), lint.Options{}).Targets[0].Findings {
			all = append(all, f.Fingerprint)
		}
		return all
	}
	first := fingerprints(openSudo + "-- /opt/a --\n<<github>>\n")
	moved := fingerprints("-- /opt/x --\n-- layer --\n-- /opt/a --\n\n<<github>>\n" + strings.Replace(openSudo, "\n", "\n# moved\n", 1))
	rotated := fingerprints(openSudo + "-- /opt/a --\n<<github:2>>\n")
	if len(first) != 2 || fmt.Sprint(first) != fmt.Sprint(moved) || rotated[0] != first[0] || rotated[1] == first[1] {
		t.Errorf("first %v, moved %v, with a new token %v", first, moved, rotated)
	}
}

func TestBothAccountsAreJudged(t *testing.T) {
	label := "-- config --\n" + `{"User": %q, "Labels": {"devcontainer.metadata": "[{\"remoteUser\": \"%s\"}]"}}`
	for _, users := range [][]any{{"agent", "nobody"}, {"nobody", "agent"}} {
		result := check(t, openSudo+fmt.Sprintf(label, users...), rules.All(), lint.Options{}).Targets[0]
		if result.Agent.Name != "agent" || result.Verdict.CanBecomeRoot != lint.Yes || len(result.Findings) != 1 || result.Findings[0].Severity != lint.Critical {
			t.Errorf("%v: %+v", users, result)
		}
	}
}

func TestCustomRuleCannotLeakASecret(t *testing.T) {
	echo := &lint.Rule{ID: "echo", Run: func(p *lint.Pass) error {
		content, err := p.ReadFile("/opt/late")
		p.Report(lint.Finding{Message: string(content), Evidence: string(content), Location: edit.Location{Path: "/opt/late"}})
		return err
	}}
	report := check(t, "-- layer --\nRUN echo <<github>>\n-- /opt/late --\nsay <<github>>\n", []*lint.Rule{echo}, lint.Options{})
	text, err := json.Marshal(report)
	if err != nil || strings.Contains(string(text), imagetest.Secret("github")[8:]) || strings.Contains(string(text), "null") {
		t.Errorf("%s, %v", text, err)
	}
	if f := report.Targets[0].Findings; len(f) != 1 || !strings.HasPrefix(f[0].Message, "say ") || !strings.HasPrefix(f[0].Layer.CreatedBy, "RUN echo") || report.Passed() {
		t.Errorf("findings: %+v", f)
	}
}

func TestUnfinishedCheckGivesNoReport(t *testing.T) {
	failing := []*lint.Rule{{ID: "failing", Run: func(*lint.Pass) error { return fault.WithHint(errors.New("no"), "try again") }}}
	for name, c := range map[string]struct {
		image   string
		rules   []*lint.Rule
		options lint.Options
	}{
		"a rule fails":          {rules: failing},
		"an unknown account":    {options: lint.Options{User: "nobody-knows"}},
		"an unknown image user": {image: "-- config --\n" + `{"User": "nobody-knows"}`},
		"an unknown denial":     {options: lint.Options{Deny: []string{"wbe"}}},
		"a relative path":       {options: lint.Options{Protect: []string{"etc/x"}}},
		"too many layers":       {image: openSudo, options: lint.Options{Limits: map[string]int64{"layers": 1}}},
		"layers are missing":    {image: "-- raw-config --\n" + `{"rootfs": {"type": "layers", "diff_ids": []}}`},
		"a Windows image":       {image: "-- raw-config --\n" + `{"os": "windows"}`},
	} {
		report, err := lint.Check(t.Context(), lint.Target{Image: imagetest.Image(t, c.image)}, c.rules, c.options)
		if report != nil || fault.Hint(err) == "" {
			t.Errorf("%s: got %v, %v; want an error with a hint", name, report, err)
		}
	}
}

func TestImageWithoutLayers(t *testing.T) {
	report := check(t, "-- scratch --\n-- config --\n"+`{"Env": ["T=<<github>>"]}`, rules.All(), lint.Options{})
	if f := report.Targets[0].Findings; len(f) != 1 || f[0].Rule != "secret" {
		t.Errorf("findings: %+v", f)
	}
}

func TestAPathToRootIsAListOfSteps(t *testing.T) {
	const image = `-- /etc/sudoers.d/agent 0440 --
agent ALL=(nobody) NOPASSWD:ALL
nobody ALL=(ALL) NOPASSWD:ALL
`
	var got []string
	for _, step := range check(t, image, nil, lint.Options{}).Targets[0].RootPath {
		got = append(got, step.Account+" "+step.Place())
	}
	if want := "agent /etc/sudoers.d/agent:1, nobody /etc/sudoers.d/agent:2"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
