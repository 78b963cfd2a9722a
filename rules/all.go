// Package rules holds the built-in rules, one to a file.
package rules

import (
	"slices"

	"github.com/imgharden/imgharden/lint"
)

// All returns every built-in rule. The caller may change the list, and the rules in it.
func All() []*lint.Rule {
	all := slices.Concat(privilegeRules, []*lint.Rule{secretRule}, policyRules, launchRules)
	for i, rule := range all {
		all[i] = new(*rule)
	}
	return all
}
