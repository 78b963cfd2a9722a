package config

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/docker/go-units"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/lint"
)

const maxBaselineSize = 64 * units.MiB

// A baseline is what an earlier report found.
type baseline struct {
	path string
	// worst holds the severity of each fingerprint.
	worst map[string]lint.Severity
	// unfinished is set if the report lacks a target that could not be checked.
	unfinished bool
}

// A storedReport is the little of a JSON report that a baseline needs, so that the rest is free to grow.
type storedReport struct {
	Schema  int
	Errors  []struct{}
	Targets []struct {
		Findings []struct {
			Fingerprint string
			Severity    lint.Severity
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
	b := baseline{path: path, worst: map[string]lint.Severity{}}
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
	for _, target := range report.Targets {
		for _, f := range target.Findings {
			if f.Fingerprint == "" || f.Severity == 0 {
				return b, noReport
			}
			b.worst[f.Fingerprint] = max(b.worst[f.Fingerprint], f.Severity)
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
	known, ok := b.worst[f.Fingerprint]
	return ok && known >= f.Severity
}
