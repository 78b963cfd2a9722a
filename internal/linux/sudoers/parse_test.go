package sudoers

import (
	"strings"
	"testing"
)

func TestSpellings(t *testing.T) {
	checkPolicies(t, system(t, ""), map[string]string{
		"  agent\tALL = ( root ) NOPASSWD : ALL  # why": rootAll,
		"agent ALL=\\\n  NOPASSWD: \\ \n ALL":           rootAll,
		`"agent" ALL=NOPASSWD:ALL`:                      rootAll,
		`\x61gent ALL=NOPASSWD:ALL`:                     rootAll,
		`"%ops" ALL=NOPASSWD:ALL`:                       rootAll,
		"!!agent ALL=NOPASSWD:ALL":                      rootAll,
		"# " + open:                                     "",
		"# a comment does not continue \\\n" + open:     rootAll,
		open + "\x00, !ALL":                             rootAll,

		`agent ALL=NOPASSWD: /bin/x a\,b  c\:d --k=v`:   "root /bin/x a,b c:d --k=v",
		`agent ALL=NOPASSWD: /my\ dir/x \* ""`:          `root /my dir/x \* ""`,
		"agent ALL=NOPASSWD: ^/bin/(a|b)$ ^-[a,b]$":     "root ^/bin/(a|b)$ ^-[a,b]$",
		"agent ALL=NOPASSWD: /usr/bin/sudoedit /etc/x":  "root sudoedit /etc/x",
		"agent ALL=TIMEOUT=1h5m CWD=~ NOPASSWD: /bin/x": "root /bin/x",
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	tree := system(t, "")
	for name, c := range map[string]struct{ text, want string }{
		"no final newline":                    {open, rootAll},
		"CRLF after ALL":                      {open + "\r\n", rootAll},
		"CRLF spoils a path":                  {"agent ALL=NOPASSWD: /bin/sh\r\n", ""},
		"CRLF spoils only the last privilege": {open + " : ALL=/bin/a *\r\n", rootAll},
		"CRLF hides a stray path":             {open + " /bin/a\r\n", rootAll},
		"CRLF spoils a denial too":            {open + "\r\nagent ALL=!ALL, !/bin/sh\r\n", rootAll},
		"a BOM joins the first name":          {"\uFEFF" + open + "\n", ""},
		"a BOM spoils only its line":          {"\uFEFF# a comment\n" + open + "\n", rootAll},
		"a backslash before the end":          {open + " \\\n", "doubt at /etc/sudoers:0"},
		"a comment without its newline":       {open + " # why", rootAll},
	} {
		if got := summary(withPolicy(tree, c.text)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRecoveryAfterAnError(t *testing.T) {
	checkPolicies(t, system(t, ""), map[string]string{
		"this is ( wrong\n" + open:                               rootAll,
		"agent ALL=\"unclosed\n" + open:                          rootAll,
		open + "\nagent ALL=!ALL,":                               rootAll,
		open + " extra":                                          "",
		"agent ALL=NOPASSWD: sh":                                 "",
		"agent ALL=TIMEOUT=soon NOPASSWD: ALL":                   "",
		"agent ALL=CWD=tmp NOPASSWD: ALL":                        "",
		"agent ALL=NOPASSWD: sha224:00 /bin/sh":                  "",
		"agent ALL=ALL\nDefaults !authenticate,":                 "root ALL password",
		"agent ALL=ALL\nDefaults unheard_of, !authenticate":      rootAll,
		"agent ALL=ALL\nDefaults authenticate=false":             "root ALL password",
		"User_Alias A = agent : B = (\nA ALL=NOPASSWD: ALL":      rootAll,
		"User_Alias A = agent\nUser_Alias A = x\nA ALL=/bin/one": "root /bin/one password",
	})
}

func TestRuleNamesItsLine(t *testing.T) {
	tree := system(t, "")
	g := onlyGrant(t, withPolicy(tree, "# one\n\nagent  ALL = \\\n\tNOPASSWD: ALL\n"))
	if g.At.Path != defaultFile || g.At.Line != 3 || g.Text != "agent ALL = NOPASSWD: ALL" {
		t.Errorf("got %q at %v", g.Text, g.At)
	}
	g = onlyGrant(t, withPolicy(tree, "agent ALL=/bin/x "+strings.Repeat("y", 2000)))
	if want := "agent ALL=/bin/x ..."; g.Text != want {
		t.Errorf("got %q, want %q", g.Text, want)
	}
}
