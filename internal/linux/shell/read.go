package shell

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// records returns the lines of an input, or the names after find -print0.
func records(input Value, end string) (all []Value) {
	// Only a zero byte is sure to end a name that the agent chose.
	if !input.Trusted() && (end != nul || input.Shape == argv.AnyText) {
		return []Value{argv.Blur(input)}
	}
	for text := range strings.SplitSeq(strings.TrimSuffix(input.Text, end), end) {
		all = append(all, input.Part(text))
	}
	return all
}

// readInput follows read and mapfile. How much of the input has been read is not kept, so any line may be next.
func (p process) readInput(how string, args []Value) {
	valued := "a d n N p t u"
	if how != "read" {
		valued = "c C d n O s u"
	}
	flags, names := argv.Values.Leading(args, valued)
	input := p.input
	end := "\n"
	switch {
	case flags.Has("u"):
		input = argv.Blur(p.get(descriptorsVar).blur())
	case flags.Has("n N s C"), flags.Value("d").Text != "":
		input = argv.Blur(input)
	case flags.Has("d"):
		end = nul
	}
	lines := records(input, end)
	if how != "read" {
		if len(lines) == 1 && !lines[0].Known() {
			lines[0].Many = true
		}
		p.setAll(append(slices.Clip(names), argv.Literal("MAPFILE")), one(lines...))
		return
	}
	if len(names) == 0 {
		names = argv.Literals("REPLY")
	}
	if flags.Has("a") {
		p.setAll(flags.All("a"), anyOf(lines...).each(func(line []Value) options { return one(p.split(line[0])...) }))
		return
	}
	for i, name := range names {
		p.setAll([]Value{name}, anyOf(lines...).eachText(func(line Value) Value {
			return p.field(line, i, i == len(names)-1)
		}))
	}
}

// field returns what read gives one of its variables. The last gets the rest of the line.
func (p process) field(line Value, index int, last bool) Value {
	separators := p.separators()
	if line.Text == hole || separators == "" {
		return line
	}
	rest := strings.Trim(line.Text, blanksOf(separators))
	for range index {
		end := strings.IndexAny(rest, separators)
		if end < 0 {
			return line.Part(rest[:0])
		}
		rest = strings.TrimLeft(rest[end+1:], blanksOf(separators))
	}
	if end := strings.IndexAny(rest, separators); end >= 0 && !last {
		rest = rest[:end]
	}
	return line.Part(rest)
}

const blanks = " \t\n"

func blanksOf(separators string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(blanks, r) {
			return r
		}
		return -1
	}, separators)
}

// separators returns the characters that IFS may hold.
func (p process) separators() string {
	return strings.ReplaceAll(argv.Join(p.get("IFS").words(), "").Text, hole, blanks)
}

// split returns the words of a value, without looking for files.
func (p process) split(v Value) (words []Value) {
	if !v.Known() && !v.Trusted() || v.Text == hole {
		v = argv.Blur(v)
		v.Many = true
		return []Value{v}
	}
	separators := p.separators()
	for text := range strings.FieldsFuncSeq(v.Text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		words = append(words, v.Part(text))
	}
	return words
}
