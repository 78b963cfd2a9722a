package verify

import "testing"

func TestFailuresAreAlikeByTheirOutcome(t *testing.T) {
	source := &failure{mainStep, "exits with 1", "12:01 \x1b[31mno network\x1b[0m\r\n\x1b[?25h"}
	for other, want := range map[failure]bool{
		{mainStep, "exits with 1", "\x1b]0;title\await\r12:02 no network\r\n\x1b[2K\x1b(B"}: true,
		{mainStep, "exits with 1", "12:02 permission denied\r\n\x1b[?25h"}:                  false,
		{mainStep, "exits with 2", source.output}:                                           false,
		{"postStartCommand", "exits with 1", source.output}:                                 false,
	} {
		if other.isLike(source) != want {
			t.Errorf("%q is like %q: want %v", other, *source, want)
		}
	}
}

func TestRefusalsAreSeen(t *testing.T) {
	for line, want := range map[string]bool{
		"sudo: a password is required":                                  true,
		"sudo: a terminal is required to read the password":             true,
		"sudo-rs: I'm sorry agent. I'm afraid I can't do that":          true,
		"\x1b[1magent is not in the sudoers file.":                      true,
		"Sorry, user agent is not allowed to execute '/bin/id' as root": true,
		"doas: Operation not permitted":                                 true,
		"[sudo] password for agent: ":                                   true,
		"sudo: unable to resolve host 1f2e: Temporary failure":          false,
		"no sudo is required":                                           false,
	} {
		if got := len(refusalsIn("first\r\n"+line)) > 0; got != want {
			t.Errorf("%q: got %v", line, got)
		}
	}
}
