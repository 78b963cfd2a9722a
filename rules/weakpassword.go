package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var weakPassword = &lint.Rule{
	ID:      "weak-password",
	Summary: "A password is empty or easy to guess",
	Doc: "The guesses are the account's name, a short list of usual defaults, and whatever the image's history shows " +
		"being set. The finding is `critical` if su, sudo or doas then lead to root, and otherwise `medium`. A hash " +
		"that is too costly to try is `medium` too.",
	Repair:   "Locks the password. If start-up sets it, su, sudo and doas lose their setuid bit.",
	Bad:      "RUN echo root:root | chpasswd",
	Good:     "RUN passwd --lock root",
	Severity: lint.Critical,
	Run:      reportFacts(inspect.WeakPassword),
}
