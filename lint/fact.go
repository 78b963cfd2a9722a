package lint

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint/edit"
)

// reportFact records what a built-in rule found.
func (p *Pass) reportFact(fact inspect.Fact) {
	f := Finding{
		Severity: Severity(fact.Severity), Location: fact.At, Local: fact.Local, AboutUser: fact.AboutUser,
		Message: fact.Message, Evidence: fact.Evidence, Key: fact.Key, FormerKey: fact.FormerKey, Advice: fact.Advice,
	}
	if repair := fact.Repair; repair != nil && len(repair.Edits) > 0 {
		f.Fix = &Fix{Summary: repair.Summary, Effect: repair.Effect, Warning: fact.Warning, Edits: repair.Edits}
	}
	if fact.Setting == nil {
		p.Report(f)
		return
	}
	if fact.Remedy != inspect.NoRemedy {
		f.Fix = p.settingFix(fact)
	}
	if parts := fact.Parts; parts != nil && len(parts.Names) > 1 {
		// The finding is accepted by its own fingerprint, which changes with the list, or if all of theirs are.
		keys := parts.Before + strings.Join(parts.Names, "\n") + parts.After
		f.Key = fmt.Sprintf("%x", sha256.Sum256([]byte(keys)))
		f.parts = &inspect.Parts{Before: p.Launch().Name() + " " + parts.Before, After: parts.After, Names: parts.Names}
	}
	p.ReportSetting(Setting{at: *fact.Setting}, f)
}

// settingFix returns the edit of a launch file. It is nil without [Options.RepairFiles], and for a
// setting that a container which is no agent shares.
func (p *Pass) settingFix(fact inspect.Fact) *Fix {
	c := inspect.Of(p).Started()
	at := *fact.Setting
	switch {
	case !p.repairFiles:
		return nil
	case fact.Remedy == inspect.RemoveSetting && c.MayRemove(at):
		return &Fix{Summary: "removes the setting", Edits: []edit.Edit{edit.RemoveSetting{Setting: at.Setting()}}}
	case fact.Remedy == inspect.MakeReadOnly && c.MayMakeReadOnly(at):
		return &Fix{Summary: "makes the mount read-only", Edits: []edit.Edit{edit.MakeReadOnly{Setting: at.Setting()}}}
	}
	return nil
}
