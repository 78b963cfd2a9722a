package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch/kube"
	"github.com/imgharden/imgharden/internal/testing/agreement"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint"
)

// TestLaunchFixtures runs the launch rules on testdata/launch. A fixture's files are the user's,
// and its comment holds cases, with a blank line between them:
//
//	# a comment
//	launch WORDS...                     a command, or the path of a compose file or devcontainer.json
//	manifests FILE...                   Kubernetes manifests, whose first container is checked
//	agents NAME...                      the services that are agents; the first is checked
//	image FILE                          the image, in the form of package imagetest with "== directive =="
//	deny WORDS, protect PATH            options
//	want SEVERITY RULE [PATH:LINE]      one line per finding; any other finding fails the test
//	root, policy or host ANSWER         the verdicts
//	says TEXT                           some message, reason, note or tool holds TEXT
func TestLaunchFixtures(t *testing.T) {
	names, _ := filepath.Glob("../testdata/launch/*.txtar")
	for _, rule := range launchRules {
		if !slices.Contains(names, filepath.Join("../testdata/launch", rule.ID+".txtar")) {
			t.Errorf("%s has no fixture", rule.ID)
		}
	}
	for _, name := range names {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(name), func(t *testing.T) {
			dir := t.TempDir()
			t.Chdir(dir)
			t.Setenv("HOME", filepath.Join(dir, "home"))
			if err := txtar.Write(archive, "."); err != nil {
				t.Fatal(err)
			}
			for text := range strings.SplitSeq(strings.TrimSpace(string(archive.Comment)), "\n\n") {
				parseLaunchCase(t, text).run(t)
			}
		})
	}
}

type launchCase struct {
	text  string
	lines map[string][]string
}

func parseLaunchCase(t *testing.T, text string) launchCase {
	c := launchCase{text, map[string][]string{}}
	for line := range strings.Lines(text) {
		word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !slices.Contains(strings.Fields("# launch manifests agents image deny protect want root policy host says"), word) {
			t.Fatalf("unknown line %q", line)
		}
		c.lines[word] = append(c.lines[word], rest)
	}
	return c
}

func (c launchCase) words(name string) []string {
	return strings.Fields(strings.Join(c.lines[name], " "))
}

func (c launchCase) launch(t *testing.T) (*lint.Launch, error) {
	words := c.words("launch")
	switch {
	case len(c.lines["manifests"]) > 0:
		return readManifests(c.words("manifests"))
	case len(words) == 0:
		return nil, nil
	case strings.HasSuffix(words[0], ".json"):
		return lint.ReadDevContainer(t.Context(), words[0], lint.Options{})
	case len(words) == 1:
		words = []string{"docker", "compose", "-f", words[0]}
	}
	launches, err := lint.ParseRunCommand(t.Context(), words, lint.Options{})
	if err != nil {
		return nil, err
	}
	checked := launches[0]
	if agents := c.words("agents"); len(agents) > 0 {
		for _, l := range launches {
			inspect.LaunchOf(l).Agent = slices.Contains(agents, l.Name())
			if l.Name() == agents[0] {
				checked = l
			}
		}
	}
	return checked, nil
}

func readManifests(names []string) (*lint.Launch, error) {
	var files []kube.File
	for _, name := range names {
		content, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, kube.File{Name: name, Content: content})
	}
	containers, err := kube.Read(files...)
	if err != nil {
		return nil, err
	}
	l := &lint.Launch{}
	inspect.SetLaunch(l, containers[0])
	return l, nil
}

func (c launchCase) check(t *testing.T) (*lint.Report, error) {
	l, err := c.launch(t)
	if err != nil {
		return nil, err
	}
	target := lint.Target{Launch: l}
	var image strings.Builder
	for _, name := range c.words("image") {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		image.WriteString(string(text))
		target.Image = imagetest.Image(t, strings.NewReplacer("== ", "-- ", " ==\n", " --\n").Replace(image.String()))
	}
	options := lint.Options{Deny: c.lines["deny"], Protect: c.lines["protect"]}
	whole, err := lint.Check(t.Context(), target, All(), options)
	if err != nil {
		return nil, err
	}
	for _, fault := range agreement.Faults(whole.Targets[0]) {
		t.Errorf("%s\n\n%s", c.text, fault)
	}
	rules := launchRules
	if !strings.Contains(t.Name(), "/host-") { // Its advice goes with nearly every workspace.
		rules = slices.DeleteFunc(slices.Clone(rules), func(r *lint.Rule) bool { return r == hostRunsWritable })
	}
	return lint.Check(t.Context(), target, rules, options)
}

func (c launchCase) run(t *testing.T) {
	report, err := c.check(t)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, c.text)
	}
	result := report.Targets[0]
	lines := []string{fmt.Sprintln(result.Agent, result.Verdict, result.Notes, result.CodingAgents)}
	var got []string
	for _, f := range result.Findings {
		line := fmt.Sprint(f.Severity, " ", f.Rule)
		if f.Local {
			line += fmt.Sprintf(" %s:%d", f.Path, f.Line)
		}
		got = append(got, line)
		lines = append(lines, fmt.Sprintln(line, f.Message))
	}
	said := strings.Join(lines, "")
	if diff := cmp.Diff(slices.Sorted(slices.Values(c.lines["want"])), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("%s\n\nfindings (-want +got):\n%s%s", c.text, diff, said)
	}
	v := result.Verdict
	for word, answer := range map[string]lint.Answer{"root": v.CanBecomeRoot, "policy": v.CanChangePolicy, "host": v.CanReachHost} {
		if want := c.lines[word]; want != nil && want[0] != string(answer) {
			t.Errorf("%s\n\n%s is %s:\n%s", c.text, word, answer, said)
		}
	}
	for _, text := range c.lines["says"] {
		if !strings.Contains(said, text) {
			t.Errorf("%s\n\nthe report says only:\n%s", c.text, said)
		}
	}
}

var launchRules = []*lint.Rule{
	privileged, dangerousCapability, unconfined, hostNamespace, engineSocket, policyMount,
	clusterAccess, hostMount, hostRunsWritable, egressOpen, agentsConnected, launchUnknown,
}
