package shell

import (
	"path"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// wildcard is put before each *, ? and [...] that is not quoted, until the whole word is known.
const wildcard = "\x03"

var markedWildcard = regexp.MustCompile(wildcard + `(\*+|\?|\[[^\]]+\])`)

// agentsName stands for whatever the agent puts in a directory of its own.
var agentsName = Value{Text: hole, Origin: argv.FromAgent, Shape: argv.FileName}

// maxMatches bounds the files that a pattern is followed for, one by one.
const maxMatches = 64

// glob returns the words that a pattern becomes: what the agent could add, and then what is there.
func (p process) glob(word Value) []Value {
	if !strings.Contains(word.Text, wildcard) {
		return []Value{word}
	}
	if p.bash && strings.Contains(word.Text, wildcard+"**") {
		p.doubt("uses the pattern **, which is not followed")
	}
	typed := word.Part(strings.ReplaceAll(word.Text, wildcard, ""))
	pattern := p.absolute(typed)
	if !pattern.Known() || p.Tree == nil {
		return []Value{p.unmatched(word)}
	}
	prefix := strings.TrimSuffix(pattern.Text, strings.TrimPrefix(typed.Text, "./"))
	if strings.HasPrefix(typed.Text, "./") || path.IsAbs(typed.Text) {
		prefix = ""
	}
	var words []Value
	matches, spots := p.Tree.Glob(pattern.Text)
	for _, spot := range spots {
		if p.isOpen(spot.Dir) {
			name := path.Join(spot.Dir, unmarkedWildcard.ReplaceAllString(spot.Rest, hole))
			words = append(words, agentsName.Part(strings.TrimPrefix(name, prefix)))
		}
	}
	matches = append(matches, p.WrittenFiles(pattern.Text)...)
	p.steps += len(matches) / 16
	if len(matches) > maxMatches {
		many := Value{Text: markedWildcard.ReplaceAllString(word.Text, hole), Shape: argv.FileName}
		return append(words, many)
	}
	for _, name := range matches {
		words = append(words, argv.Literal(strings.TrimPrefix(name, prefix)))
	}
	if len(words) == 0 {
		return []Value{typed}
	}
	if strings.HasSuffix(typed.Text, "/") {
		for i := range words {
			words[i].Text += "/"
		}
	}
	return words
}

var unmarkedWildcard = regexp.MustCompile(`[*?]+`)

// unmatched returns a pattern that cannot be held against the files, with a hole for each wildcard.
func (p process) unmatched(word Value) Value {
	if word.Known() && !path.IsAbs(word.Text) { // whoever picks the directory picks the names, and can pass an option
		name := argv.Blur(p.get(cwdVar).text())
		name.Text = markedWildcard.ReplaceAllString(word.Text, hole)
		return name
	}
	if word.Known() {
		word.Shape = argv.FileName
	}
	word.Text = strings.ReplaceAll(markedWildcard.ReplaceAllString(word.Text, hole), wildcard, "")
	return word
}

// braces returns the words that bash makes of {a,b}. It reports false if they are too many.
func braces(word *syntax.Word) (words []*syntax.Word, ok bool) {
	split := *word
	if !syntax.SplitBraces(&split) {
		return []*syntax.Word{word}, true
	}
	for each, err := range expand.BracesSeq(nil, &split) {
		if err != nil || len(words) == maxMatches {
			return nil, false
		}
		words = append(words, each)
	}
	return words, true
}
