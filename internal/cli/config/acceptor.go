package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/imgharden/imgharden/lint"
)

// An Acceptor decides which findings are accepted. It is safe for concurrent use.
type Acceptor struct {
	file *File
	dir  string
	// used says of each of the file's ignores whether it has matched.
	used []atomic.Bool
	// ambiguous holds, for each entry that was withdrawn, the targets that it matched in.
	ambiguous map[int][]string
	baseline  baseline
	now       time.Time
}

// NewAcceptor combines the file's ignores with the report at baselinePath, if that is not empty.
func NewAcceptor(f *File, baselinePath string, now time.Time) (*Acceptor, error) {
	dir, err := filepath.Abs(filepath.Dir(f.Path))
	if err != nil {
		return nil, err
	}
	a := &Acceptor{file: f, dir: dir, used: make([]atomic.Bool, len(f.Ignores)), now: now}
	if baselinePath == "" {
		return a, nil
	}
	a.baseline, err = loadBaseline(baselinePath)
	if err != nil {
		return nil, err
	}
	return a, nil
}

// Ignore returns nil unless f is accepted. The first entry that matches gives the reason.
func (a *Acceptor) Ignore(f lint.Finding) *lint.Ignored {
	var ignored *lint.Ignored
	for i, entry := range a.file.Ignores {
		if entry.expired(a.now) || a.ambiguous[i] != nil || !entry.matches(f, a.dir) {
			continue
		}
		a.used[i].Store(true)
		if ignored == nil {
			ignored = &lint.Ignored{Reason: entry.Reason}
		}
	}
	if ignored == nil && a.baseline.accepts(f) {
		return &lint.Ignored{Reason: "in the baseline " + a.baseline.path, Baseline: true}
	}
	return ignored
}

// WithdrawAmbiguous takes back each ignore by fingerprint that names no target and has matched in several,
// since it was written for one of them. Call it once all checks have ended.
func (a *Acceptor) WithdrawAmbiguous(report *lint.Report) {
	a.ambiguous = map[int][]string{}
	for i, entry := range a.file.Ignores {
		if entry.Fingerprint == "" || entry.Target != "" || entry.expired(a.now) {
			continue
		}
		var matched []*lint.Finding
		places := map[scope]string{}
		for _, result := range report.Targets {
			for n, f := range result.Findings {
				if f.Fingerprint != entry.Fingerprint {
					continue
				}
				matched = append(matched, &result.Findings[n])
				places[scopesOf(f)[0]] = untagged(cmp.Or(f.Image, f.Target))
				if f.Local {
					places[scopesOf(f)[0]] = f.Path
				}
			}
		}
		if len(places) < 2 {
			continue
		}
		a.ambiguous[i] = slices.Sorted(maps.Values(places))
		for _, f := range matched {
			f.Ignored = a.Ignore(*f)
		}
	}
}

// InForce returns the file's ignores that have not expired.
func (a *Acceptor) InForce() []Ignore {
	return slices.DeleteFunc(slices.Clone(a.file.Ignores), func(i Ignore) bool { return i.expired(a.now) })
}

// Notes points out the entries that have expired. If the run finished, it adds those that matched
// nothing; otherwise their findings may lie in the part that was not checked.
func (a *Acceptor) Notes(finished bool) []string {
	var notes []string
	for i, entry := range a.file.Ignores {
		subject := fmt.Sprintf("%s:%d: the ignore of %s", a.file.Path, entry.Line, entry.subject())
		if entry.expired(a.now) {
			notes = append(notes, fmt.Sprintf("%s expired on %s, and no longer applies", subject, entry.Expires.Format(time.DateOnly)))
		} else if targets := a.ambiguous[i]; targets != nil {
			notes = append(notes, fmt.Sprintf(`%s matches in %d targets, and so holds in none; add "target:" with one of: %s`,
				subject, len(targets), strings.Join(targets, ", ")))
		} else if finished && !a.used[i].Load() {
			notes = append(notes, subject+" is unused: it matched no finding")
		}
	}
	if a.baseline.unfinished {
		notes = append(notes, fmt.Sprintf("the baseline %s comes from a run that did not finish", a.baseline.path))
	}
	return notes
}
