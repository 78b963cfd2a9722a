package secret

import (
	"bytes"
	"slices"
	"strings"
)

var (
	passwordWords = strings.Fields("password passwd passphrase pass pwd pw pgpassword sshpass rootpw")
	// With one of these, the name is that of a switch, as in ALLOW_EMPTY_PASSWORD, or of a step, as in FIRST_PASS.
	switchWords = strings.Fields(`allow enable enabled disable use require skip no ask prompt random generate empty show hide
		with without has reset change force expire check save store first second multi single two proxy`)
	// modeValues choose how a password is treated.
	modeValues = strings.Fields("enabled disabled required optional auto random prompt always never unset")
)

// plainPassword adds the value of a variable that is named like a password, even if it is a plain word.
func (s *search) plainPassword(name string, at span) {
	words := splitWords([]byte(name))
	value := at.of(s.text)
	switch {
	case meaningOf([]byte(name)) != passwordName:
	case !slices.ContainsFunc(words, func(w string) bool { return slices.Contains(passwordWords, w) }):
	case slices.ContainsFunc(words, func(w string) bool { return slices.Contains(switchWords, w) }):
	case !isPassword(value), isSwitch(value), value[0] == '/', slices.Contains(modeValues, string(bytes.ToLower(value))):
	default:
		s.add(identity{kind: password, guessable: true, weak: true, value: string(value)}, at)
	}
}

var (
	// declarations matches the part of a history entry that lists variables.
	declarations = lazyPattern(`^(?:(?:RUN )?\|\d+ (.*?) /|(?:/bin/sh -c #\(nop\) +)?(?:ARG|ENV) (.*))`)
	declaration  = lazyPattern(`(\w+)=(\S+)`)
)

// buildArguments finds the plain passwords in the ARG and ENV values that an entry of the history records.
func (s *search) buildArguments() {
	list := declarations().FindSubmatchIndex(s.text)
	if list == nil {
		return
	}
	start := max(list[2], list[4])
	end := max(list[3], list[5])
	for _, m := range declaration().FindAllSubmatchIndex(s.text[start:end], -1) {
		s.plainPassword(string(s.text[start+m[2]:start+m[3]]), span{start + m[4], start + m[5]})
	}
}
