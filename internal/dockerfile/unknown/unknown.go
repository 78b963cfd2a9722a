// Package unknown gives a name to text that only the real build would have.
//
// A placeholder is a valid name for an account and for a file. So it flows through commands and
// rules like any other word, and a grant to $NAME still meets USER $NAME.
package unknown

import (
	"regexp"
	"strings"
)

const (
	prefix = "unknown--"
	// suffix keeps the secret scanner from taking one for a password.
	suffix = "--placeholder"
)

// Output stands for what a program would print.
const Output = prefix + suffix

var placeholder = regexp.MustCompile(prefix + `(\w*)` + suffix)

// Variable returns the placeholder for the value of a variable.
func Variable(name string) string { return prefix + name + suffix }

// In reports whether any part of text is not known.
func In(text string) bool { return strings.Contains(text, prefix) }

// Is reports whether nothing of text is known.
func Is(text string) bool { return In(text) && placeholder.FindString(text) == text }

// Show spells the placeholders in text for people.
func Show(text string) string {
	return placeholder.ReplaceAllString(strings.ReplaceAll(text, Output, "$(...)"), "$${$1}")
}
