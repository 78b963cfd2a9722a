package machine

import (
	"slices"
	"strings"
)

// options maps the options of a command, without their dashes, to their values.
type options map[string][]string

// has reports whether any of the options that names lists was given.
func (o options) has(names string) bool { return len(o.all(names)) > 0 }

func (o options) all(names string) (values []string) {
	for name := range strings.FieldsSeq(names) {
		values = append(values, o[name]...)
	}
	return values
}

func (o options) value(names string) string { return lastOf(o.all(names)) }

func lastOf(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

// getopt reads options wherever they stand. Those that valued lists take a value.
func getopt(args []string, valued string) (o options, operands []string) {
	o = options{}
	for len(args) > 0 {
		rest, ended := o.readLeading(args, strings.Fields(valued))
		if ended || len(rest) == 0 {
			return o, append(operands, rest...)
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
	return o, operands
}

// leadingOptions is like getopt for a program whose operands are another command.
func leadingOptions(args []string, valued string) (options, []string) {
	o := options{}
	rest, _ := o.readLeading(args, strings.Fields(valued))
	return o, rest
}

func (o options) readLeading(args, valued []string) (rest []string, ended bool) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			return args, true
		}
		name, value, attached := strings.Cut(arg[2:], "=")
		if arg[1] != '-' {
			for name, value = arg[1:2], arg[2:]; value != "" && !slices.Contains(valued, name); name, value = value[:1], value[1:] {
				o[name] = append(o[name], "")
			}
			attached = value != ""
		}
		if !attached && len(args) > 0 && slices.Contains(valued, name) {
			value, args = args[0], args[1:]
		}
		o[name] = append(o[name], value)
	}
	return args, false
}
