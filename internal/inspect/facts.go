package inspect

// Facts are the analysis behind a check, for a command that goes on to use it.
type Facts struct {
	// Subjects has one entry for each account that was judged.
	Subjects []*Subject
}

// Of returns the subject for an account, or nil.
func (f *Facts) Of(uid int) *Subject {
	for _, s := range f.Subjects {
		if s.Agent.UID == uid {
			return s
		}
	}
	return nil
}

// A FactsHandle lets a public type carry [Facts] without showing them: embed it under an unexported alias.
type FactsHandle struct{ held *Facts }

func (h *FactsHandle) slot() *FactsHandle { return h }

type factsHolder interface{ slot() *FactsHandle }

// AskForFacts returns the facts that the check of a *lint.Target will fill in.
func AskForFacts(holder factsHolder) *Facts {
	facts := &Facts{}
	holder.slot().held = facts
	return facts
}

// HandOver gives an analysis to whoever asked for it. Only the first counts, which is that of the
// target as it is now.
func HandOver(holder factsHolder, subjects []*Subject) {
	if facts := holder.slot().held; facts != nil && facts.Subjects == nil {
		facts.Subjects = subjects
	}
}
