package report

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint"
)

// A cause is one entry of a short report: the findings of one rule and severity that the same next step ends.
type cause struct {
	findings []lint.Finding
	// nested counts the further findings that are only about a path within one of those.
	nested int
	next   string
}

// causesOf groups findings, which start with the worst.
func causesOf(findings []lint.Finding, nextStep func(lint.Finding) string) []cause {
	var outer []lint.Finding
	nested := map[string]int{}
	for _, alike := range grouped(findings, consequenceOf) {
		var kept []lint.Finding
		for _, f := range alike {
			i := slices.IndexFunc(kept, func(k lint.Finding) bool { return encloses(k, f) })
			if i < 0 {
				kept = append(kept, f)
			} else {
				nested[kept[i].Fingerprint]++
			}
		}
		outer = append(outer, kept...)
	}
	shared := func(f lint.Finding) [3]string { return [...]string{f.Severity.String(), f.Rule, nextStep(f)} }
	return mapped(grouped(outer, shared), func(group []lint.Finding) cause {
		c := cause{findings: group, next: nextStep(group[0])}
		for _, f := range group {
			c.nested += nested[f.Fingerprint]
		}
		return c
	})
}

// consequenceOf is the same for the findings about each directory on the way to one file, whose
// messages read "agent owns DIR, and CONSEQUENCE".
func consequenceOf(f lint.Finding) [3]string {
	_, consequence, ok := strings.Cut(f.Message, ", and ")
	if !ok {
		consequence = f.Fingerprint
	}
	return [...]string{f.Severity.String(), f.Rule, consequence}
}

func encloses(outer, inner lint.Finding) bool {
	return outer.Path != "" && outer.Path != inner.Path && outer.Line+inner.Line == 0 && rootfs.Within(inner.Path, outer.Path)
}

// remedy says what fix does about a finding, and what the user can do.
func remedy(f lint.Finding) string {
	if f.Fix == nil {
		return f.Advice
	}
	return join("; ", "fix "+f.Fix.Summary, f.Advice)
}

// nextStep words what ends a finding. After fix, only the user's own step is left.
func (run Run) nextStep(f lint.Finding) string {
	if run.Fix != nil {
		return f.Advice
	}
	return remedy(f)
}
