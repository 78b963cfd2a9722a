package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var setuid = &lint.Rule{
	ID:      "setuid",
	Summary: "A setuid or setgid program is not a stock one",
	Doc: "A program that its distribution ships with the bit, and whose checksum matches its package, is not reported. " +
		"Any other is named by its checksum, so a renamed copy counts. It is `critical` if it runs or writes whatever " +
		"it is told, and `low` if it is harmless. A stranger is `medium`, and makes the verdict unknown.",
	Repair:   "Clears the bit. bwrap, fixuid and Chromium's sandbox keep theirs.",
	Bad:      "RUN chmod u+s /usr/bin/find",
	Good:     "RUN chmod u-s /usr/bin/find",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.Setuid),
}
