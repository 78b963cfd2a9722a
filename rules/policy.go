package rules

import "github.com/imgharden/imgharden/lint"

var policyRules = []*lint.Rule{policyWritable, policyIneffective, policyAllows, policyMissing, agentProgramWritable}
