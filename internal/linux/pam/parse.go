package pam

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

// A line is one logical line of a configuration file.
type line struct {
	at         edit.Location
	start, end int
	words      []string
	// overlong marks a line that PAM before 1.6 splits, so that the end of a comment can become a rule.
	overlong bool
}

func (l *line) text() string { return strings.Join(l.words, " ") }

// wordPattern matches a word, which may hold blanks if it stands in brackets. A CR is no blank to PAM.
var wordPattern = regexp.MustCompile(`\[(?:\\\]|[^\]])*\]?|[^ \t\n]+`)

// parse returns up to maxLines + 1 lines.
func parse(path, content string) []*line {
	const maxWords, bufferSize = 256, 1024
	var (
		lines          []*line
		joined         strings.Builder
		current        *line
		offset, number int
	)
	for raw := range strings.Lines(content) {
		start := offset
		offset += len(raw)
		number++
		if joined.Len()+len(raw) >= bufferSize && len(lines) < maxLines {
			lines = append(lines, &line{at: edit.Location{Path: path, Line: number}, words: []string{"#"}, overlong: true})
		}
		raw, _, _ = strings.Cut(raw, "\x00")
		text, _, commented := strings.Cut(raw, "#")
		text = strings.Trim(text, " \t\n")
		if text == "" {
			continue
		}
		if current == nil {
			current = &line{at: edit.Location{Path: path, Line: number}, start: start}
		}
		if text, continued := strings.CutSuffix(text, `\`); continued && !commented {
			joined.WriteString(text + " ")
			continue
		}
		current.end = offset
		current.words = wordPattern.FindAllString(joined.String()+text, maxWords)
		lines = append(lines, current)
		if len(lines) > maxLines {
			break
		}
		current = nil
		joined.Reset()
	}
	return lines
}

func unbracket(word string) string {
	if inner, ok := strings.CutPrefix(word, "["); ok {
		return strings.ReplaceAll(strings.TrimSuffix(inner, "]"), `\]`, "]")
	}
	return word
}

// A status is what a module returns, by its name in a control field.
type status string

const (
	success       status = "success"
	ignore        status = "ignore"
	authError     status = "auth_err"
	permDenied    status = "perm_denied"
	userUnknown   status = "user_unknown"
	serviceErr    status = "service_err"
	moduleUnknown status = "module_unknown"
)

// An action is what the stack does with a status. A positive one is a number of modules to skip.
type action int

const (
	doBad action = -iota
	doDie
	doOK
	doDone
	doIgnore
	doReset
)

// A control maps statuses to actions. The key "default" stands for the rest.
type control map[status]action

func (c control) of(s status) action {
	if a, ok := c[s]; ok {
		return a
	}
	return c["default"]
}

var (
	namedControls = map[string]control{
		"required":   {success: doOK, ignore: doIgnore, "default": doBad},
		"requisite":  {success: doOK, ignore: doIgnore, "default": doDie},
		"sufficient": {success: doDone, "default": doIgnore},
		"optional":   {success: doOK, "default": doIgnore},
	}
	namedActions = map[string]action{"bad": doBad, "die": doDie, "ok": doOK, "done": doDone, "ignore": doIgnore, "reset": doReset}
	assignment   = regexp.MustCompile(`^\s*([a-z_]+)\s*=\s*(bad|die|ok|done|ignore|reset|0*[1-9]\d{0,8})\s*`)
)

// parseControl makes every status bad if the field is malformed, as PAM does.
func parseControl(word string) control {
	if named, ok := namedControls[strings.ToLower(word)]; ok {
		return named
	}
	c := control{}
	for rest := strings.TrimSpace(unbracket(word)); rest != ""; {
		match := assignment.FindStringSubmatch(rest)
		if match == nil {
			return nil
		}
		a, named := namedActions[match[2]]
		if !named {
			count, _ := strconv.Atoi(match[2])
			a = action(count)
		}
		// The first default fills every gap, which leaves nothing for a second.
		if _, filled := c["default"]; !filled || match[1] != "default" {
			c[status(match[1])] = a
		}
		rest = rest[len(match[0]):]
	}
	return c
}
