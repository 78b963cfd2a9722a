package argv

import (
	"regexp"
	"strings"
)

// An Origin says who decides the parts of a value that are not known.
type Origin int8

// The origins, from the most trusted.
const (
	// FromLaunch is what whoever starts the container decides: a variable, a mount or the host's name.
	FromLaunch Origin = iota - 1
	// FromUnknown could not be worked out. It may name any file and any account.
	FromUnknown
	// PerhapsFromAgent is the agent's text after a check, or after a program that is not modelled.
	PerhapsFromAgent
	FromAgent
)

// A Shape says what is certain of the parts of a value that are not known.
type Shape uint8

// The shapes, from the least certain.
const (
	AnyText Shape = iota
	// FileName parts name an entry of the directory before them, or one below it.
	FileName
	// ForeignFile parts are file names that find took only if the agent does not own the file.
	ForeignFile
	// RealFile parts are file names that find took only if they are not links.
	RealFile
	// Plain parts are numbers, addresses or names, which are neither options, paths nor code.
	Plain
)

// A Value is one word, as far as it is known.
type Value struct {
	// Text may have holes, so show it only through [Value.String].
	Text   string
	Origin Origin
	Shape  Shape
	// Many says that the value may be any number of words.
	Many bool
	// Downloaded says that some of it comes from the network.
	Downloaded bool
}

// Values of which no text is known.
var (
	Unknown  = Value{Text: Hole}
	Launched = Value{Text: Hole, Origin: FromLaunch}
	// Fact is a number, an address or a name that the system gives, such as a process ID.
	Fact = Value{Text: Hole, Origin: FromLaunch, Shape: Plain}
	// Anything is one word of the agent's choice, and AnyWords any number of them.
	Anything = Value{Text: Hole, Origin: FromAgent}
	AnyWords = Value{Text: Hole, Origin: FromAgent, Many: true}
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

// Texts returns values as they are shown.
func Texts(values []Value) []string {
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = v.String()
	}
	return words
}

// Known reports whether all of the text is known.
func (v Value) Known() bool { return !strings.Contains(v.Text, Hole) }

// Chosen reports whether the agent has, or may have, a say in the value.
func (v Value) Chosen() bool { return v.Origin > FromUnknown }

// Trusted reports whether only the image and the launch decide the value.
func (v Value) Trusted() bool { return v.Known() && !v.Chosen() || v.Origin == FromLaunch }

// Inert reports whether the value can stand among a program's operands without turning into an
// option or code that nobody vouches for.
func (v Value) Inert() bool {
	switch prefix := v.Prefix(); {
	case v.Known(), v.Trusted(), v.Shape == Plain:
		return true
	default:
		return !v.Many && prefix != "" && prefix[0] != '-'
	}
}

// IsOption reports whether the value starts as an option does.
func (v Value) IsOption() bool { return strings.HasPrefix(v.Text, "-") && v.Text != "-" }

// Prefix returns the text up to the first part that is not known.
func (v Value) Prefix() string {
	prefix, _, _ := strings.Cut(v.Text, Hole)
	return prefix
}

// Pattern returns the text with a * for each part that is not known.
func (v Value) Pattern() string { return strings.ReplaceAll(v.Text, Hole, "*") }

func (v Value) String() string { return strings.ReplaceAll(v.Text, Hole, "…") }

// holes returns what is known of the holes. Text without any gives the values that change nothing when joined.
func (v Value) holes() (Origin, Shape) {
	if v.Known() && !v.Chosen() {
		return FromLaunch, Plain
	}
	return v.Origin, v.Shape
}

// Plus returns the two values as one word.
func (v Value) Plus(next Value) Value {
	const maxText = 1 << 16 // a script can double a string on every line
	if len(v.Text)+len(next.Text) > maxText {
		return Blur(v, next, Unknown)
	}
	origin, shape := v.holes()
	nextOrigin, nextShape := next.holes()
	sum := Value{
		Text:   strings.ReplaceAll(v.Text+next.Text, Hole+Hole, Hole),
		Origin: max(origin, nextOrigin), Shape: min(shape, nextShape),
		Many: v.Many || next.Many, Downloaded: v.Downloaded || next.Downloaded,
	}
	if sum.Known() && !sum.Chosen() {
		return Literal(sum.Text)
	}
	return sum
}

// Part returns a piece of the value's text, which has the value's origin only if it has a hole.
func (v Value) Part(text string) Value {
	v.Text = text
	if v.Known() {
		return Literal(text)
	}
	return v
}

// Inside returns the path of an entry in the directory v.
func (v Value) Inside(name Value) Value {
	return v.Part(strings.TrimSuffix(v.Text, "/")).Plus(Literal("/")).Plus(name)
}

// Checked returns the value after a test or a change whose effect is not modelled.
func (v Value) Checked() Value {
	v.Origin = min(v.Origin, PerhapsFromAgent)
	return v
}

var (
	// substance matches text that may name a file or an account, or that a shell or find turns into a name.
	substance = regexp.MustCompile(`[\w/.*?~{]`)
	plainText = regexp.MustCompile(`^(\s|\x00|[\w.:,]+(-\w+)*(/\d+)?)*$`)
)

// Blur returns a value that is made from others in a way that is not known. Text that the script
// itself supplies is lost in it, so it is the launch's only if all its substance is.
func Blur(values ...Value) Value {
	if len(values) == 0 {
		return Unknown
	}
	v := Fact
	for _, from := range values {
		origin, shape := from.holes()
		if substance.MatchString(from.Text) {
			origin = max(origin, FromUnknown)
		}
		if shape != Plain || strings.Contains(from.Text, "..") || !plainText.MatchString(from.Text) {
			v.Shape = AnyText
		}
		v.Origin = max(v.Origin, origin)
		v.Downloaded = v.Downloaded || from.Downloaded
	}
	return v
}

// Join returns values as one word.
func Join(values []Value, separator string) (joined Value) {
	for i, v := range values {
		if i > 0 {
			joined = joined.Plus(Literal(separator))
		}
		joined = joined.Plus(v)
	}
	return joined
}

// Nth returns one word of a list, counting from 0.
func Nth(words []Value, n int) Value {
	for i, word := range words {
		if word.Many {
			return Blur(words[i:]...)
		}
		if i == n {
			return word
		}
	}
	return Value{}
}

// Drop returns a list without its first n words.
func Drop(words []Value, n int) []Value {
	for ; n > 0 && len(words) > 0; n-- {
		if words[0].Many {
			rest := Blur(words...)
			rest.Many = true
			return []Value{rest}
		}
		words = words[1:]
	}
	return words
}

// Values reads command lines whose words are known only in part.
var Values = Reader[Value]{
	Text: func(v Value) string {
		if v.Many && v.Chosen() { // the agent can end it anywhere, and begin another word
			return Hole
		}
		return v.Text
	},
	Part:  Value.Part,
	Shift: func(words []Value) (Value, []Value) { return Nth(words, 0), Drop(words, 1) },
	Fields: func(v Value) (words []Value) {
		v.Many = !v.Trusted()
		for text := range strings.FieldsSeq(v.Text) {
			words = append(words, v.Part(text))
		}
		return words
	},
}
