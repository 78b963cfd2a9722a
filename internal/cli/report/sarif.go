package report

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint"
)

// An object is a part of a SARIF log. The log is deep and written once, so its shape is spelt out
// where it is built, and a test holds it to the official schema.
type object = map[string]any

var (
	sarifLevels = map[lint.Severity]string{lint.Critical: "error", lint.High: "error", lint.Medium: "warning", lint.Low: "note"}
	// sarifScores lie in the ranges that GitHub turns back into the same four words.
	sarifScores = map[lint.Severity]string{lint.Critical: "9.5", lint.High: "8.0", lint.Medium: "5.5", lint.Low: "2.0"}
)

// maxDescription is the longest description of a rule that every version of GitHub takes.
const maxDescription = 1000

func writeSARIF(out *bytes.Buffer, run Run) error {
	rules := run.describedRules()
	results := []object{}
	occurrences := map[string]int{}
	scopes := imageScopes(run.Report.Targets)
	for i, t := range run.Report.Targets {
		for _, f := range t.Findings {
			scope := scopes[i]
			if f.Local {
				scope = ""
			}
			occurrences[scope+f.Fingerprint]++
			index := slices.IndexFunc(rules, func(r *lint.Rule) bool { return r.ID == f.Rule })
			results = append(results, sarifResult(t, f, scope, index, occurrences[scope+f.Fingerprint]))
		}
	}
	findings := run.findings()
	driver := object{"name": "imgharden", "rules": mapped(rules, func(r *lint.Rule) object { return sarifRule(r, findings) })}
	if run.Version != "" {
		driver["version"] = run.Version
	}
	return encodeJSON(out, object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs": []object{{
			"tool":        object{"driver": driver},
			"results":     results,
			"columnKind":  "utf16CodeUnits",
			"invocations": []object{{"executionSuccessful": len(run.Failures) == 0, "toolExecutionNotifications": run.notifications()}},
			"properties": object{"passed": run.passed(), "targets": mapped(run.Report.Targets, func(t lint.Result) object {
				return object{"target": t.Target, "platform": t.Platform, "digest": t.Digest, "verdict": t.Verdict}
			})},
		}},
	})
}

// describedRules adds a stand-in for each rule that has a finding but no description.
func (run Run) describedRules() []*lint.Rule {
	rules := slices.Clone(run.Rules)
	for _, f := range run.findings() {
		if !slices.ContainsFunc(rules, func(r *lint.Rule) bool { return r.ID == f.Rule }) {
			rules = append(rules, &lint.Rule{ID: f.Rule, Summary: f.Rule, Severity: f.Severity})
		}
	}
	return rules
}

func sarifRule(r *lint.Rule, findings []lint.Finding) object {
	// GitHub grades an alert by its rule alone. At the rule's worst, a stock image's advice would read as high.
	grade := cmp.Or(r.Severity, lint.Critical)
	if own := filtered(findings, func(f lint.Finding) bool { return f.Rule == r.ID }); len(own) > 0 {
		grade = lint.Low
		for _, f := range filtered(own, func(f lint.Finding) bool { return f.Ignored == nil }) {
			grade = max(grade, f.Severity)
		}
	}
	description := cmp.Or(r.Doc, r.Summary)
	return object{
		"id":                   r.ID,
		"shortDescription":     object{"text": r.Summary},
		"fullDescription":      object{"text": shorten(description, maxDescription)},
		"help":                 object{"text": join("\n\n", description, r.Repair), "markdown": ruleHelp(r)},
		"defaultConfiguration": object{"level": sarifLevels[grade]},
		"properties":           object{"tags": []string{"security"}, "security-severity": sarifScores[grade]},
	}
}

func sarifResult(t lint.Result, f lint.Finding, scope string, ruleIndex, occurrence int) object {
	line := max(f.Line, 1)
	alert := f.Fingerprint
	if scope != "" {
		alert = fmt.Sprintf("%.16x", sha256.Sum256([]byte(scope+f.Fingerprint)))
	}
	result := object{
		"ruleId":    f.Rule,
		"ruleIndex": ruleIndex,
		"level":     sarifLevels[f.Severity],
		"message":   sarifMessage(slices.Concat([]string{f.Message}, details(f), []string{"in " + join(": ", title(t), f.Place())})...),
		"locations": []object{{"physicalLocation": object{
			"artifactLocation": object{"uri": sarifURI(f, scope)},
			"region":           object{"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 1},
		}}},
		// GitHub reads only primaryLocationLineHash, and merges the results that share one.
		"partialFingerprints": object{"imgharden/v1": f.Fingerprint, "primaryLocationLineHash": fmt.Sprintf("%s:%d", alert, occurrence)},
		"properties":          object{"severity": f.Severity, "security-severity": sarifScores[f.Severity], "target": t.Target, "platform": t.Platform},
		// Either every result has this list or none has (SARIF 3.27.23).
		"suppressions": []object{},
	}
	if fixes := sarifFixes(f); fixes != nil {
		result["fixes"] = fixes
	}
	if f.Ignored != nil {
		result["suppressions"] = []object{{"kind": "external", "status": "accepted", "justification": Safe(f.Ignored.Reason)}}
	}
	return result
}

// Even in plain text, SARIF reads {0} as a placeholder and [text](target) as a link.
var sarifMarkup = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

func sarifMessage(lines ...string) object {
	return object{"text": sarifMarkup.Replace(safeLines(lines...))}
}

var (
	tagOrDigest = regexp.MustCompile(`(:[\w][\w.-]*)?(@\w+:\w+)?$`)
	transport   = regexp.MustCompile(`^(docker://|docker-daemon:|docker-archive:|oci:|oci-archive:)`)
	notInScope  = regexp.MustCompile(`[^\w-]+`)
)

// imageScopes returns for each target a word that tells its image from the others of the run, or
// "" if it is the only one. The word holds the tag and the platform only where nothing else differs.
func imageScopes(targets []lint.Result) []string {
	repository := func(t lint.Result) string {
		return tagOrDigest.ReplaceAllString(transport.ReplaceAllString(t.Target, ""), "")
	}
	images := filtered(targets, func(t lint.Result) bool { return t.Agent != nil })
	ofRepository := map[string]int{}
	ofTarget := map[string]int{}
	for _, t := range images {
		ofRepository[repository(t)]++
		ofTarget[t.Target]++
	}
	return mapped(targets, func(t lint.Result) string {
		name := title(t)
		switch {
		case len(images) < 2:
			return ""
		case ofRepository[repository(t)] < 2:
			name = repository(t)
		case ofRepository[repository(t)] == ofTarget[t.Target]:
			name = repository(t) + " " + t.Platform
		}
		return cmp.Or(strings.Trim(notInScope.ReplaceAllString(name, "-"), "-"), "-")
	})
}

// sarifURI is always relative, as code scanning needs. A path in an image lies below "image", so
// that it is not taken for a file of the repository, and holds no tag, so that a rebuild keeps its alerts.
func sarifURI(f lint.Finding, scope string) string {
	name := path.Join("image", scope, path.Clean("/"+f.Path))
	if f.Local {
		name = cmp.Or(fromWorkingDir(f.Path), "command")
	}
	segments := mapped(strings.Split(name, "/"), url.PathEscape)
	return strings.ReplaceAll(strings.Join(segments, "/"), ":", "%3A")
}

// fromWorkingDir names one of the user's files. Of one outside the directory, only the end is left.
func fromWorkingDir(name string) string {
	if dir, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(dir, name); err == nil {
			name = relative
		}
	}
	return path.Clean("/" + filepath.ToSlash(name))[1:]
}

func (run Run) notifications() []object {
	list := []object{}
	add := func(level, subject string, texts ...string) {
		for _, text := range distinct(texts) {
			list = append(list, object{"level": level, "message": sarifMessage(join(": ", subject, text))})
		}
	}
	for _, f := range run.Failures {
		add("error", f.Target, join("; ", "could not be finished", f.Error, f.Hint))
	}
	for i, t := range run.Report.Targets {
		add("warning", title(t)+": start-up would break", run.plan(i).Breaks...)
		add("note", title(t), append([]string{gaps(t)}, t.Notes...)...)
	}
	add("warning", "", run.warnings()...)
	add("note", "", run.allNotes()...)
	if run.Fix != nil {
		add("note", "", mapped(run.fixSteps(), step.String)...)
	}
	return list
}
