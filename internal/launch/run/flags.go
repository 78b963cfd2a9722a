package run

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/launch"
)

// A word is one argument of a command.
type word = launch.Setting[string]

// flagLists sort flags by what becomes of them. A modelled one changes the launch, a harmless one
// changes nothing that is judged, and an unmodelled one makes the launch unknown.
type flagLists struct{ modelled, harmless, unmodelled string }

// A flagTable says which flags a program has, and which of them take a value.
type flagTable struct {
	takesValue           map[string]bool
	long                 map[byte]string
	modelled, unmodelled []string
}

func newFlagTable(groups ...flagLists) flagTable {
	t := flagTable{takesValue: map[string]bool{}, long: map[byte]string{}}
	for _, lists := range groups {
		t.add(lists.harmless)
		t.modelled = append(t.modelled, t.add(lists.modelled)...)
		t.unmodelled = append(t.unmodelled, t.add(lists.unmodelled)...)
	}
	return t
}

// add reads a list such as "detach,d name=", and returns its names.
func (t flagTable) add(list string) (names []string) {
	for entry := range strings.FieldsSeq(list) {
		entry, takesValue := strings.CutSuffix(entry, "=")
		name, letter, ok := strings.Cut(entry, ",")
		t.takesValue[name] = takesValue
		if ok {
			t.long[letter[0]] = name
		}
		names = append(names, name)
	}
	return names
}

// A flag is one use of a flag. A known one goes by its long name, and a switch has the value "true" or "false".
type flag struct {
	name, value string
	at          launch.Position
	// unknown is set if no table has the flag. The name is then as it was written, with its dashes.
	unknown bool
	// open is set if an unknown flag may have the next argument as its value.
	open bool
}

// scan reads flags up to the first argument that is none, as the engines' own parsers do.
func (t flagTable) scan(args []word) (flags []flag, rest []word, err error) {
	for len(args) > 0 && len(args[0].Value) > 1 && args[0].Value[0] == '-' {
		arg := args[0]
		args = args[1:]
		if arg.Value == "--" {
			break
		}
		found, needsNext := t.split(arg)
		last := &found[len(found)-1]
		_, misjoined := t.takesValue[strings.TrimPrefix(last.name, "--")]
		switch {
		case last.unknown && misjoined && strings.HasPrefix(last.name, "--"):
			err := fmt.Errorf(`a space follows %s in the same word; write "=" in its place`, last.name)
			return nil, nil, launch.ErrorAt(arg.At, err)
		case needsNext && len(args) == 0:
			return nil, nil, launch.ErrorAt(arg.At, fmt.Errorf("--%s needs a value", last.name))
		case needsNext:
			last.value = args[0].Value
			last.at.Argument = args[0].At.Node
			args = args[1:]
		case !last.unknown && !t.takesValue[last.name]:
			on, err := strconv.ParseBool(last.value)
			if err != nil {
				return nil, nil, launch.ErrorAt(arg.At, fmt.Errorf("--%s takes only true or false", last.name))
			}
			last.value = strconv.FormatBool(on)
		}
		flags = append(flags, found...)
	}
	return flags, args, nil
}

// split returns the flags in one argument, and whether the last has the next argument as its value.
func (t flagTable) split(arg word) (flags []flag, needsNext bool) {
	if text, ok := strings.CutPrefix(arg.Value, "--"); ok {
		name, value, hasValue := strings.Cut(text, "=")
		takesValue, known := t.takesValue[name]
		if !known {
			name, _, _ = strings.Cut(name, " ") // What follows a space is a value, and may be a secret.
			return []flag{{name: "--" + name, at: arg.At, unknown: true, open: !hasValue}}, false
		}
		if !hasValue {
			value = "true"
		}
		return []flag{{name: name, value: value, at: arg.At}}, takesValue && !hasValue
	}
	for letters := arg.Value[1:]; letters != ""; letters = letters[1:] {
		name, known := t.long[letters[0]]
		if !known {
			return append(flags, flag{name: "-" + string([]rune(letters)[0]), at: arg.At, unknown: true, open: true}), false
		}
		if value, hasValue := strings.CutPrefix(letters[1:], "="); hasValue || t.takesValue[name] {
			return append(flags, flag{name: name, value: value, at: arg.At}), len(letters) == 1
		}
		flags = append(flags, flag{name: name, value: "true", at: arg.At})
	}
	return flags, false
}
