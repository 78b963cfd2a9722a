package lint

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/imgharden/imgharden/internal/dockerfile"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint/edit"
)

// A mender finds the edit of a Dockerfile that ends a finding, by judging each one that might.
type mender struct {
	placer
	before Result
	user   string
	judge  func(*dockerfile.File) (*dockerfile.Sketch, Result, error)
}

// mend takes a finding in the sketch, and the same one at its line. It returns the latter.
func (m mender) mend(f, placed Finding) Finding {
	repairs, withheld := m.repairsOf(f)
	if withheld != "" {
		placed.Advice = strings.TrimSuffix(withheld+"; "+placed.Advice, "; ")
	}
	i := slices.IndexFunc(repairs, func(r dockerfile.Repair) bool { return m.ends(f, r) })
	if i < 0 {
		return placed
	}
	changes := udiff.Lines(string(m.file.Content()), string(repairs[i].Content))
	placed.Fix = fileFix(secret.Mask(repairs[i].Summary), convert(changes, func(e udiff.Edit) edit.Splice {
		return edit.Splice{Path: m.file.Path, Start: e.Start, End: e.End, Text: e.New}
	}))
	return placed
}

func (m mender) repairsOf(f Finding) (repairs []dockerfile.Repair, withheld string) {
	if f.AboutUser {
		return m.file.UserRepairs(m.user)
	}
	cause, _ := m.causeOf(f)
	if f.Local || f.Secret != nil || m.before.Agent == nil || cause.Line == 0 && !m.baseOpened {
		return nil, ""
	}
	return m.file.Repairs(m.sketch, dockerfile.Fault{Line: cause.Line, Path: f.Path, Key: f.Key, Agent: m.before.Agent.Name})
}

// ends reports whether a repair ends a finding, and brings none as bad, nor one in its file. With a new USER, the other
// findings are about another account, and were there before.
func (m mender) ends(f Finding, repair dockerfile.Repair) bool {
	file, err := m.file.With(repair.Content)
	if err != nil {
		return false
	}
	_, after, err := m.judge(file)
	return err == nil && !slices.ContainsFunc(after.Findings, func(now Finding) bool {
		if f.AboutUser {
			return now.AboutUser && now.Severity > Low
		}
		isNew := !slices.ContainsFunc(m.before.Findings, func(old Finding) bool { return old.Fingerprint == now.Fingerprint })
		spoilsFile := isNew && now.Severity > Low && now.Line == 0 && strings.HasPrefix(now.Path, f.Path)
		return spoilsFile || (isNew || now.Fingerprint == f.Fingerprint) && now.Severity >= f.Severity
	})
}
