package impact

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

// This file covers the steps of a plain start that cannot be followed, and so may call sudo or doas unseen.

func (c *comparison) suspect(r rerun, site shell.Site, what string) {
	b := Break{Cause: r.Place(site.At) + " " + what + ", so it may need the rule that would be removed", Unproven: true}
	if !site.User.IsRoot() && !site.InProfile && !slices.Contains(c.suspects, b) {
		c.suspects = append(c.suspects, b)
	}
}

func (c *comparison) suspectHidden(r rerun) {
	for _, d := range r.plainNow.Doubts {
		c.suspect(r, d.Site, d.Reason)
	}
	for _, e := range r.plainNow.Escapes {
		// What a program prints for eval is no more suspect than the program.
		isPrinted := slices.ContainsFunc(r.plainNow.Calls, func(call shell.Call) bool {
			return call.At == e.At && !call.Modelled && call.Kind() == program.Unknown && e.Sink == "eval"
		})
		switch {
		case e.Value.Shape == argv.Plain, e.InProfile, e.User.IsRoot(), isPrinted:
		case e.Value.Downloaded: // a start without a network could not show more
			c.warn("%s runs code that it downloads, which can no longer use sudo", r.Place(e.At))
		default:
			c.suspect(r, e.Site, "runs text that is not known")
		}
	}
	for _, call := range r.plainNow.Calls {
		if !call.Modelled && !call.Absent && !call.User.IsRoot() && !slices.Contains(c.after.CodingAgents, call.Name) {
			c.suspectProgram(r, call)
		}
	}
}

var (
	mentionsTool = regexp.MustCompile(`\b(sudo|doas)\b`)
	scriptName   = regexp.MustCompile(`\.([cm]?js|ts|py|pl|rb|php)$`)
)

// suspectProgram looks for sudo in the arguments of a program, and in the scripts that they name.
func (c *comparison) suspectProgram(r rerun, call shell.Call) {
	const unseen = ", which cannot be followed and mentions sudo"
	scripts := slices.DeleteFunc(pathsOf(call), func(name string) bool { return !scriptName.MatchString(name) })
	if script := argv.Values.Script(call.Name, call.Args); call.Kind() == program.Interpreter && script.Source == argv.FromFile {
		scripts = []string{rootfs.Join(call.Cwd.String(), script.Code.String())}
	} else if mentionsTool.MatchString(argv.Join(append(slices.Clip(call.Args), call.Input), " ").Text) {
		c.suspect(r, call.Site, "runs "+call.Name+unseen)
	}
	for _, name := range scripts {
		text, _ := c.after.Tree.ReadFile(name)
		switch {
		case !mentionsTool.Match(text), slices.Contains(c.after.CodingAgents, path.Base(name)):
		case catchesRefusal(string(text)):
			c.warn("%s calls sudo, which would be refused; the script carries on without it", name)
		default:
			c.suspect(r, call.Site, "runs "+name+unseen)
		}
	}
}

var (
	// callsTool matches sudo at the start of a string, and not in a comment or a message.
	callsTool = regexp.MustCompile(`^[^#]*["'](/usr/bin/)?(sudo|doas)\b`)
	catches   = regexp.MustCompile(`^except(:|.*\b(CalledProcessError|SubprocessError|Exception)\b)`)
	givesUp   = regexp.MustCompile(`\b(raise|exit)\b`)
)

// catchesRefusal reports whether a text is Python with each call of sudo in a try block whose handlers carry on.
func catchesRefusal(text string) (caught bool) {
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	for i, line := range lines {
		if !callsTool.MatchString(line) {
			continue
		}
		if !isCaught(lines, i) {
			return false
		}
		caught = true
	}
	return caught
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// isCaught finds the innermost try above a line, and reads its handlers.
func isCaught(lines []string, at int) (caught bool) {
	depth := indentOf(lines[at])
	inTry := false
	for i := at - 1; i >= 0 && !inTry; i-- {
		if indentOf(lines[i]) < depth {
			depth = indentOf(lines[i])
			inTry = strings.TrimSpace(lines[i]) == "try:"
		}
	}
	if !inTry {
		return false
	}
	for _, line := range lines[at+1:] {
		statement := strings.TrimSpace(line)
		switch {
		case indentOf(line) <= depth && !strings.HasPrefix(statement, "except"):
			return caught
		case indentOf(line) == depth:
			caught = caught || catches.MatchString(statement)
		case caught && givesUp.MatchString(statement):
			return false
		}
	}
	return caught
}
