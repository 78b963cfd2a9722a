package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe makes text harmless for a terminal or a CI log. The result is one line in which control
// characters, invisible characters and invalid UTF-8 are spelt out as Go would spell them.
func Safe(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case visible(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		text = text[size:]
	}
	// The runners of GitHub and Azure obey these wherever they stand in a line.
	return logCommand.ReplaceAllString(b.String(), `$1\x5b`)
}

var logCommand = regexp.MustCompile(`(##(?i:vso)?)\[`)

func visible(r rune) bool {
	return unicode.IsPrint(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-][A-Za-z0-9_@%+:,./=-]*$`)

// Quote returns a command that a POSIX shell reads back as argv.
func Quote(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = word
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(Safe(word), "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
