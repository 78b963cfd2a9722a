package sudoers

import (
	"regexp"

	"mvdan.cc/sh/v3/pattern"
)

// A globCache holds compiled patterns. The value is nil for one that Go cannot compile.
type globCache map[globKey]*regexp.Regexp

type globKey struct {
	text string
	mode pattern.Mode
}

// compile takes a regular expression or a glob.
func (c globCache) compile(text string, mode pattern.Mode) *regexp.Regexp {
	const maxPattern, maxCached = 1024, 512
	re, ok := c[globKey{text, mode}]
	if ok || len(text) > maxPattern {
		return re
	}
	var err error
	expression := text
	if !isRegex(text) {
		expression, err = pattern.Regexp(text, mode|pattern.EntireString|pattern.NoGlobStar)
	}
	if err == nil {
		re, _ = regexp.Compile(expression)
	}
	if len(c) == maxCached {
		clear(c)
	}
	c[globKey{text, mode}] = re
	return re
}
