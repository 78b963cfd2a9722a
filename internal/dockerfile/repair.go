package dockerfile

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// A Fault is a finding in a sketch.
type Fault struct {
	// Line is that of the cause, and 0 for the base.
	Line int
	// Path and Key are the finding's own, and Agent is the account that it is about.
	Path, Key, Agent string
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
	// sudoCall matches sudo as a command, and not as a package or a group.
	sudoCall = regexp.MustCompile(`(?m)(^|[;&|(\["'!]|\b(then|else|do|if|exec|nohup))[ \t]*(/usr/bin/)?(sudo|doas)(",|[ \t]+[-/.a-z"$])`)
)

// Repairs returns the edits that are worth trying, or the reason why none is safe.
func (f *File) Repairs(sketch *Sketch, fault Fault) (repairs []Repair, withheld string) {
	group := fault.Key
	if (grantFile.MatchString(fault.Path) || groupFile.MatchString(fault.Path)) && f.usesSudo(sketch) {
		return nil, "the build or a file that it copies calls sudo or doas, so the Dockerfile is not edited"
	}
	if fault.Line == 0 {
		return f.repairsOfBase(sketch, fault, group), ""
	}
	for _, in := range instructionsOf(f.content) {
		if in.holds(fault.Line) && (in.is("copy") || in.is("add")) {
			repairs = append(repairs, repairsOfCopy(in, fault)...)
		}
	}
	for _, s := range statementsOf(f.content) {
		if !s.in.holds(fault.Line) {
			continue
		}
		switch {
		case groupFile.MatchString(fault.Path):
			repairs = append(repairs, Repair{"takes " + group + " out of the account's groups", withoutGroup(s, group)})
		case grantFile.MatchString(fault.Path) && grantFile.MatchString(s.written()):
			repairs = append(repairs, Repair{"drops the command that writes the rule", withoutGrant(s)})
		case fault.Path == "/etc/shadow" && s.calls("chpasswd", "passwd"):
			repairs = append(repairs, Repair{"drops the command that sets the password", s.dropped()})
		case s.calls("chmod", "chown", "chgrp", "setcap"):
			repairs = append(repairs, Repair{"leaves " + fault.Path + " as it was", withoutOperand(s, fault.Path)})
		}
	}
	return slices.DeleteFunc(repairs, func(r Repair) bool { return r.Content == nil }), ""
}

// usesSudo reports whether the build, or what it leaves to run, may rely on a grant.
func (f *File) usesSudo(sketch *Sketch) bool {
	for _, in := range instructionsOf(f.content) {
		if (in.is("run") || in.is("cmd") || in.is("entrypoint") || in.is("healthcheck")) && sudoCall.MatchString(in.script) {
			return true
		}
		copiesCall := func(l sketchLayer) bool { return in.holds(l.first) && sudoCall.Match(l.content) }
		if (in.is("copy") || in.is("add")) && slices.ContainsFunc(sketch.layers, copiesCall) {
			return true
		}
	}
	return false
}

// withoutGrant drops a statement that writes a rule, and those that only tend its file. If anything
// else may need the file, it is still made, but empty.
func withoutGrant(s statement) []byte {
	file := s.written()
	if file == "/etc/sudoers" || s.calls("sed") {
		return s.dropped()
	}
	tends := func(other statement) bool {
		operands := other.operands()
		return other.calls("chmod", "chown", "visudo") && len(operands) <= 2 && slices.Index(operands, file) == len(operands)-1 && len(operands) > 0
	}
	content := s.dropped()
	for {
		all := statementsOf(content)
		i := slices.IndexFunc(all, tends)
		if i < 0 {
			break
		}
		content = all[i].dropped()
	}
	rest := quoting.Replace(string(content))
	if strings.Contains(rest, file) || strings.Contains(rest, ".d/*") {
		return s.replaced(`touch "` + strings.NewReplacer(`"`, "", "'", "").Replace(s.writtenWord()) + `"`)
	}
	return content
}

// writtenWord returns the file that a statement writes, as it is spelt there.
func (s statement) writtenWord() (word string) {
	syntax.Walk(s.last(), func(node syntax.Node) bool {
		if w, ok := node.(*syntax.Word); ok && s.plain(w) == s.written() {
			word = s.source(w)
		}
		return true
	})
	return word
}

var groupsFlag = regexp.MustCompile(`^(-[a-zA-Z]*G|--groups)$`)

// withoutGroup takes a group out of a list, or drops the flag or the command that names it alone.
func withoutGroup(s statement, group string) []byte {
	if s.calls("adduser", "addgroup", "gpasswd") {
		operands := s.operands()
		if len(operands) == 2 && operands[1] == group && (s.calls("gpasswd") || !strings.Contains(s.source(s), " -")) {
			return s.dropped()
		}
	}
	_, args := s.call()
	for i, arg := range args {
		list, joined := strings.CutPrefix(s.plain(arg), "--groups=")
		groups := strings.Split(list, ",")
		afterFlag := i > 0 && groupsFlag.MatchString(s.plain(args[i-1]))
		if !s.calls("useradd", "usermod") || !joined && !afterFlag || !slices.Contains(groups, group) {
			continue
		}
		if len(groups) > 1 {
			name := regexp.QuoteMeta(group)
			entry := regexp.MustCompile(`,` + name + `(,|["']|$)|(^|[="'])` + name + `,`)
			return s.in.with(startOf(arg), endOf(arg), entry.ReplaceAllString(s.source(arg), "$1$2"))
		}
		if s.calls("usermod") && len(s.operands()) <= 2 {
			return s.dropped()
		}
		if joined {
			return s.without(arg, arg)
		}
		flag := strings.TrimSuffix(s.plain(args[i-1]), "G")
		if flag == "-" || flag == "--groups" {
			return s.without(args[i-1], arg)
		}
		return s.in.with(startOf(args[i-1]), endOf(arg), flag)
	}
	return nil
}

// without returns the Dockerfile without some words of a statement, and the space before them.
func (s statement) without(first, last *syntax.Word) []byte {
	start := startOf(first)
	if s.in.text()[start-1] == ' ' {
		start--
	}
	return s.in.with(start, endOf(last), "")
}

// withoutOperand spares a file from a command that opens it. A wider tree stays, as the image may need it open.
func withoutOperand(s statement, file string) []byte {
	_, args := s.call()
	for _, arg := range args {
		name := path.Clean(s.plain(arg))
		if name != file && (name != path.Dir(file) || path.Dir(name) != "/etc") {
			continue
		}
		if len(s.operands()) == 2 {
			return s.dropped()
		}
		return s.without(arg, arg)
	}
	return nil
}

var (
	chownFlag = regexp.MustCompile(`[ \t]+--chown=\S+`)
	chmodFlag = regexp.MustCompile(`--chmod=["']?0?[0-7]{3}`)
)

// repairsOfCopy only changes what goes to /etc. Elsewhere the agent may need to own its files.
func repairsOfCopy(in instruction, fault Fault) []Repair {
	text := in.text()
	if !strings.HasPrefix(fault.Path, "/etc/") || grantFile.MatchString(fault.Path) {
		return nil
	}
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
	const summary = "copies the file as root's alone to write"
	repairs := []Repair{{summary, in.with(0, len(text), closed)}}
	if !chmodFlag.MatchString(text) { // A private file must stay readable, and a directory that COPY creates gets the same mode.
		repairs = append(repairs, Repair{summary, in.with(0, len(text), chownFlag.ReplaceAllString(text, " --chmod=755"))})
	}
	return repairs
}

// repairsOfBase undoes what the base brings, which no line of the Dockerfile can be made to leave out.
func (f *File) repairsOfBase(sketch *Sketch, fault Fault, group string) []Repair {
	var command []string
	switch {
	case path.Dir(fault.Path) == "/etc/sudoers.d":
		command = argv.Quote("rm", "-f", fault.Path)
	case groupFile.MatchString(fault.Path):
		command = slices.Concat(argv.Quote("gpasswd", "-d", fault.Agent, group), []string{"||"}, argv.Quote("delgroup", fault.Agent, group))
	default:
		return nil
	}
	lines := []string{"RUN " + strings.Join(command, " ")}
	if user := sketch.Image.Config.User; user != "" {
		lines = []string{"USER root", lines[0], "USER " + user}
	}
	if !plainLine.MatchString(strings.Join(lines, " ")) {
		return nil
	}
	return []Repair{{"undoes what the base image brings", f.appended(lines...)}}
}

// plainLine keeps names from an image from being read as anything but names.
var plainLine = regexp.MustCompile(`^[\w./:|@ -]+$`)

// UserRepairs returns the Dockerfile with USER for each account that may be the agent's.
func (f *File) UserRepairs(named string) (repairs []Repair, withheld string) {
	var names []string
	for _, s := range statementsOf(f.content) {
		if operands := s.operands(); s.calls("useradd", "adduser") && len(operands) > 0 {
			names = append(names, operands[0], operands[len(operands)-1])
		}
	}
	for _, in := range instructionsOf(f.content) {
		if in.is("entrypoint") && (strings.Contains(in.script, "/") || strings.Contains(in.script, ".sh")) {
			return nil, "the entrypoint may need root, so the Dockerfile is not edited"
		}
		if in.is("user") {
			names = append(names, strings.TrimSpace(in.script))
		}
	}
	if named != "" {
		names = []string{named}
	}
	for _, name := range slices.Backward(slices.Compact(names)) {
		repairs = append(repairs, Repair{"adds USER " + name, f.appended("USER " + name)})
	}
	return repairs, ""
}

// appended returns the Dockerfile with more instructions at the end of the final stage.
func (f *File) appended(lines ...string) []byte {
	newline := "\n"
	if bytes.Contains(f.content, []byte("\r\n")) {
		newline = "\r\n"
	}
	var last instruction
	stage := -1
	for _, in := range instructionsOf(f.content) {
		if in.is("from") {
			stage++
		}
		if stage == f.final {
			last = in
		}
	}
	text := strings.Join(lines, newline) + newline
	if !strings.HasSuffix(last.text(), "\n") {
		text = newline + text
	}
	return last.with(len(last.text()), len(last.text()), text)
}

// With returns the same build of a Dockerfile with other content.
func (f *File) With(content []byte) (*File, error) {
	return parse(f.Path, content, f.Build)
}
