package dockerfile

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/linux/argv"
)

// A Fault is a finding in a sketch that one line of the Dockerfile causes.
type Fault struct {
	Line int
	// Path and Key are the finding's own.
	Path, Key string
	// Rules are the lines that the repair of the image adds to the file, and Mode is what it leaves.
	Rules []string
	Mode  fs.FileMode
}

// A Repair is a Dockerfile that may lack a fault. Only judging it tells.
type Repair struct {
	// Summary completes "fix ...".
	Summary string
	Content []byte
}

var (
	grantFile = regexp.MustCompile(`^/etc/(sudoers|doas)`)
	groupFile = regexp.MustCompile(`^/etc/(group|gshadow)$`)
)

// Repairs returns the edits of a fault's own line that no later step of any build can miss, the best first.
// Whether one changes more than it should is for [Sketch.LiesOnTheWay] to tell.
func (f *File) Repairs(fault Fault) (repairs []Repair) {
	if !f.servesOnlyFinal(fault.Line) {
		return nil
	}
	add := func(summary string, content []byte) {
		if content != nil {
			repairs = append(repairs, Repair{summary, content})
		}
	}
	inEtc := strings.HasPrefix(fault.Path, "/etc/") // Elsewhere the agent may need to own its files.
	for _, in := range f.instructions() {
		if in.holds(fault.Line) && (in.is("copy") || in.is("add")) && inEtc && f.firstNeed(fault.Line, in.end) == 0 {
			add("copies the file as root's alone to write", copyForRoot(in))
		}
	}
	for _, s := range f.statements() {
		switch file, _ := s.written(); {
		case !s.in.holds(fault.Line) || f.firstNeed(fault.Line, s.in.start+endOf(s.Cmd)) > 0:
		case groupFile.MatchString(fault.Path):
			add("takes "+fault.Key+" out of the account's groups", withoutGroup(s, fault.Key))
		case grantFile.MatchString(fault.Path) && grantFile.MatchString(file.text) && len(fault.Rules) > 0:
			add("narrows the rule to what start-up runs", writing(s, fault.Rules))
		case grantFile.MatchString(fault.Path) && grantFile.MatchString(file.text):
			add("drops the command that writes the rule", dropStatementsOn(s.dropped(), file.text))
		case fault.Path == "/etc/shadow" && s.calls("chpasswd", "passwd"):
			add("drops the command that sets the password", s.dropped())
		case s.calls("chmod") && len(s.operands) > 1 && !onlyOpens.MatchString(s.operands[0].text):
			add("tightens the mode of "+fault.Path, withMode(s, fault))
		case s.calls("chmod", "setcap"), s.calls("chown", "chgrp") && inEtc:
			add("leaves "+fault.Path+" as it was", withoutOperand(s, fault.Path))
		}
	}
	return repairs
}

var (
	namesRules = regexp.MustCompile(`sudoers|doas\.`)
	makesDir   = regexp.MustCompile(`mkdir( -\w+)* /etc/(sudoers|doas)\.d\s`)
)

// dropStatementsOn drops the statements that only act on a file of rules which is no longer written. It returns nil
// if anything else names such a file, since a variable or a pattern may stand for this one.
func dropStatementsOn(content []byte, file string) []byte {
	instructions := instructionsOf(content)
	all := statementsOf(instructions)
	i := slices.IndexFunc(all, func(s statement) bool {
		return s.calls("chmod", "chown", "visudo") && len(s.operands) <= 2 && s.lastOperand().text == file
	})
	if i >= 0 {
		return dropStatementsOn(all[i].dropped(), file)
	}
	for _, in := range instructions {
		if namesRules.MatchString(makesDir.ReplaceAllString(in.text(), "")) {
			return nil
		}
	}
	return content
}

var (
	// onlyOpens matches a mode that gives nothing which a program needs to run.
	onlyOpens = regexp.MustCompile(`^[ugoa]*\+[sw]+$`)
	octalMode = regexp.MustCompile(`^[0-7]{3,4}$`)
)

// withMode has a chmod of one file give it no bit that its repair clears.
func withMode(s statement, fault Fault) []byte {
	mode := s.operands[0]
	namesOnlyIt := len(s.options) == 0 && len(s.operands) == 2 && path.Clean(s.operands[1].text) == fault.Path
	if !namesOnlyIt || !octalMode.MatchString(mode.text) {
		return nil
	}
	bits, _ := strconv.ParseInt(mode.text, 8, 64) // It has just been matched.
	allowed := (&layer.Meta{Mode: fault.Mode}).Header("").Mode
	return s.in.with(startOf(mode), endOf(mode), fmt.Sprintf("%0*o", len(mode.text), bits&allowed))
}

// writing has a statement write other rules to its file.
func writing(s statement, rules []string) []byte {
	if slices.ContainsFunc(rules, unknown.In) || s.calls("sed") {
		return nil
	}
	file, appends := s.written()
	operator := " > "
	if appends {
		operator = " >> "
	}
	return s.replaced(`printf '%s\n' ` + strings.Join(argv.Quote(rules...), " ") + operator + s.source(file))
}

// withoutGroup takes a group out of a list, or drops the flag or the command that names it alone.
func withoutGroup(s statement, group string) []byte {
	joins := s.calls("adduser", "addgroup") && len(s.operands) == 2 || s.calls("gpasswd") && s.options.Has("a add")
	if joins && s.lastOperand().text == group {
		return s.dropped()
	}
	list := s.options.Value("G groups")
	groups := strings.Split(list.text, ",")
	if !s.calls("useradd", "usermod") || !slices.Contains(groups, group) {
		return nil
	}
	if len(groups) > 1 {
		name := regexp.QuoteMeta(group)
		entry := regexp.MustCompile(`,` + name + `(,|["']|$)|(^|[="'G])` + name + `,`)
		return s.in.with(startOf(list), endOf(list), entry.ReplaceAllString(s.source(list), "$1$2"))
	}
	i := slices.IndexFunc(s.args, func(arg word) bool { return arg.Word == list.Word })
	if s.args[i] == list { // The list is a word of its own.
		i--
	}
	flag := strings.TrimSuffix(strings.TrimSuffix(s.args[i].text, group), "=")
	switch {
	case s.calls("usermod") && len(s.options) == len(s.options.All("a append G groups")):
		return s.dropped()
	case s.calls("usermod"): // It refuses -a without -G.
		return s.in.with(startOf(s.args[i]), endOf(list), flag+` ""`)
	case flag == "-G" || flag == "--groups":
		return s.without(s.args[i], list)
	}
	return s.in.with(startOf(s.args[i]), endOf(list), strings.TrimSuffix(flag, "G"))
}

// withoutOperand spares a file from a command that opens it. A wider tree stays, as the image may need it open.
func withoutOperand(s statement, file string) []byte {
	for _, operand := range s.operands {
		name := path.Clean(operand.text)
		if name != file && (name != path.Dir(file) || path.Dir(name) != "/etc") {
			continue
		}
		if len(s.operands) == 2 {
			return s.dropped()
		}
		return s.without(operand, operand)
	}
	return nil
}

var (
	chownFlag = regexp.MustCompile(`[ \t]+--chown=\S+`)
	chmodFlag = regexp.MustCompile(`--chmod=["']?0?[0-7]{3}`)
)

// copyForRoot has an instruction leave its files for root alone to write.
func copyForRoot(in instruction) []byte {
	text := in.text()
	closed := chmodFlag.ReplaceAllStringFunc(chownFlag.ReplaceAllString(text, ""), func(flag string) string {
		const write = 2
		return flag[:len(flag)-2] + string([]byte{flag[len(flag)-2] &^ write, flag[len(flag)-1] &^ write})
	})
	if closed == text {
		return nil
	}
	return in.with(0, len(text), closed)
}
