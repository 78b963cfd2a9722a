package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// CI runners obey a line of the log that starts with "::", or that holds "##[", "##vso[" or "##teamcity[".
var (
	leadingCommand = regexp.MustCompile(`^( *)::`)
	inlineCommand  = regexp.MustCompile(`(##[A-Za-z]*)\[`)
)

// Safe makes text harmless for a terminal or a CI log. The result is one line in which control
// characters, invisible characters and invalid UTF-8 are spelt out as Go would spell them.
func Safe(text string) string { return leadingCommand.ReplaceAllString(safeInline(text), `$1\x3a:`) }

// safeInline is [Safe] for text that does not start a line, where an address such as ::1 may stay as it is.
func safeInline(text string) string {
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
	return inlineCommand.ReplaceAllString(b.String(), `$1\x5b`)
}

func visible(r rune) bool {
	return unicode.IsPrint(r) && (r < utf8.RuneSelf || !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector))
}

// Quote returns a command that is as harmless as [Safe] text, and that a POSIX shell reads back as it is.
func Quote(command []string) string {
	words := argv.Quote(command...)
	for i, word := range command {
		if Safe(word) != word {
			words[i] = viaPrintf(word)
		}
	}
	return strings.Join(words, " ")
}

// viaPrintf has printf make a word that must not be shown. A substitution drops final newlines, so
// those take the $” of POSIX.1-2024, which an older shell reads as other, harmless text.
func viaPrintf(word string) string {
	body := strings.TrimRight(word, "\n")
	var format strings.Builder
	for _, c := range []byte(body) {
		if c < utf8.RuneSelf && (unicode.IsLetter(rune(c)) || strings.IndexByte("./_", c) >= 0) {
			format.WriteByte(c)
		} else {
			fmt.Fprintf(&format, `\%03o`, c)
		}
	}
	return `"$(printf '` + format.String() + `')"` + strings.Repeat(`$'\n'`, len(word)-len(body))
}
