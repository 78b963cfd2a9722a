package sudoers

import (
	"iter"
	"regexp"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

// A source is one parsed file.
type source struct {
	path    string
	content string
	entries []*entry
	// rejected holds the entries, or their ends, that sudo drops for a syntax error.
	rejected []*entry
	// unread says why sudo does not read the file, and is empty if it does.
	unread string
	// unfinished says that the last line is continued, past the end of the file.
	unfinished bool
}

func (s *source) text(at span) string { return s.content[at.start:at.end] }

// An entry is one logical line. Only the fields of its own kind are set.
type entry struct {
	source *source
	line   int
	// span covers whole lines.
	span

	// A user specification.
	users      []member
	privileges []*privilege

	// Defaults. The scope is the character after the keyword, or empty.
	scope    string
	binding  []member
	settings []*setting

	aliases []*alias
	include *include
}

func (e *entry) at() edit.Location { return edit.Location{Path: e.source.path, Line: e.line} }

var lineJoint = regexp.MustCompile(`(?:\\[ \t]*\r?\n|\s)+`)

func (e *entry) display() string {
	const maxLength = 1024
	text := e.source.text(span{e.start, min(e.end, e.start+maxLength)})
	if e.end-e.start > maxLength {
		// A word that is cut short could be a secret that nothing recognises any more.
		text = text[:strings.LastIndexAny(text, " \t\n")+1] + "..."
	}
	return strings.TrimSpace(lineJoint.ReplaceAllString(text, " "))
}

func (e *entry) specs() iter.Seq[*spec] {
	return func(yield func(*spec) bool) {
		for _, p := range e.privileges {
			for _, s := range p.specs {
				if !yield(s) {
					return
				}
			}
		}
	}
}

type include struct {
	path string
	dir  bool
}

// A member is one item of a list of users, hosts, groups or commands.
type member struct {
	kind    tokenKind
	name    string
	negated bool
	// at is where a name is written.
	at span
	// command is set for ALL and for a path in a list of commands.
	command *command
}

type aliasKind string

const (
	userAlias    aliasKind = "User_Alias"
	runAsAlias   aliasKind = "Runas_Alias"
	hostAlias    aliasKind = "Host_Alias"
	commandAlias aliasKind = "Cmnd_Alias"
)

type aliasKey struct {
	kind aliasKind
	name string
}

type alias struct {
	aliasKey
	members []member
	entry   *entry
}

// A privilege is the part of a user specification that applies to one list of hosts.
type privilege struct {
	hosts []member
	specs []*spec
	span
}

// A spec is one command or alias of a privilege, with what stands before it.
type spec struct {
	entry *entry
	span
	// own holds the attributes as written, and inherited those that apply.
	own, inherited attributes
	runAs          *runAs
	command        member
	// The options and the tags start where the next part does if there are none.
	optionsStart, tagsStart, commandStart int
}

// A runAs is what stands in parentheses. Without users, it lets the caller run as itself.
type runAs struct{ users, groups []member }

// An attribute is something that a spec passes on to the next.
type attribute struct {
	value string
	span
}

type attributeKind int

const (
	runAsList attributeKind = iota

	cwdOption
	chrootOption
	timeoutOption
	notBeforeOption
	notAfterOption
	roleOption
	typeOption
	appArmorOption

	passwordTag
	execTag
	setenvTag
	interceptTag
	inputTag
	outputTag
	mailTag
	followTag
)

// attributes is a map because most specs have one or two.
type attributes map[attributeKind]attribute

var (
	optionKinds = map[string]attributeKind{
		"CWD": cwdOption, "CHROOT": chrootOption, "TIMEOUT": timeoutOption, "NOTBEFORE": notBeforeOption,
		"NOTAFTER": notAfterOption, "ROLE": roleOption, "TYPE": typeOption, "APPARMOR_PROFILE": appArmorOption,
	}
	// tagKinds holds each tag without its NO.
	tagKinds = map[string]attributeKind{
		"PASSWD": passwordTag, "EXEC": execTag, "SETENV": setenvTag, "INTERCEPT": interceptTag,
		"LOG_INPUT": inputTag, "LOG_OUTPUT": outputTag, "MAIL": mailTag, "FOLLOW": followTag,
	}
)

func tagNames() []string {
	var names []string
	for name := range tagKinds {
		names = append(names, name, "NO"+name)
	}
	return names
}

// A setting is one item of a Defaults line.
type setting struct {
	entry *entry
	name  string
	// operator is "", "!", "=", "+=" or "-=".
	operator string
	value    string
	span
}
