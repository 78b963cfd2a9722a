package report

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		must.Do(os.WriteFile(path, []byte(got), 0o666))
	}
	if diff := cmp.Diff(string(must.Get(os.ReadFile(path))), got); diff != "" {
		t.Errorf("%s is out of date; run go test ./internal/cli/report -update\n%s", path, diff)
	}
}

func render(f Format, run Run) string {
	var out strings.Builder
	must.Do(Write(&out, f, run, false))
	return out.String()
}

func onTerminal(run Run, width int, colour bool) string {
	var out bytes.Buffer
	writeText(&page{out: &out, width: width, colour: colour}, run.prepared())
	return out.String()
}

// openImage has findings of several severities, a deleted secret and a gap.
const openImage = `
-- layer --
RUN ./setup
-- /etc/sudoers.d/agent 0440 --
agent ALL=(ALL) NOPASSWD:ALL
-- append /etc/group --
docker:x:999:agent
-- copy /usr/local/bin/claude /usr/bin/true --
-- /srv/.env --
GH_TOKEN=<<github>>
-- /srv/old.env --
GH_TOKEN=<<github:2>>
-- /srv/data.bz2 --
BZh91AY&SY and so on
-- layer --
RUN rm /srv/old.env
-- remove /srv/old.env --
`

var ignoreDockerGroup = lint.Options{Ignore: func(f lint.Finding) *lint.Ignored {
	if f.Rule != "docker-group" {
		return nil
	}
	return &lint.Ignored{Reason: "no daemon is within reach"}
}}

func checkRun(t *testing.T, image string) Run {
	target := lint.Target{Name: "agent:1", Image: imagetest.Image(t, image)}
	return Run{Report: must.Get(lint.Check(t.Context(), target, rules.All(), ignoreDockerGroup)), Rules: rules.All(), Version: "1.2.3"}
}

func fixRun(t *testing.T, image string) Run {
	target := lint.Target{Name: "agent:1", Image: imagetest.Image(t, image)}
	result := must.Get(rewrite.Harden(t.Context(), target, rules.All(), rewrite.Options{Options: ignoreDockerGroup}))
	t.Cleanup(func() { must.Do(result.Close()) })
	return Run{Report: result.After, Rules: rules.All(), Fix: &Fix{Result: result, DryRun: true}}
}

// realRuns has a run of each kind, from the real rules.
func realRuns(t *testing.T) map[string]Run {
	failure := []Failure{{"gone:1", "no such image", "pull it"}}
	partly := checkRun(t, openImage)
	partly.Failures = failure
	return map[string]Run{
		"clean":       checkRun(t, ""),
		"open":        checkRun(t, openImage),
		"partly done": partly,
		"not done":    {Report: &lint.Report{FailOn: lint.Medium}, Failures: failure},
		"fixed":       fixRun(t, openImage),
		"not fixed":   fixRun(t, "-- config --\n{\"User\": \"\"}"),
	}
}

// filledRuns returns a check and a fix in which every text that could come from outside is text.
// Since they are filled by reflection, a new field is tested without being named here.
func filledRuns(text string) []Run {
	var check Run
	var fix Fix
	fill(reflect.ValueOf(&check).Elem(), text)
	fill(reflect.ValueOf(&fix).Elem(), text)
	check.Rules = nil
	check.Fix = nil
	check.FixCommands = map[string][]string{text: {"imgharden", "fix", text}}

	target := &check.Report.Targets[0]
	ignored := target.Findings[0]
	failing := ignored
	failing.Ignored = nil
	failing.Local = false
	low := failing
	low.Severity = lint.Low
	target.Findings = append(target.Findings, failing, low, low)

	fixed := check
	fixed.Fix = &fix
	stopped := fixed
	stopped.Verbose = false
	stopped.Fix = &Fix{Result: fix.Result}
	short := check
	short.Verbose = false
	return []Run{check, fixed, stopped, short}
}

func fill(v reflect.Value, text string) {
	switch v.Interface().(type) {
	case lint.Severity:
		v.SetInt(int64(lint.High))
		return
	case lint.Answer, lint.ToolState:
		v.SetString("unknown")
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Int:
		v.SetInt(1)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, text)
			}
		}
	default: // maps, functions and images are not shown
	}
}

// require is an error unless ok.
func require(ok bool, complaint string) error {
	if ok {
		return nil
	}
	return errors.New(complaint)
}
