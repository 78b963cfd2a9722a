package shell

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// A Choice says whether a hostile caller decides a value.
type Choice uint8

// The degrees of choice.
const (
	NotChosen Choice = iota
	// PerhapsChosen marks a chosen value that was checked, or that passed through an unknown program.
	PerhapsChosen
	Chosen
)

const hole = argv.Hole

// A Value is one word, as far as it is known.
type Value struct {
	// Text may have holes, so show it only through [Value.String].
	Text   string
	Choice Choice
	// Many says that the value may be any number of words.
	Many bool
	// Downloaded says that some of it comes from the network.
	Downloaded bool
}

// Values of which nothing is known.
var (
	Unknown = Value{Text: hole}
	// Anything is one word of the caller's choice, and AnyWords any number of them.
	Anything = Value{Text: hole, Choice: Chosen}
	AnyWords = Value{Text: hole, Choice: Chosen, Many: true}
)

// Literal returns a value that is known.
func Literal(text string) Value { return Value{Text: text} }

// Literals returns values that are known.
func Literals(words ...string) []Value {
	values := make([]Value, len(words))
	for i, word := range words {
		values[i] = Literal(word)
	}
	return values
}

// Known reports whether all of the text is known.
func (v Value) Known() bool { return !strings.Contains(v.Text, hole) }

// Prefix returns the text up to the first part that is not known.
func (v Value) Prefix() string {
	prefix, _, _ := strings.Cut(v.Text, hole)
	return prefix
}

func (v Value) String() string { return strings.ReplaceAll(v.Text, hole, "…") }

func (v Value) isOption() bool { return strings.HasPrefix(v.Text, "-") && v.Text != "-" }

// Plus returns the two values as one word.
func (v Value) Plus(next Value) Value {
	const maxText = 1 << 16 // a script can double a string on every line
	text := strings.ReplaceAll(v.Text+next.Text, hole+hole, hole)
	if len(text) > maxText {
		text = hole
	}
	return Value{text, max(v.Choice, next.Choice), v.Many || next.Many, v.Downloaded || next.Downloaded}
}

// part returns a piece of the value's text, which is chosen only if it has a hole.
func (v Value) part(text string) Value {
	v.Text = text
	if v.Known() {
		return Literal(text)
	}
	return v
}

// blur returns an unknown value that is made from others.
func blur(values ...Value) Value {
	v := Unknown
	for _, from := range values {
		v.Choice, v.Downloaded = max(v.Choice, from.Choice), v.Downloaded || from.Downloaded
	}
	return v
}

func join(values []Value, separator string) (joined Value) {
	for i, v := range values {
		if i > 0 {
			joined = joined.Plus(Literal(separator))
		}
		joined = joined.Plus(v)
	}
	return joined
}

// options are the lists of words that a variable or an expansion may be.
type options [][]Value

const maxOptions, maxWords = 24, 256

func one(words ...Value) options { return options{words} }

// or returns the options of both, or one unknown list if there are too many.
func (o options) or(other options) options {
	all := slices.Clip(o)
	for _, words := range other {
		if !slices.ContainsFunc(all, func(seen []Value) bool { return slices.Equal(seen, words) }) {
			all = append(all, words)
		}
	}
	if len(all) > maxOptions {
		return one(all.blur())
	}
	return all
}

func (o options) blur() Value {
	v := blur(slices.Concat(o...)...)
	v.Many = slices.ContainsFunc(o, func(words []Value) bool { return len(words) != 1 || words[0].Many })
	return v
}

func (o options) each(change func([]Value) options) (changed options) {
	for _, words := range o {
		changed = changed.or(change(words))
	}
	return changed
}

// texts returns each option as one word.
func (o options) texts() options {
	return o.each(func(words []Value) options {
		v := join(words, " ")
		v.Many = false
		return one(v)
	})
}

// text returns the one word that all options agree on.
func (o options) text() Value {
	if texts := o.texts(); len(texts) == 1 {
		return texts[0][0]
	}
	return blur(o.blur())
}

// cross combines each option with each of next. If that makes too many, next loses its detail.
func (o options) cross(next options, combine func(a, b []Value) []Value) options {
	if len(o)*len(next) > maxOptions {
		next = one(next.blur())
	}
	return o.each(func(a []Value) options {
		return next.each(func(b []Value) options {
			words := combine(a, b)
			if len(words) > maxWords {
				words = append(words[:maxWords-1:maxWords-1], one(words[maxWords-1:]...).blur())
			}
			return one(words...)
		})
	})
}

func concat(a, b []Value) []Value { return slices.Concat(a, b) }

// glue joins the last word of a to the first of b.
func glue(a, b []Value) []Value {
	if len(a) == 0 || len(b) == 0 {
		return concat(a, b)
	}
	return slices.Concat(a[:len(a)-1], []Value{a[len(a)-1].Plus(b[0])}, b[1:])
}

// reader reads command lines whose words are values.
var reader = argv.Reader[Value]{
	Text: func(v Value) string {
		if v.Many && v.Choice != NotChosen { // the caller can end it anywhere, and begin another word
			return hole
		}
		return v.Text
	},
	Part:   Value.part,
	Shift:  func(words []Value) (Value, []Value) { return nth(words, 0), drop(words, 1) },
	Fields: func(v Value) []Value { return splitWords([]Value{v}).each(cutWords)[0] },
}

// nth returns one word of a list, counting from 0.
func nth(words []Value, n int) Value {
	for i, word := range words {
		if word.Many {
			return blur(words[i:]...)
		}
		if i == n {
			return word
		}
	}
	return Value{}
}

// drop returns a list without its first n words.
func drop(words []Value, n int) []Value {
	for ; n > 0 && len(words) > 0; n-- {
		if words[0].Many {
			return []Value{one(words...).blur()}
		}
		words = words[1:]
	}
	return words
}
