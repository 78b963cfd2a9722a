package dockerfile

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/linux/argv"
)

// A Fault is a finding in a sketch that one line of the Dockerfile causes.
type Fault struct {
	Line int
	// Path and Key are the finding's own.
	Path, Key string
	// Narrowed returns the rules that could take the place of a grant.
	Narrowed func() []string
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

// IsGrant reports whether the fault may be what lets an account use sudo or doas.
func (f Fault) IsGrant() bool {
	return grantFile.MatchString(f.Path) || groupFile.MatchString(f.Path) || f.Path == "/etc/shadow"
}

// Repairs returns the edits that are worth trying, the best first.
func (f *File) Repairs(fault Fault) (repairs []Repair) {
	add := func(summary string, content []byte) {
		if content != nil {
			repairs = append(repairs, Repair{summary, content})
		}
	}
	for _, in := range f.instructions() {
		switch {
		case !in.holds(fault.Line) || !in.is("copy") && !in.is("add"):
		case grantFile.MatchString(fault.Path):
			add("drops the instruction that copies the rule", withoutCopy(in, fault.Path))
		case strings.HasPrefix(fault.Path, "/etc/"): // Elsewhere the agent may need to own its files.
			for _, content := range copiesForRoot(in) {
				add("copies the file as root's alone to write", content)
			}
		}
	}
	for _, s := range f.statements() {
		switch file, _ := s.written(); {
		case !s.in.holds(fault.Line):
		case groupFile.MatchString(fault.Path):
			add("takes "+fault.Key+" out of the account's groups", withoutGroup(s, fault.Key))
		case grantFile.MatchString(fault.Path) && grantFile.MatchString(file.text):
			add("drops the command that writes the rule", withoutGrant(s))
			add("narrows the rule to what start-up runs", writing(s, fault.Narrowed()))
		case fault.Path == "/etc/shadow" && s.calls("chpasswd", "passwd"):
			add("drops the command that sets the password", s.dropped())
		case s.calls("chmod", "chown", "chgrp", "setcap"):
			add("leaves "+fault.Path+" as it was", withoutOperand(s, fault.Path))
		}
	}
	return repairs
}

// withoutGrant drops a statement that writes a rule. If anything else may need the file, it is still made, but empty.
func withoutGrant(s statement) []byte {
	file, _ := s.written()
	if file.text == "/etc/sudoers" || s.calls("sed") {
		return s.dropped()
	}
	if content := untended(s.dropped(), file.text); content != nil {
		return content
	}
	return s.replaced(`touch "` + strings.NewReplacer(`"`, "", "'", "").Replace(s.source(file)) + `"`)
}

// withoutCopy drops an instruction that copies nothing but rules.
func withoutCopy(in instruction, file string) []byte {
	destination := in.Node
	for destination.Next != nil {
		destination = destination.Next
	}
	if !grantFile.MatchString(destination.Value) {
		return nil
	}
	return untended(in.with(0, len(in.text()), ""), file)
}

// untended drops the statements that only tend a file which is no longer made. It returns nil if any other names it.
func untended(content []byte, file string) []byte {
	all := statementsOf(instructionsOf(content))
	i := slices.IndexFunc(all, func(s statement) bool {
		return s.calls("chmod", "chown", "visudo") && len(s.operands) <= 2 && s.lastOperand().text == file
	})
	if i >= 0 {
		return untended(all[i].dropped(), file)
	}
	if rest := quoting.Replace(string(content)); strings.Contains(rest, file) || strings.Contains(rest, ".d/*") {
		return nil
	}
	return content
}

// writing has a statement write other rules to its file.
func writing(s statement, rules []string) []byte {
	if len(rules) == 0 || slices.ContainsFunc(rules, unknown.In) || s.calls("sed") {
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

// copiesForRoot returns the ways in which an instruction can leave its files for root alone to write.
func copiesForRoot(in instruction) [][]byte {
	text := in.text()
	closed := chmodFlag.ReplaceAllStringFunc(chownFlag.ReplaceAllString(text, ""), func(flag string) string {
		others := "44"
		if strings.ContainsAny(flag[len(flag)-3:len(flag)-2], "57") {
			others = "55"
		}
		return flag[:len(flag)-2] + others
	})
	if closed == text {
		return nil
	}
	ways := [][]byte{in.with(0, len(text), closed)}
	// A private file must stay readable, and a directory that COPY creates gets the same mode.
	if !chmodFlag.MatchString(text) {
		ways = append(ways, in.with(0, len(text), chownFlag.ReplaceAllString(text, " --chmod=755")))
	}
	return ways
}
