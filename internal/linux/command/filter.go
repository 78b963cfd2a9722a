package command

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/sed"
)

// Filter returns what a filter makes of a text. It reports false for all but the usual forms.
// A hole that the launch fills passes through like any other character.
func (c *Command) Filter(text string) (string, bool) {
	unclear := func(v argv.Value) bool { return !v.Known() && (c.Name != "sed" || !v.Trusted()) }
	if !c.Modelled || slices.ContainsFunc(c.Args, unclear) {
		return "", false
	}
	switch c.Name {
	case "cat", "tee":
		return text, c.only("a append")
	case "sed":
		script, err := c.sedScript(argv.Join(c.Scripts(), "\n").Text)
		if err != nil || c.Has("z") {
			return "", false
		}
		edited, err := script.Apply(text)
		return edited, err == nil
	case "tr":
		return c.translate(text)
	}
	filter, ok := lineFilters[c.Name]
	if !ok {
		return "", false
	}
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	lines, ok = filter(c, lines)
	if len(lines) == 0 {
		return "", ok
	}
	return strings.Join(lines, "\n") + "\n", ok
}

var lineFilters = map[string]func(c *Command, lines []string) ([]string, bool){
	"cut": cut, "head": headOrTail, "tail": headOrTail, "awk": printFields,
	"grep": grep, "egrep": grep, "fgrep": grep,
	"sort": func(c *Command, lines []string) ([]string, bool) {
		slices.Sort(lines)
		if c.Has("u unique") {
			lines = slices.Compact(lines)
		}
		return lines, c.only("u unique z")
	},
	"rev": func(c *Command, lines []string) (reversed []string, ok bool) {
		for _, line := range lines {
			letters := []rune(line)
			slices.Reverse(letters)
			reversed = append(reversed, string(letters))
		}
		return reversed, c.only("")
	},
	"uniq": func(c *Command, lines []string) ([]string, bool) { return slices.Compact(lines), c.only("") },
}

// only reports whether the command has no other options than those listed.
func (c *Command) only(options string) bool {
	return !slices.ContainsFunc(c.Options, func(o argv.Option[argv.Value]) bool { return !listed(options, o.Name) })
}

var fieldRange = regexp.MustCompile(`^(\d{1,4})(-(\d{0,4}))?$`)

func cut(c *Command, lines []string) (kept []string, ok bool) {
	bounds := fieldRange.FindStringSubmatch(c.Options.Value("f fields").Text)
	delimiter := "\t"
	if c.Has("d delimiter") {
		delimiter = c.Options.Value("d delimiter").Text
	}
	if bounds == nil || len(delimiter) != 1 || !c.only("d delimiter f fields") {
		return nil, false
	}
	first, _ := strconv.Atoi(bounds[1])
	for _, line := range lines {
		fields := strings.Split(line, delimiter)
		last := first
		if bounds[3] != "" {
			last, _ = strconv.Atoi(bounds[3])
		} else if bounds[2] != "" {
			last = len(fields)
		}
		if len(fields) > 1 {
			last = min(last, len(fields))
			line = strings.Join(fields[min(max(first-1, 0), last):last], delimiter)
		}
		kept = append(kept, line)
	}
	return kept, true
}

func headOrTail(c *Command, lines []string) ([]string, bool) {
	number := c.Options.Value("n lines").Text
	if len(c.Options) == 1 && number == "" { // as in head -1
		number = c.Options[0].Name
	} else if !c.only("n lines") {
		return nil, false
	}
	count, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		return nil, false
	}
	kept := min(int(count), len(lines))
	if c.Name == "head" {
		return lines[:kept], true
	}
	return lines[len(lines)-kept:], true
}

func grep(c *Command, lines []string) (kept []string, ok bool) {
	patterns := c.Scripts()
	if len(patterns) != 1 || len(c.Reads) > 1 || !c.only("e regexp E F i v x q s") {
		return nil, false
	}
	pattern := patterns[0].Text
	extended := c.Name == "egrep" || c.Has("E")
	if c.Name == "fgrep" || c.Has("F") {
		pattern = sed.Quote(pattern)
		extended = true
	}
	expression, err := sed.Compile(pattern, extended, c.Has("i"))
	if err != nil {
		return nil, false
	}
	for _, line := range lines {
		matched := expression.MatchString(line) && (!c.Has("x") || expression.FindString(line) == line)
		if matched != c.Has("v") {
			kept = append(kept, line)
		}
	}
	return kept, true
}

// fieldScript matches the scripts of awk that print one field, of the lines with a pattern or with a field's value.
var fieldScript = regexp.MustCompile(
	`^\s*(?:/([^/\\]*)/|\$(\d{1,3})\s*==\s*(?:"([^"\\]*)"|(\d+)))?\s*\{\s*print\s+\$(\d{1,3}|NF)\s*;?\s*(exit\s*;?\s*)?\}\s*$`)

func printFields(c *Command, lines []string) (kept []string, ok bool) {
	script := fieldScript.FindStringSubmatch(argv.Join(c.Scripts(), "\n").Text)
	separator := c.Options.Value("F").Text
	if script == nil || len(separator) > 1 || !c.only("F") {
		return nil, false
	}
	pattern, err := sed.Compile(script[1], true, false)
	if err != nil {
		return nil, false
	}
	for _, line := range lines {
		fields := strings.Fields(line)
		if separator != "" && separator != " " {
			fields = strings.Split(line, separator)
		}
		if !pattern.MatchString(line) || script[2] != "" && field(line, fields, script[2]) != script[3]+script[4] {
			continue
		}
		kept = append(kept, field(line, fields, script[5]))
		if script[6] != "" {
			break
		}
	}
	return kept, true
}

func field(line string, fields []string, number string) string {
	n, err := strconv.Atoi(number)
	if err != nil { // NF
		n = len(fields)
	}
	switch {
	case n == 0:
		return line
	case n > len(fields):
		return ""
	}
	return fields[n-1]
}

var trEscapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", "[:space:]", " \t\n\r\v\f")

// translate knows tr with sets that spell out their characters.
func (c *Command) translate(text string) (string, bool) {
	from := []rune(trEscapes.Replace(argv.Nth(c.Operands, 0).Text))
	to := []rune(trEscapes.Replace(argv.Nth(c.Operands, 1).Text))
	if strings.ContainsAny(string(from)+string(to), `-[\`) || !c.only("d") || c.Has("d") != (len(to) == 0) {
		return "", false
	}
	return strings.Map(func(r rune) rune {
		switch i := slices.Index(from, r); {
		case i < 0:
			return r
		case len(to) == 0:
			return -1
		default:
			return to[min(i, len(to)-1)]
		}
	}, text), true
}

// IsSearch reports whether the filter picks lines by what they hold, so that it needs all of a line.
func (c *Command) IsSearch() bool { return strings.HasSuffix(c.Name, "grep") }
