package agent

import (
	"slices"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/document"
)

// lenientJSON reads what any agent would, for one whose parser is not confirmed.
var lenientJSON = document.Syntax{Comments: true, TrailingCommas: true, BOM: true, Blank: true}

// openUnconfirmed serves an agent whose behaviour no test has confirmed: its files are protected
// and must parse, and its tools are unknown.
func (l *loader) openUnconfirmed(syntax document.Syntax, names ...string) []*file {
	var files []*file
	for _, name := range names {
		f := l.open(name, format{Syntax: syntax, unreadable: skips, invalid: skips})
		l.protectHooks(f.Get("hooks"))
		files = append(files, f)
	}
	for _, word := range Words() {
		l.Tools[word] = Status{State: Unknown, Unenforceable: true, Cause: "how it enforces a policy is not confirmed"}
	}
	return files
}

// loadUnconfirmed only protects the files.
func loadUnconfirmed(names ...string) func(*loader) {
	return func(l *loader) { l.openUnconfirmed(lenientJSON, names...) }
}

// An advisory denial is one that the agent obeys until the account says otherwise.
type advisory struct{ tool, place string }

// judgeAdvisory judges an agent whose account can always lift the policy, in the given way.
func (l *loader) judgeAdvisory(denials []advisory, way string) {
	l.judgeTools(func(tool string) Status {
		i := slices.IndexFunc(denials, func(d advisory) bool { return d.tool == tool })
		if i < 0 {
			return Status{State: On, Unenforceable: true, Cause: "the policy does not deny it, and would not hold: " + way}
		}
		return Status{State: Displaceable, Unenforceable: true, Cause: "denied at " + denials[i].place + ", but " + way}
	})
	l.Tools[deny.Override] = Status{State: On, Unenforceable: true, Cause: way}
	for _, d := range denials {
		if !slices.ContainsFunc(l.routes, func(r Route) bool { return r.Tool == d.tool }) {
			l.routes = append(l.routes, Route{Sure: true, Tool: d.tool, Way: way})
		}
	}
	if len(denials) == 0 && len(l.Files) > 0 {
		l.routes = append(l.routes, Route{Way: way})
	}
}
