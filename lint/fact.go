package lint

import "github.com/imgharden/imgharden/internal/inspect"

// ReportFacts reports what the check itself found for the built-in rule with the given ID, if that
// rule bears on the [Verdict]. The verdict is made of the same facts.
func (p *Pass) ReportFacts(id string) {
	for _, fact := range inspect.Of(p).Facts() {
		if id != "" && string(fact.Rule) == id {
			p.reportFact(fact)
		}
	}
}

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
	setting := Setting{at: *fact.Setting}
	switch fact.Remedy {
	case inspect.NoRemedy:
	case inspect.RemoveSetting:
		f.Fix = p.Removal(setting)
	case inspect.MakeReadOnly:
		f.Fix = p.MakingReadOnly(Mount{Setting: setting})
	}
	p.ReportSetting(setting, f)
}
