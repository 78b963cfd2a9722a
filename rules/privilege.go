package rules

import "github.com/imgharden/imgharden/lint"

var privilegeRules = []*lint.Rule{}
