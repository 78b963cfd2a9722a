package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/docker/go-units"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/lint"
)

const maxBaselineSize = 64 * units.MiB

// A baseline is what an earlier report found.
type baseline struct {
	path string
	// worst holds the severity of each finding.
	worst map[entry]lint.Severity
	// unfinished is set if the report lacks a target that could not be checked.
	unfinished bool
}

// An entry with the zero scope holds for every image.
type entry struct {
	scope
	fingerprint string
}

// A storedReport is the little of a JSON report that a baseline needs, so that the rest is free to grow.
type storedReport struct {
	Schema  int
	Errors  []struct{}
	Targets []struct {
		Target   string
		Findings []struct {
			Fingerprint, Path string
			Local             bool
			Severity          lint.Severity
		}
	}
}

func loadBaseline(path string) (baseline, error) {
	text, err := readText(path, maxBaselineSize)
	if err != nil {
		return baseline{}, baselineError(fmt.Errorf("cannot read the baseline: %w", err))
	}
	return parseBaseline(path, text)
}

func parseBaseline(path string, text []byte) (baseline, error) {
	b := baseline{path: path, worst: map[entry]lint.Severity{}}
	var report storedReport
	err := json.Unmarshal(text, &report) // whose message may quote the file, and so is not passed on
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return b, baselineError(fmt.Errorf("the baseline %s is not JSON, or is cut short, at byte %d", path, syntax.Offset))
	}
	if report.Schema > lint.Schema {
		return b, fault.WithHint(fmt.Errorf("the baseline %s is of schema %d, and this release reads up to %d", path, report.Schema, lint.Schema),
			"upgrade imgharden, or write the baseline again")
	}
	noReport := baselineError(fmt.Errorf("the baseline %s is not a JSON report of imgharden", path))
	if err != nil || report.Schema < 1 || report.Targets == nil {
		return b, noReport
	}
	// The report of one image also serves those that are built on it, whatever they are called.
	ofOneImage := true
	for _, target := range report.Targets {
		ofOneImage = ofOneImage && target.Target == report.Targets[0].Target && !launchFile.MatchString(target.Target)
	}
	for _, target := range report.Targets {
		for _, f := range target.Findings {
			if f.Fingerprint == "" || f.Severity == 0 {
				return b, noReport
			}
			e := entry{fingerprint: f.Fingerprint}
			if f.Local {
				e.scope = fileScope(f.Path)
			} else if !ofOneImage {
				e.scope = imageScope(target.Target)
			}
			b.worst[e] = max(b.worst[e], f.Severity)
		}
	}
	b.unfinished = len(report.Errors) > 0
	return b, nil
}

func baselineError(err error) error {
	return fault.WithHint(err, "write one, with no baseline set: imgharden check IMAGE --report json=baseline.json")
}

// accepts counts a finding that has become worse as a new one.
func (b baseline) accepts(f lint.Finding) bool {
	if len(b.worst) == 0 {
		return false
	}
	scopes := scopesOf(f)
	if !f.Local {
		scopes = append(scopes, scope{})
	}
	return slices.ContainsFunc(scopes, func(s scope) bool {
		known, ok := b.worst[entry{s, f.Fingerprint}]
		return ok && known >= f.Severity
	})
}
