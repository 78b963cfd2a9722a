package report

import (
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// sarifSchema is the one from OASIS, which go-sarif holds as a raw string. That package's own
// Validate sees only what its types keep of a log, and so would miss a misspelt key.
var sarifSchema = sync.OnceValue(func() *jsonschema.Schema {
	dir := must.Get(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/owenrumney/go-sarif/v3").Output())
	source := must.Get(os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "pkg/report/v210/sarif/schema.go")))
	return compile(parseJSON(strings.Split(string(source), "`")[1]))
})

func readSARIF(log string) *sarif.Run { return must.Get(sarif.FromString(log)).Runs[0] }

func uriOf(r *sarif.Result) string { return *r.Locations[0].PhysicalLocation.ArtifactLocation.URI }

// validateSARIF holds a log to the schema, and to what GitHub's "SARIF support for code scanning" requires.
func validateSARIF(log string) error {
	if err := sarifSchema().Validate(parseJSON(log)); err != nil {
		return err
	}
	var errs []error
	run := readSARIF(log)
	for _, r := range run.Tool.Driver.Rules {
		texts := []string{*r.ShortDescription.Text, *r.FullDescription.Text, *r.Help.Text, *r.Help.Markdown}
		errs = append(errs, require(!slices.Contains(texts, "") && length(texts[1]) <= 1000, *r.ID+": a text is empty or too long"))
	}
	hashes := map[string]bool{"": true}
	for _, r := range run.Results {
		hash := r.PartialFingerprints["primaryLocationLineHash"]
		uri, err := url.Parse(uriOf(r))
		errs = append(errs,
			require(err == nil && uri.Scheme+uri.Host+uri.RawQuery+uri.Fragment == "" && filepath.IsLocal(uri.Path), uriOf(r)+" is no path in the repository"),
			require(*run.Tool.Driver.Rules[r.RuleIndex].ID == *r.RuleID, "ruleIndex names another rule"),
			require(*r.Locations[0].PhysicalLocation.Region.StartLine >= 1, "a result has no line"),
			require(r.Suppressions != nil, "a result has no list of suppressions"),
			require(!hashes[hash], "a fingerprint is missing or repeated"))
		hashes[hash] = true
	}
	return errors.Join(errs...)
}

func TestRealSARIFIsValid(t *testing.T) {
	runs := realRuns(t)
	twice := checkRun(t, openImage)
	twice.Report.Targets = slices.Repeat(twice.Report.Targets, 2)
	runs["two platforms"] = twice
	for name, run := range runs {
		if err := validateSARIF(render(SARIF, run)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if misspelt := strings.Replace(render(SARIF, twice), `"startColumn"`, `"startColum"`, 1); validateSARIF(misspelt) == nil {
		t.Error("the schema takes a misspelt key")
	}
}

func TestAlertsSurviveARebuild(t *testing.T) {
	alerts := func(run Run) []string {
		return mapped(readSARIF(render(SARIF, run)).Results, func(r *sarif.Result) string {
			return join(" ", *r.RuleID, uriOf(r), r.PartialFingerprints["primaryLocationLineHash"])
		})
	}
	rebuilt := checkRun(t, "-- /etc/motd --\nhello\n"+strings.Replace(openImage, "agent ALL", "# moved down\nagent ALL", 1))
	rebuilt.Report.Targets[0].Target = "agent:2"
	before := alerts(checkRun(t, openImage))
	if diff := cmp.Diff(before, alerts(rebuilt)); diff != "" || len(before) == 0 {
		t.Errorf("of %d alerts: %s", len(before), diff)
	}
}

func TestSARIFLocations(t *testing.T) {
	dir := must.Get(os.Getwd())
	for _, c := range []struct {
		path  string
		local bool
		want  string
	}{
		{"/etc/sudoers", false, "image/etc/sudoers"},
		{"/a b/c#d?e:f%", false, "image/a%20b/c%23d%3Fe%3Af%25"},
		{"", false, "image"},
		{"./ci/compose.yaml", true, "ci/compose.yaml"},
		{filepath.Join(dir, "ci", "Dockerfile"), true, "ci/Dockerfile"},
		{"../other/Dockerfile", true, "other/Dockerfile"},
		{"", true, "command"},
	} {
		if got := sarifURI(lint.Finding{Location: edit.Location{Path: c.path}, Local: c.local}, ""); got != c.want {
			t.Errorf("%q is at %q, want %q", c.path, got, c.want)
		}
	}
}

func TestARuleIsGradedByItsWorstFindingThatCounts(t *testing.T) {
	rule := &lint.Rule{ID: "setuid", Severity: lint.Critical}
	at := func(s lint.Severity) lint.Finding { return lint.Finding{Rule: rule.ID, Severity: s} }
	ignored := at(lint.Critical)
	ignored.Ignored = &lint.Ignored{}
	for want, findings := range map[string][]lint.Finding{
		"9.5": nil, "2.0": {at(lint.Low)}, "8.0": {at(lint.Low), at(lint.High)}, "5.5": {ignored, at(lint.Medium)},
	} {
		if got := sarifRule(rule, findings)["properties"].(object)["security-severity"]; got != want {
			t.Errorf("%v: got %v, want %s", findings, got, want)
		}
	}
}

func TestImagesOfOneRunGetScopesThatSurviveARebuild(t *testing.T) {
	for targets, want := range map[string]string{
		"a:1 linux/amd64": "",
		"a:1 linux/amd64,docker://r.example/b:2 linux/amd64": "a,r-example-b",
		"a:1 linux/amd64,a:1 linux/arm64":                    "a-linux-amd64,a-linux-arm64",
		"a:1 linux/amd64,a:2 linux/amd64":                    "a-1-linux-amd64,a-2-linux-amd64",
	} {
		results := mapped(strings.Split(targets, ","), func(text string) lint.Result {
			name, platform, _ := strings.Cut(text, " ")
			return lint.Result{Target: name, Platform: platform, Agent: &lint.Account{}}
		})
		if got := strings.Join(imageScopes(results), ","); got != want {
			t.Errorf("%s: got %s, want %s", targets, got, want)
		}
	}
}

func TestOneFindingInTwoImagesIsTwoAlertsWithOneFingerprint(t *testing.T) {
	run := sampleCheck()
	run.Report.Targets = append(run.Report.Targets, run.Report.Targets[0])
	run.Report.Targets[1].Target = "other:1"
	got := render(SARIF, run)
	for text, want := range map[string]int{`"image/agent/etc/sudoers"`: 1, `"image/other/etc/sudoers"`: 1, `"imgharden/v1": "f1"`: 2} {
		if strings.Count(got, text) != want {
			t.Errorf("want %s %d times in:\n%s", text, want, got)
		}
	}
}
