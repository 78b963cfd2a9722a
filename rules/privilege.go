package rules

import (
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/lint"
)

var severities = map[privilege.Risk]lint.Severity{
	privilege.Closed: lint.Low, privilege.Possible: lint.Medium, privilege.Standing: lint.High, privilege.Shown: lint.Critical,
}

// reportWeaknesses returns the Run of a rule that reports one kind of what the search for root finds.
// How far a weakness leads, and so its severity, can only be told from the whole search.
func reportWeaknesses(kind privilege.Kind) func(*lint.Pass) error {
	return func(p *lint.Pass) error {
		s := inspect.Of(p)
		for _, w := range s.Privilege.Weaknesses(kind) {
			if w.Revoke != nil && s.Deny.Has(deny.Sudo) {
				w.Risk, w.Repair, w.Advice = max(w.Risk, privilege.Standing), w.Revoke, ""
			}
			f := lint.Finding{Severity: severities[w.Risk], Location: w.At, Message: w.Message, Evidence: w.Evidence, Key: w.Key, Advice: w.Advice}
			if w.Repair != nil && len(w.Repair.Edits) > 0 {
				f.Fix = &lint.Fix{Summary: w.Repair.Summary, Effect: w.Repair.Effect, Edits: w.Repair.Edits}
			}
			p.Report(f)
		}
		return nil
	}
}
