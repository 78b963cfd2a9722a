package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"

	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
	"github.com/imgharden/imgharden/rewrite"
)

// sampleCheck is written out, so that the golden files follow the layout and not the rules' wording.
func sampleCheck() Run {
	stock := func(path string) lint.Finding {
		return lint.Finding{Rule: "setuid", Severity: lint.Low, Message: "a stock setuid program", Location: edit.Location{Path: path}, Fingerprint: "f3"}
	}
	return Run{
		Config: ".imgharden.yaml", FixCommands: map[string][]string{"agent:1": {"imgharden", "fix", "agent:1"}},
		Report: &lint.Report{FailOn: lint.Medium, Targets: []lint.Result{{
			Target: "agent:1", Platform: "linux/amd64", Origin: "local engine", Agent: &lint.Account{Name: "agent", UID: 1000},
			Verdict: lint.Verdict{
				CanBecomeRoot: lint.Yes, RootReason: "agent → group sudo → /etc/sudoers:47 runs anything without a password",
				CanChangePolicy: lint.Yes, PolicyReason: "agent can become root",
			},
			CodingAgents: []lint.CodingAgent{{Name: "claude", Version: "2.1.0", Tools: []lint.Tool{
				{Name: "web", State: lint.ToolDisplaceable, Cause: "denied"}, {Name: "mcp", State: lint.ToolOn, Cause: "not denied"},
			}}},
			Gaps: []lint.Gap{{Path: "/opt/a.xz", Reason: "xz is not opened"}},
			Findings: []lint.Finding{
				{
					Rule: "sudo-nopasswd", Severity: lint.Critical, Message: "lets agent run anything as root", Fingerprint: "f1",
					Location: edit.Location{Path: "/etc/sudoers", Line: 47}, Evidence: "%sudo ALL=NOPASSWD:ALL", Fix: &lint.Fix{Summary: "removes this rule"},
					Layer: &lint.Layer{Index: 6, CreatedBy: "RUN /bin/sh -c apt-get update && apt-get install -y sudo && cat rule >>/etc/sudoers # buildkit"},
				},
				{
					Rule: "secret", Severity: lint.High, Message: "a token in an archive", Fingerprint: "f2",
					Location: edit.Location{Path: "/srv/a.zip"}, Secret: &lint.Secret{}, Advice: "rotate it",
				},
				{Rule: "docker-group", Severity: lint.High, Message: "agent is in docker", Fingerprint: "f4", Ignored: &lint.Ignored{Reason: "no daemon"}},
				stock("/usr/bin/su"), stock("/usr/bin/mount"),
			},
		}}},
	}
}

// sampleFix repairs the first finding of [sampleCheck], and keeps the given others.
func sampleFix(from, to int) Run {
	run := sampleCheck()
	after := &run.Report.Targets[0]
	repaired := after.Findings[0]
	after.Findings = after.Findings[from:to]
	after.Verdict = lint.Verdict{CanBecomeRoot: lint.No, CanChangePolicy: lint.Unknown, PolicyReason: "a cache can displace it"}
	run.Fix = &Fix{Output: "agent:1-hardened", Result: &rewrite.Result{Before: sampleCheck().Report, Plans: []rewrite.Plan{{
		Changes:  []rewrite.Change{{Rule: repaired.Rule, Message: repaired.Message, Location: repaired.Location, Summary: "removes this rule", Effect: "use sudo"}},
		Warnings: []string{"HOME lies in /root"},
	}}}}
	return run
}

// sampleSeveral is a verbose run on three targets, in which one step of a build brought two findings.
func sampleSeveral() Run {
	run := sampleCheck()
	first := &run.Report.Targets[0]
	twin := first.Findings[0]
	twin.Line = 48
	twin.Severity = lint.Medium
	twin.Fingerprint = "f5"
	first.Findings = append(first.Findings, twin)
	run.Report.Targets = append(run.Report.Targets, lint.Result{Target: "Dockerfile"})
	run.Verbose = true
	run.Failures = []Failure{{Target: "gone:1", Error: "not found"}}
	return run
}

func TestLayout(t *testing.T) {
	golden(t, "testdata/check.txt", render(Text, sampleCheck()))
	golden(t, "testdata/check-80.txt", onTerminal(sampleCheck(), 80, false))
	golden(t, "testdata/several.txt", render(Text, sampleSeveral()))
	golden(t, "testdata/several.md", render(Markdown, sampleSeveral()))
	golden(t, "testdata/check.md", render(Markdown, sampleCheck()))
	golden(t, "testdata/stop.txt", render(Text, sampleFix(1, 2)))
	golden(t, "testdata/fix.txt", render(Text, sampleWritten()))
	golden(t, "testdata/fix.md", render(Markdown, sampleWritten()))
}

// sampleWritten is a repair that edits a script, and makes one change in several places.
func sampleWritten() Run {
	run := sampleFix(0, 0)
	run.Fix.Image = empty.Image
	run.Fix.Written = true
	plan := &run.Fix.Plans[0]
	change := func(rule, path, summary string) {
		plan.Changes = append(plan.Changes, rewrite.Change{Rule: rule, Location: edit.Location{Path: path}, Summary: summary})
	}
	change("policy-writable", "/etc/codex", "lets only root write it")
	change("policy-writable", "/etc/codex/requirements.toml", "lets only root write it")
	change("policy-allows", "/etc/claude-code/managed-settings.json", "makes the policy deny WebFetch")
	change("policy-allows", "/etc/claude-code/managed-settings.json", "makes the policy deny WebSearch")
	plan.Scripts = []rewrite.Script{{
		Path:   "/start",
		Before: []byte("#!/bin/sh\nset -e\n\tchown agent /home/agent/a\ntrue\nmysql -phunter2 </home/agent/b\n"),
		After:  []byte("#!/bin/sh\n. /clean\nset -e\n\tchown -h agent /home/agent/a\ntrue\ngosu agent mysql -phunter2 </home/agent/b\n"),
	}}
	return run
}

func TestAStopFitsInUnderTwentyLines(t *testing.T) {
	for n := 1; n < 30; n += 4 {
		run := sampleFix(1, 2)
		after := &run.Report.Targets[0]
		for i := range n {
			message := fmt.Sprintf("/start:%d runs a program that is not known", i+1)
			run.Fix.Plans[0].Breaks = append(run.Fix.Plans[0].Breaks, message)
			after.Findings = append(after.Findings, lint.Finding{
				Rule: "unproven", Severity: lint.Medium, Message: message, Advice: fmt.Sprint("step ", i), Fingerprint: message,
			})
		}
		for _, got := range []string{render(Text, run), onTerminal(run, 80, false)} {
			shown := strings.Count(got, "\nHIGH") + strings.Count(got, "\nMEDIUM") + strings.Count(got, "\nBREAKS")
			rest := fmt.Sprintf("%d more cause", 2*n+1-shown)
			if strings.Count(got, "\n") >= 20 || shown == 0 || shown < 2*n+1 && !strings.Contains(got, rest) {
				t.Errorf("with %d of each kind of cause:\n%s", n, got)
			}
		}
		run.Verbose = true
		if got := render(Text, run); strings.Count(got, "\nBREAKS") != n || strings.Count(got, "\nMEDIUM") != n {
			t.Errorf("--verbose leaves out some of %d:\n%s", n, got)
		}
	}
}

func TestOneCauseIsOneEntry(t *testing.T) {
	var findings []lint.Finding
	add := func(path, consequence string) {
		findings = append(findings, lint.Finding{
			Location: edit.Location{Path: path}, Message: "agent owns " + path + ", and " + consequence,
			Advice: "move it out of " + path, Fingerprint: path,
		})
	}
	add("/home/agent", "root runs node")
	add("/home/agent/.local", "root runs node")
	add("/home/agent/.local/bin", "root runs node")
	add("/home/agent/.profile", "root reads it")
	add("/home/agent2", "root runs node")
	got := mapped(causesOf(findings, remedy), func(c cause) string { return fmt.Sprint(c.findings[0].Path, " ", c.nested) })
	if want := []string{"/home/agent 2", "/home/agent2 0", "/home/agent/.profile 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPredictedFailureIsNoSurprise(t *testing.T) {
	run := sampleCheck()
	run.Report.Targets[0].Observed = []lint.Observation{{Probe: "sudo", Expected: "yes", Seen: "yes", Fails: true}}
	for _, f := range []Format{Text, Markdown, JUnit} {
		if got := render(f, run); strings.Contains(got, "but saw") || !strings.Contains(got, "as the check predicted") {
			t.Errorf("as %s:\n%s", f, got)
		}
	}
}

func TestFixSaysWhatItWrote(t *testing.T) {
	write := func(f *Fix) {
		f.Image = empty.Image
		f.Written = true
		f.Digest = "sha256:0"
	}
	for want, c := range map[string]struct {
		remaining int
		adjust    func(*Fix)
	}{
		"Wrote agent:1-hardened\nDigest to sign: sha256:0\n":        {0, write},
		"Written anyway, because of --force: agent:1-hardened\n":    {1, write},
		"Nothing to repair. Copied unchanged to agent:1-hardened\n": {0, func(f *Fix) { write(f); f.Plans[0].Changes = nil }},
		"Dry run: nothing was written. A real run would write agent:1-hardened\n": {0, func(f *Fix) {
			f.Image = empty.Image
			f.DryRun = true
		}},
		"Dry run: nothing was written. A real run would stop here too.\n":          {1, func(f *Fix) { f.DryRun = true }},
		"Failed: start-up would break; no findings at or above medium after the r": {0, func(f *Fix) { f.Plans[0].Breaks = []string{"it needs sudo"} }},
	} {
		run := sampleFix(1, 1+c.remaining)
		c.adjust(run.Fix)
		if got := render(Text, run); !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestFixSaysEachChangeOnce(t *testing.T) {
	for want, summaries := range map[string][]string{
		"denies WebFetch, WebSearch":   {"denies WebFetch", "denies WebSearch"},
		"leaves: chown, cp, install":   {"leaves: chown, cp", "leaves: cp", "leaves: install"},
		"moves it, and then links ./a": {"moves it, and then links ./a", "moves it, and then links ./a"},
	} {
		run := sampleFix(1, 1)
		plan := &run.Fix.Plans[0]
		plan.Changes = mapped(summaries, func(s string) rewrite.Change { return rewrite.Change{Rule: "rule", Summary: s} })
		if got := render(Text, run); strings.Count(got, "PLANNED") != 1 || !strings.Contains(got, want+"\n") {
			t.Errorf("want one change, %q, in:\n%s", want, got)
		}
	}
}

func TestAPassDoesNotHideAnOpenPath(t *testing.T) {
	run := sampleCheck()
	run.Report.Targets[0].Findings = run.Report.Targets[0].Findings[2:]
	want := "Passed: no findings at or above medium; 2 low, 1 ignored. Even so, the agent can become root.\n"
	if got := render(Text, run); !strings.HasSuffix(got, want) {
		t.Errorf("got:\n%s", got)
	}
}

func TestHistoryReadsAsTheDockerfileDid(t *testing.T) {
	for createdBy, want := range map[string]string{
		"/bin/sh -c #(nop) COPY file:1 in /a":                             "COPY file:1 in /a",
		"/bin/sh -c touch /a":                                             "RUN touch /a",
		"RUN |2 A=1 B=2 /bin/bash -o pipefail -c touch /a # buildkit":     "RUN touch /a",
		"RUN /bin/sh -c apt-get update \t && apt-get upgrade && touch /a": "RUN … touch /a",
		"RUN /bin/sh -c apt-get update && apt-get upgrade && true":        "RUN apt-get update && apt-get…",
	} {
		if got := instruction(createdBy, "/a", 30); got != want {
			t.Errorf("%q reads %q, want %q", createdBy, got, want)
		}
	}
}
