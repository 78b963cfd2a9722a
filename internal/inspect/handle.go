package inspect

// A Handle lets a public type carry a Subject without showing it: embed it under an unexported alias.
type Handle struct {
	held   *Subject
	report func(Fact)
}

// NewHandle returns a handle to s, through which [Report] calls report.
func NewHandle(s *Subject, report func(Fact)) Handle { return Handle{s, report} }

func (h Handle) self() Handle { return h }

// A Pass is a value that embeds a [Handle], such as a *lint.Pass.
type Pass interface{ self() Handle }

// Of returns what a pass judges.
func Of(p Pass) *Subject { return p.self().held }

// Report records a finding of the rule that is running.
func Report(p Pass, f Fact) { p.self().report(f) }

// ReportAll records what the analysis found for a rule. The verdict is made of the same facts.
func ReportAll(p Pass, rule Rule) {
	for _, f := range Of(p).Facts() {
		if f.Rule == rule {
			Report(p, f)
		}
	}
}
