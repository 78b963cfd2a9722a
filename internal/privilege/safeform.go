package privilege

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

// Each piece of advice about a step of root's ends in a line that does the same work safely.

// quote returns a command as it is typed. What is not known of a word shows as an ellipsis.
func quote(words ...string) string { return strings.Join(argv.Quote(words...), " ") }

func commandOf(c shell.Call) []string {
	name := c.Name
	if c.Path != "" && !strings.HasSuffix(path.Dir(c.Path), "bin") {
		name = c.Path
	} else if c.Path != "" {
		name = path.Base(c.Path)
	}
	return append([]string{name}, texts(c.Args)...)
}

func (a acts) asAgent(c shell.Call) string {
	return quote(append([]string{"runuser", "-u", a.caller.String(), "--"}, commandOf(c)...)...)
}

func (a acts) safeWrite(w shell.Write) string {
	advice := "run the step as " + a.caller.String() + ": "
	if w.By != nil {
		return advice + a.asAgent(*w.By)
	}
	tee := shell.Call{Name: "tee", Args: []shell.Value{w.Path}}
	if w.Appends {
		tee.Args = slices.Insert(tee.Args, 0, shell.Literal("-a"))
	}
	return advice + "… | " + a.asAgent(tee) + " >/dev/null"
}

// safePermissions mends chmod or the like, which a link can lead away from name.
func (a acts) safePermissions(c shell.Call, name string) string {
	if c.Name != "chown" && c.Name != "chgrp" || c.HasFlag("reference") || name == "" {
		return "run the step as " + a.caller.String() + ": " + a.asAgent(c)
	}
	owner, top := c.Files()[0].String(), path.Clean(name)
	if !a.canRedirect(path.Dir(top)) && !c.HasFlag("R recursive") && !strings.Contains(top, shell.Unknown.String()) {
		return "follow no link: " + quote(c.Name, "-h", owner, top)
	}
	for top != "/" && (a.canRedirect(top) || strings.Contains(top, shell.Unknown.String())) {
		top = path.Dir(top)
	}
	return "start from a directory that " + a.caller.String() + " cannot replace: " + quote(c.Name, "-R", owner, top)
}

// installLine returns a package manager's command with a fixed package in place of the agent's choice.
func installLine(c shell.Call) string {
	words := slices.DeleteFunc(commandOf(c), func(word string) bool {
		return strings.ContainsAny(word, "/."+shell.Unknown.String()) || word == "-r" || word == "--"
	})
	return quote(append(words, "PACKAGE")...)
}
