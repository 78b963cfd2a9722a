package shell

import (
	"maps"
	"slices"
	"strings"
)

// flags maps the options of a command, without their dashes, to their values.
type flags map[string]Value

func (f flags) has(names ...string) bool {
	_, ok := f.value(names...)
	return ok
}

func (f flags) value(names ...string) (Value, bool) {
	for _, name := range names {
		if v, ok := f[name]; ok {
			return v, true
		}
	}
	return Value{}, false
}

// parseFlags reads options up to the first operand, as getopt does. The letters in short and the
// names in long take a value. An option that is not known in full counts as an operand.
func parseFlags(args []Value, short string, long ...string) (flags, []Value) {
	found := flags{}
	for len(args) > 0 && args[0].isOption() && !args[0].Many {
		arg := args[0]
		if arg.Text == "--" {
			return found, args[1:]
		}
		name, value, wantsNext := found.read(arg.Text, short, long)
		switch {
		case strings.Contains(name, hole):
			return found, args
		case wantsNext:
			found[name], args = nth(args, 1), drop(args, 2)
		default:
			found[name], args = arg.part(value), args[1:]
		}
	}
	return found, args
}

// read notes the letters of a cluster such as -abc, and returns the last option in it.
func (f flags) read(arg, short string, long []string) (name, value string, wantsNext bool) {
	if rest, ok := strings.CutPrefix(arg, "--"); ok {
		name, value, assigned := strings.Cut(rest, "=")
		return name, value, !assigned && slices.Contains(long, name)
	}
	for i := 1; ; i++ {
		name, value = arg[i:i+1], arg[i+1:]
		if takesValue := strings.Contains(short, name); takesValue || value == "" || name == hole {
			return name, value, takesValue && value == ""
		}
		f[name] = Value{}
	}
}

// parseMixed is like parseFlags for programs that also take options after an operand.
func parseMixed(args []Value, short string, long ...string) (flags, []Value) {
	all := flags{}
	var operands []Value
	for len(args) > 0 {
		found, rest := parseFlags(args, short, long...)
		maps.Copy(all, found)
		if used := len(args) - len(rest); len(rest) == 0 || used > 0 && args[used-1].Text == "--" {
			return all, append(operands, rest...)
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
	return all, operands
}
