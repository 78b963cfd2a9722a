package rules

import "github.com/imgharden/imgharden/lint"

var launchRules = []*lint.Rule{}
