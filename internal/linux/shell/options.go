package shell

import (
	"slices"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// A Value is one word, as far as it is known.
type Value = argv.Value

const hole = argv.Hole

// options are the lists of words that a variable or an expansion may be.
type options [][]Value

const maxOptions, maxWords = 24, 256

func one(words ...Value) options { return options{words} }

// anyOf returns an option for each word.
func anyOf(words ...Value) (all options) {
	for _, word := range words {
		all = all.or(one(word))
	}
	return all
}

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

// words returns those of all options.
func (o options) words() []Value { return slices.Concat(o...) }

func (o options) blur() Value {
	v := argv.Blur(append(o.words(), Value{})...)
	v.Many = slices.ContainsFunc(o, func(words []Value) bool { return len(words) != 1 || words[0].Many })
	return v
}

// widen blurs the options, but keeps those apart that differ in origin or in being plain.
func (o options) widen() (wide options) {
	type class struct {
		origin argv.Origin
		plain  bool
	}
	classOf := func(words []Value) class {
		v := one(words...).blur()
		return class{v.Origin, v.Shape == argv.Plain}
	}
	for _, words := range o {
		alike := slices.DeleteFunc(slices.Clone(o), func(other []Value) bool { return classOf(other) != classOf(words) })
		wide = wide.or(one(alike.blur()))
	}
	return wide
}

// fewer leaves one of the options that the launch decides, if the image has others. A check of a launch sees its own.
func (o options) fewer() options {
	isLaunched := func(words []Value) bool {
		return slices.ContainsFunc(words, isLaunches) && !slices.ContainsFunc(words, func(v Value) bool { return !v.Trusted() })
	}
	own := slices.DeleteFunc(slices.Clone(o), isLaunched)
	if len(own) == 0 || len(own) == len(o) {
		return o
	}
	return append(own, o[slices.IndexFunc(o, isLaunched)])
}

func (o options) each(change func([]Value) options) (changed options) {
	for _, words := range o {
		changed = changed.or(change(words))
	}
	return changed
}

// eachText is like each, with every option as one word.
func (o options) eachText(change func(Value) Value) options {
	return o.each(func(words []Value) options {
		v := argv.Join(words, " ")
		v.Many = false
		return one(change(v))
	})
}

// texts returns each option as one word.
func (o options) texts() options { return o.eachText(func(v Value) Value { return v }) }

// text returns the one word that all options agree on.
func (o options) text() Value {
	if texts := o.texts(); len(texts) == 1 {
		return texts[0][0]
	}
	return argv.Blur(o.blur())
}

// cross combines each option with each of next. If that makes too many, next loses its detail.
func (o options) cross(next options, combine func(a, b []Value) []Value) options {
	if len(o)*len(next) > maxOptions {
		o = o.fewer()
		next = next.fewer()
	}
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

var newline = argv.Literal("\n")
