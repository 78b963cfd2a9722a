package privilege_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

// An outcome is what fix makes of an image.
type outcome string

const (
	passes   outcome = "passes as it is"
	repaired outcome = "is repaired"
	// keepsGrant is like repaired, and a grant of sudo or doas is left.
	keepsGrant outcome = "is repaired and keeps a grant"
	refused    outcome = "cannot be repaired"
	breaks     outcome = "would no longer start"
)

const yes, no, unknown = lint.Yes, lint.No, lint.Unknown

// A scenario is an image in the form of package imagetest, its verdict and its repair.
type scenario struct {
	root  lint.Answer
	fix   outcome
	image string
}

type scenarios map[string]scenario

func (all scenarios) run(t *testing.T) { all.runWith(t, lint.Options{}, "") }

// runWith checks with the options, and also gives fix a user.
func (all scenarios) runWith(t *testing.T, options lint.Options, user string) {
	for name, s := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fixOptions := rewrite.Options{Options: options}
			fixOptions.User = user
			result, err := rewrite.Harden(t.Context(), lint.Target{Image: imagetest.Image(t, s.image)}, rules.All(), fixOptions)
			if err != nil {
				t.Fatal(err)
			}
			defer result.Close()
			before, after := result.Before.Targets[0], result.After.Targets[0]
			if got := outcomeOf(result); got != s.fix || before.Verdict.CanBecomeRoot != s.root {
				t.Fatalf("root is %s and the image %s, want %s and %q\nbefore: %s\nafter: %s\nbreaks: %q",
					before.Verdict.CanBecomeRoot, got, s.root, s.fix, summary(before), summary(after), result.Plans[0].Breaks)
			}
			if result.Image != nil && after.Verdict.CanBecomeRoot == yes {
				t.Errorf("the image is written, although %s", summary(after))
			}
			checkTerritory(t, result.Plans[0])
		})
	}
}

func outcomeOf(result *rewrite.Result) outcome {
	switch {
	case !result.After.Passed():
		return refused
	case result.BreaksStartUp():
		return breaks
	case result.Before.Passed():
		return passes
	}
	for _, f := range result.After.Targets[0].Findings {
		if f.Rule == "sudo-command" || f.Rule == "doas-nopass" {
			return keepsGrant
		}
	}
	return repaired
}

func summary(r lint.Result) string {
	var text strings.Builder
	text.WriteString(r.Verdict.RootReason)
	for _, f := range r.Findings {
		fmt.Fprintf(&text, "\n  %s %s %s: %s", f.Severity, f.Rule, f.Path, f.Message)
	}
	return text.String()
}

// checkTerritory holds every repair to the promise that the agent keeps the directories that it works in.
func checkTerritory(t *testing.T, plan rewrite.Plan) {
	before, after := imagetest.TreeOf(t, plan.Source), imagetest.TreeOf(t, plan.Repaired)
	for _, name := range []string{"/home/agent", "/home/agent/.local/bin", "/tmp", workDir, toolchain, toolchain + "/bin"} {
		if was, is := before.Stat(name), after.Stat(name); was != nil && (is == nil || was.UID != is.UID || was.Mode != is.Mode) {
			t.Errorf("fix changed %s", name)
		}
	}
}

const (
	workDir   = "/workspace"
	toolchain = "/usr/local/share/npm-global"
	stockPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	agents    = " 1000:1000"
)

// entry returns one directive with its text.
func entry(directive string, lines ...string) string {
	return strings.Join(append([]string{"-- " + directive + " --"}, lines...), "\n") + "\n"
}

// binary returns a stand-in for a compiled program that no package lists.
func binary(directive string) string {
	name, _, _ := strings.Cut(directive, " ")
	return entry(directive, "\x7fELF "+name)
}

// programs returns stand-ins in /usr/bin that packages list.
func programs(names string) (image string) {
	for name := range strings.FieldsSeq(names) {
		image += packaged("/usr/bin/" + name + " 0755")
	}
	return image
}

func bash(directive string, lines ...string) string {
	return entry(directive, append([]string{"#!/bin/bash"}, lines...)...)
}

func sudoers(lines ...string) string { return entry("/etc/sudoers.d/site 0440", lines...) }

func config(key string, value any) string {
	text, err := json.Marshal(map[string]any{key: value})
	if err != nil {
		panic(err)
	}
	return entry("config", string(text))
}

func env(pairs ...string) string {
	return config("Env", append([]string{"PATH=" + stockPath}, pairs...))
}

func entrypoint(argv ...string) string { return config("Entrypoint", argv) }

func label(metadata string) string {
	return config("Labels", map[string]string{"devcontainer.metadata": metadata})
}

// account adds an account with a group of the same name and number.
func account(name string, id int, password string) string {
	return entry("append /etc/passwd", fmt.Sprintf("%s:x:%d:%d::/:/bin/sh", name, id, id)) +
		entry("append /etc/shadow", name+":"+password+":20000:0:99999:7:::") +
		entry("append /etc/group", fmt.Sprintf("%s:x:%d:", name, id))
}

func member(group string) string { return entry("append /etc/group", group+":x:900:agent") }

var (
	deploy    = account("deploy", 1001, "!")
	allowAll  = sudoers("agent ALL=(ALL) NOPASSWD: ALL")
	workspace = entry("dir "+workDir+" 0755"+agents) + config("WorkingDir", workDir)
	// rootStart is a dev container that starts as root, and runs the agent in its own account.
	rootStart = config("User", "root") + label(`[{"remoteUser":"agent"}]`)
)

// npmGlobal gives the agent a toolchain, and puts it into PATH where the format says.
func npmGlobal(format string) string {
	return entry("dir "+toolchain+" 0755"+agents) + entry("dir "+toolchain+"/bin 0755"+agents) +
		env("PATH="+fmt.Sprintf(format, toolchain+"/bin"))
}
