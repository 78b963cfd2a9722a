package sudoers

import (
	"fmt"
	"strings"
)

// separators would end a command in a rule.
var separators = strings.NewReplacer(",", `\,`, ":", `\:`, "=", `\=`)

// Line spells the rule that lets an account run one program as another, without a password.
// The command's words must hold no blank, quote or wildcard.
func Line(user, runAs string, c Command) string {
	return fmt.Sprintf("%s ALL=(%s) NOPASSWD: %s", user, runAs, separators.Replace(c.String()))
}
