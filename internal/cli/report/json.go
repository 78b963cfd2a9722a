package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf16"

	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// A jsonReport is what docs/report.schema.json describes.
type jsonReport struct {
	Schema  int           `json:"schema"`
	Version string        `json:"version,omitempty"`
	Passed  bool          `json:"passed"`
	FailOn  lint.Severity `json:"fail_on"`
	Strict  bool          `json:"strict,omitempty"`
	Time    string        `json:"time,omitempty"`
	Terms
	Config  string        `json:"config,omitempty"`
	Targets []lint.Result `json:"targets"`
	Errors  []Failure     `json:"errors"`
	Notes   []string      `json:"notes"`
	Fix     *jsonFix      `json:"fix,omitempty"`
}

// Terms are what was in force besides the gate, without which a reader cannot weigh a pass.
type Terms struct {
	Deny     []string `json:"deny,omitempty"`
	Protect  []string `json:"protect,omitempty"`
	Ignores  []Ignore `json:"ignores,omitempty"`
	Baseline string   `json:"baseline,omitempty"`
}

// An Ignore is an entry of the config that has not expired.
type Ignore struct {
	Rule        string `json:"rule,omitempty"`
	Path        string `json:"path,omitempty"`
	Target      string `json:"target,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Reason      string `json:"reason"`
	Expires     string `json:"expires,omitempty"`
}

func (t Terms) masked() Terms {
	t.Protect = mapped(t.Protect, secret.Mask)
	t.Baseline = secret.Mask(t.Baseline)
	t.Ignores = mapped(t.Ignores, func(i Ignore) Ignore {
		i.Path = secret.Mask(i.Path)
		i.Target = secret.Mask(i.Target)
		i.Reason = secret.Mask(i.Reason)
		return i
	})
	return t
}

type jsonFix struct {
	DryRun  bool           `json:"dry_run"`
	Written bool           `json:"written"`
	Output  string         `json:"output,omitempty"`
	Digest  string         `json:"digest,omitempty"`
	Plans   []rewrite.Plan `json:"plans"`
	Before  []lint.Result  `json:"before"`
	Images  []jsonImage    `json:"images,omitempty"`
}

// A jsonImage is what became of one of several images.
type jsonImage struct {
	Target  string `json:"target"`
	Written bool   `json:"written"`
	Output  string `json:"output,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

func writeJSON(out *bytes.Buffer, run Run) error { return encodeJSON(out, jsonOf(run)) }

func jsonOf(run Run) jsonReport {
	doc := jsonReport{
		Time: run.Time, Terms: run.Terms.masked(),
		Schema: lint.Schema, Version: run.Version, Passed: run.passed(), FailOn: run.Report.FailOn, Strict: run.Report.Strict,
		Config: run.Config, Targets: mapped(run.Report.Targets, withLists), Errors: run.Failures, Notes: run.Notes,
	}
	if fix := run.Fix; fix != nil {
		before := mapped(fix.Before.Targets, withLists)
		images := mapped(run.parts, func(part Run) jsonImage {
			return jsonImage{part.Report.Targets[0].Target, part.Fix.Written, part.Fix.Output, part.Fix.Digest}
		})
		doc.Fix = &jsonFix{fix.DryRun, fix.Written, fix.Output, fix.Digest, fix.Plans, before, images}
	}
	return doc
}

func withLists(t lint.Result) lint.Result {
	t.CodingAgents = orEmpty(t.CodingAgents)
	t.Findings = orEmpty(t.Findings)
	t.Gaps = orEmpty(t.Gaps)
	t.Notes = orEmpty(t.Notes)
	return t
}

func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

// encodeJSON also escapes what [Safe] would, since JSON is printed to terminals and CI logs too.
// A parser gets the same strings either way.
func encodeJSON(out *bytes.Buffer, value any) error {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range inlineCommand.ReplaceAllString(plain.String(), `$1\u005b`) {
		if r == '\n' || visible(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	return nil
}
