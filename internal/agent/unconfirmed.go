package agent

import (
	"path"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/document"
)

// loadUnconfirmed serves an agent whose behaviour no test has confirmed: its files are protected
// and must parse, and its tools are unknown. A name that ends in a slash is a directory of drop-ins.
// The variable, if there is one, lets the account put other settings in the policy's place.
func loadUnconfirmed(syntax document.Syntax, variable string, names ...string) func(*loader) {
	return func(l *loader) {
		kind := format{Syntax: syntax, unreadable: skips, invalid: skips}
		for _, name := range names {
			files := []string{name}
			if dir, base := path.Split(name); base == "" {
				files = l.list(path.Join(l.Dir, dir), ".json")
			}
			for _, file := range files {
				l.protectHooks(l.open(file, kind).Get("hooks"))
			}
		}
		for _, word := range Words() {
			l.Tools[word] = Status{State: Unknown, Unenforceable: true, Cause: "how it enforces a policy is not confirmed"}
		}
		if variable != "" {
			l.Tools[deny.Override] = Status{State: On, Unenforceable: true, Cause: variable + " outranks its policy, and no policy can forbid that"}
		}
	}
}
