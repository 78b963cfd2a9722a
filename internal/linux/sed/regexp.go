package sed

import (
	"regexp"
	"strings"
)

// Compile reads a POSIX regular expression, basic or extended, with GNU's additions.
func Compile(pattern string, extended, ignoreCase bool) (*regexp.Regexp, error) {
	const extendedOnly = "(){}+?|"
	var out strings.Builder
	if ignoreCase {
		out.WriteString("(?i)")
	}
	atStart := true
	for pattern != "" {
		token := nextToken(pattern)
		pattern = pattern[len(token):]
		switch {
		case token[0] == '[':
			token = strings.ReplaceAll(token, `\`, `\\`)
			token = strings.NewReplacer(`\\t`, `\t`, `\\n`, `\n`).Replace(token)
		case token == `\<`, token == `\>`:
			token = `\b`
		case extended:
		case len(token) == 2 && strings.Contains(extendedOnly, token[1:]):
			token = token[1:]
		case strings.Contains(extendedOnly, token), token == "*" && atStart, token == "^" && !atStart,
			token == "$" && pattern != "" && !strings.HasPrefix(pattern, `\)`) && !strings.HasPrefix(pattern, `\|`):
			token = `\` + token
		}
		out.WriteString(token)
		atStart = token == "(" || token == "|" || token == "^"
	}
	re, err := regexp.Compile(out.String())
	if err == nil {
		re.Longest()
	}
	return re, err
}

var bracket = regexp.MustCompile(`^\[\^?\]?(?:\[:\w+:\]|[^\]])*\]`)

// nextToken returns the escape, bracket expression or byte that a pattern starts with.
func nextToken(pattern string) string {
	if pattern[0] == '\\' && len(pattern) > 1 {
		return pattern[:2]
	}
	if pattern[0] == '[' {
		if set := bracket.FindString(pattern); set != "" {
			return set
		}
	}
	return pattern[:1]
}

var special = regexp.MustCompile(`[\\/.*+?^$|(){}\[\]]`)

// Quote returns the extended expression that matches text, for use between slashes.
func Quote(text string) string {
	return strings.ReplaceAll(special.ReplaceAllString(text, `\$0`), "\t", `\t`)
}

// QuoteReplacement returns the replacement that gives text, for use between slashes.
func QuoteReplacement(text string) string {
	return strings.NewReplacer(`\`, `\\`, `/`, `\/`, `&`, `\&`, "\t", `\t`, "\n", `\n`).Replace(text)
}
