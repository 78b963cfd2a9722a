package secret

import (
	"bytes"
	"regexp"
	"slices"
)

const (
	quotedText = `'[^']*'|"(?:\\.|[^"\\])*"`
	shellWord  = `((?:` + quotedText + `|\$\([^)]*\)|[^\s;&|'")])+)`
	arguments  = `((?:` + quotedText + `|[^|;&\n'"])+)`
	options    = `(?:[^|;&\n]|\\\n)*?`
	printer    = `\b(?:echo|printf|yes)[ \t]+(?:-[neE]+[ \t]+)*`
	// reader matches the programs that take a password on their standard input.
	reader = `(?:\b(?:ch|smb|vnc|ht)?passwd\b|\bnewusers\b|\bsudo[ \t]+-\w*S|-stdin\b)`
	// piped matches a pipe into one. A path that is only an argument, as for tee, does not count.
	piped = `\|(?:\s|\\\n)*(?:(?:[^|;&\n]*?[ \t])?(?:/\S*bin/)?` + `(?:(?:ch|smb|vnc|ht)?passwd|newusers|sudo[ \t]+-\w*S|--[\w-]*stdin)\b)`
)

// A passwordForm is one way to hand a program a password. Its pattern's first group holds it.
type passwordForm struct {
	needs   []string // one of them is in the text, so that most texts need no pattern
	pattern func() *regexp.Regexp
}

var readers = []string{"passwd", "newusers", "sudo -", "stdin"}

var passwordForms = []passwordForm{
	{readers, lazyPattern(printer + arguments + piped)},
	{readers, lazyPattern(`[({]\s*` + printer + `([^(){}]*)[)}]\s*` + piped)},
	{readers, lazyPattern(reader + options + `<<<[ \t]*\$?` + shellWord)},
	{readers, lazyPattern(`(?:` + reader + `[^\n<]*<<-?[ \t]*['"]?\w+['"]?|<<-?[ \t]*['"]?\w+['"]?[ \t]*` + piped + `)[^\n]*\n((?s:.*?))(?:\n\s*[A-Z_]+(?:\n|$)|$)`)},
	{[]string{"chpasswd"}, lazyPattern(printer + `(?:'[^':\s]+:|"[^":\s]+:|[\w$-]+:)([^/\s'"][^\s'"]*)`)},
	{
		[]string{"useradd", "usermod", "groupadd", "groupmod", "adduser", " login "},
		lazyPattern(`\b(?:useradd|usermod|groupadd|groupmod|adduser|(?:docker|podman|buildah|skopeo|registry|oras|az|oc) login)\b` + options + `[ \t]-[mMrUNo]*p[ \t=]*` + shellWord),
	},
	{[]string{"sshpass"}, lazyPattern(`\bsshpass[ \t]+-p[ \t]*` + shellWord)},
	{[]string{"mysql", "mariadb"}, lazyPattern(`\b(?:mysql|mariadb)\w*` + `[ \t](?:` + options + `[ \t])?-p` + shellWord)},
	{[]string{"passwd"}, lazyPattern(`\b(?:openssl[ \t]+passwd|mkpasswd|htpasswd[ \t]+-\w*b\w*)[ \t]+((?:` + quotedText + `|[^|;&\n'")>` + "`" + `])+)`)},
	{[]string{"curl"}, lazyPattern(`\bcurl\b` + options + `[ \t](?:-\w*u|--user|--proxy-user)[ \t=]*['"]?[^\s:'"]*:([^\s'"]+)`)},
	{[]string{"PASSWORD '", "password '", "IDENTIFIED BY", "identified by"}, lazyPattern(`(?i)(?:password|identified by) '([^']+)'`)},
}

var (
	account = lazyPattern(`^\$?['"]?[\w${}.-]+:`)
	word    = lazyPattern(`\\n|[^\s'":\\]+`)
)

// commandPasswords finds the passwords that commands are given. One that is not random is
// left to the rule on weak passwords, and only masked.
func (s *search) commandPasswords() {
	for _, form := range passwordForms {
		if !slices.ContainsFunc(form.needs, func(need string) bool { return bytes.Contains(s.text, []byte(need)) }) {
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
	if text = bytes.Trim(given.of(s.text), "${}"); len(text) > 0 && (s.text[given.start] != '$' || !identifier.all(text) || !isEnvName(text)) {
		s.add(identity{kind: password}, given)
	}
}
