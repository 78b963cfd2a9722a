package secret

import (
	"bytes"
	"regexp"
	"strings"
)

const (
	quotedText = `'[^']*'|"(?:\\.|[^"\\])*"`
	shellWord  = `((?:` + quotedText + `|\$\([^)]*\)|[^\s;&|'")])+)`
	arguments  = `((?:` + quotedText + `|[^|;&\n'"])+)`
	options    = `(?:[^|;&\n]|\\\n)*?`
	printer    = `\b(?:echo|printf|yes)[ \t]+(?:-[neE]+[ \t]+)*`
	// reader matches the programs that take a password on their standard input.
	reader = `(?:\b(?:ch|smb|vnc|ht)?passwd\b|\bnewusers\b|\bsudo[ \t]+-k?S|-stdin\b)`
	// piped matches a pipe into one. A path that is only an argument, as for tee, does not count.
	piped = `\|(?:\s|\\\n)*(?:(?:[^|;&\n]*?[ \t])?(?:/\S*bin/)?` + `(?:(?:ch|smb|vnc|ht)?passwd|newusers|sudo[ \t]+-k?S|--[\w-]*stdin)\b)`
)

// A passwordForm is one way to hand a program a password. Its pattern's first group holds it.
type passwordForm struct {
	needs   string // the text holds a word of each line, so that most texts need no pattern
	pattern func() *regexp.Regexp
}

const readers = "passwd newusers -S -kS stdin\n"

var passwordForms = []passwordForm{
	{readers + "echo printf yes\n|", lazyPattern(printer + arguments + piped)},
	{readers + "echo printf yes\n|", lazyPattern(`[({]\s*` + printer + `([^(){}]*)[)}]\s*` + piped)},
	{readers + "<<<", lazyPattern(reader + options + `<<<[ \t]*\$?` + shellWord)},
	{readers + "<<", lazyPattern(`(?:` + reader + `[^\n<]*<<-?[ \t]*['"]?\w+['"]?|<<-?[ \t]*['"]?\w+['"]?[ \t]*` + piped + `)[^\n]*\n((?s:.*?))(?:\n\s*[A-Z_]+(?:\n|$)|$)`)},
	{"chpasswd", lazyPattern(printer + `(?:'[^':\s]+:|"[^":\s]+:|[\w$-]+:)([^/\s'"][^\s'"]*)`)},
	{
		"useradd usermod groupadd groupmod adduser login\n-p -mp -Mp -rp -Up -Np -op",
		lazyPattern(`\b(?:useradd|usermod|groupadd|groupmod|adduser|(?:docker|podman|buildah|skopeo|registry|oras|az|oc) login)\b` + options + `[ \t]-[mMrUNo]?p[ \t=]*` + shellWord),
	},
	{"sshpass", lazyPattern(`\bsshpass[ \t]+-p[ \t]*` + shellWord)},
	{"mysql mariadb\n-p", lazyPattern(`\b(?:mysql|mariadb)\w*` + `[ \t](?:` + options + `[ \t])?-p` + shellWord)},
	{"openssl mkpasswd htpasswd\npasswd", lazyPattern(`\b(?:openssl[ \t]+passwd|mkpasswd|htpasswd[ \t]+-\w*b\w*)[ \t]+((?:` + quotedText + `|[^|;&\n'")>` + "`" + `])+)`)},
	{"curl", lazyPattern(`\bcurl\b` + options + `[ \t](?:-\w*u|--user|--proxy-user)[ \t=]*['"]?[^\s:'"]*:([^\s'"]+)`)},
	{"PASSWORD password IDENTIFIED identified\n'\nUSER user ROLE role", lazyPattern(`(?i)(?:password|identified by) '([^']+)'`)},
}

func (f passwordForm) possibleIn(text []byte) bool {
	for words := range strings.Lines(f.needs) {
		found := false
		for word := range strings.FieldsSeq(words) {
			found = found || bytes.Contains(text, []byte(word))
		}
		if !found {
			return false
		}
	}
	return true
}

var (
	account = lazyPattern(`^\$?['"]?[\w${}.-]+:`)
	word    = lazyPattern(`\\n|[^\s'":\\]+`)
)

// commandPasswords finds the passwords that commands are given. One that is not random is
// left to the rule on weak passwords, and only masked.
func (s *search) commandPasswords() {
	for _, form := range passwordForms {
		if !form.possibleIn(s.text) {
			continue
		}
		for _, match := range form.pattern().FindAllSubmatchIndex(s.text, -1) {
			given := span{match[2], match[3]}
			if s.place.reading == masking {
				s.maskGiven(given)
				continue
			}
			for _, w := range word().FindAllIndex(given.of(s.text), -1) {
				if at := (span{given.start + w[0], given.start + w[1]}); !HasPasswordHash(at.of(s.text)) {
					s.judge(passwordName, at, false)
				}
			}
		}
	}
}

// maskGiven leaves the account and the quotes of 'account:password' to be read.
func (s *search) maskGiven(given span) {
	given.end = max(given.start, whitespace.skipBack(s.text, given.end, given.size()))
	text := given.of(s.text)
	if len(text) > 2 && (text[0] == '"' || text[0] == '\'') && bytes.IndexByte(text[1:], text[0]) == len(text)-2 {
		given = span{given.start + 1, given.end - 1}
	}
	if bytes.Contains(s.text, []byte("chpasswd")) {
		given.start += len(account().Find(given.of(s.text)))
	}
	if !noPassword().Match(given.of(s.text)) {
		s.add(identity{kind: password}, given)
	}
}

// noPassword matches a variable, and the marks of a locked account.
var noPassword = lazyPattern(`^(?:\$\{?[A-Z_]+\}?|['"*!]*)$`)
