package rules

import "github.com/imgharden/imgharden/lint"

var policyRules = []*lint.Rule{}
