package doas

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

const (
	open   = "permit nopass agent as root\n"
	denied = "deny agent\n"
)

func system(t testing.TB, directives string) *rootfs.Tree {
	return imagetest.Tree(t, "-- append /etc/group --\nops:x:60:agent\n-- append /etc/gshadow --\nusers:!::agent\n"+directives)
}

func withPolicy(tree *rootfs.Tree, text string) *rootfs.Tree {
	return imagetest.WithFile(tree, confFile, text)
}

func load(tree *rootfs.Tree) *Policy { return must.Get(Load(tree, must.Get(account.Load(tree)))) }

func grantsOf(tree *rootfs.Tree) []Grant {
	p := load(tree)
	return p.Grants(must.Get(p.accounts.Resolve("agent")))
}

// summary spells the agent's grants as in "root,nobody ls -l password".
func summary(tree *rootfs.Tree) string {
	var parts []string
	for _, g := range grantsOf(tree) {
		var users []string
		for _, u := range g.RunAs {
			users = append(users, u.Name)
		}
		text := strings.TrimSpace(strings.Join(append([]string{strings.Join(users, ","), g.Command}, g.Args...), " "))
		if !g.NoPassword {
			text += " password"
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

func TestGrants(t *testing.T) {
	tree := system(t, "")
	for text, want := range map[string]string{
		"permit agent\n":                                  "root,nobody password",
		"permit nopass :ops as 0 # why\n":                 "root",
		"permit nopass :60 as nobody\n":                   "nobody",
		"\tpermit nolog nopass \\\n 1000 as \"root\"\n":   "root",
		"permit nopass agent \\\n as root\n":              "",
		"permit nopass agent as root cmd \\\n args\n":     "root args",
		"permit nopass :users as root\n":                  "root",
		"permit nopass agent as root cmd ls args a\\ b\n": "root ls a b",
		"permit nopass agent as root cmd \"args\"\n":      "root args",
		"permit nopass :shadow\npermit nopass Agent\n":    "",
		"permit nopass agent as agent\n":                  "",

		open + denied:                                      "",
		denied + open:                                      "root",
		open + "permit agent as root\n":                    "root password",
		open + "deny agent cmd sh\n":                       "root",
		open + "deny :users\n":                             "root",
		"permit nopass agent\ndeny :ops as root\n":         "nobody",
		"permit agent as 0 cmd a\ndeny agent cmd a\n":      "",
		"permit agent as 0 cmd a\ndeny agent cmd a args\n": "root a password",

		// One error makes doas refuse everything.
		open + "permit\n":                     "",
		open + "permit nopass persist root\n": "",
		open + "permit setenv { A root\n":     "",
		open + "permit \"root\n":              "",
		open + "permit root":                  "",
		open + "# a comment":                  "root",
		"\uFEFF" + open:                       "",
		open + "\r\n":                         "",
		"permit nopass agent\r\n":             "",
		"permit nopass agent as root # x\r\n": "root",
	} {
		if got := summary(withPolicy(tree, text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestWhichFilesCount(t *testing.T) {
	const alpine, debian, dropIn = "-- /etc/alpine-release --\n", "-- dir /var/lib/dpkg --\n", "-- /etc/doas.d/a.conf --\n"
	for directives, unread := range map[string]string{
		"-- /etc/doas.conf 0400 0:60 --\n" + open:                         "",
		"-- /opt/a --\n" + open + "-- symlink /etc/doas.conf /opt/a --\n": "",
		alpine + dropIn + open:                                            "",
		alpine + "-- /etc/doas.conf --\nwrong\n" + dropIn + open:          "",
		debian + dropIn + open:                                            "does not read /etc/doas.d",
		alpine + "-- /etc/doas.d/a --\n" + open:                           "does not end in .conf",
		"-- /etc/doas.conf 0664 --\n" + open:                              "is writable by others",
		"-- /etc/doas.conf 0400 7:0 --\n" + open:                          "is owned by uid 7",
		"-- /etc/doas.conf --\n" + open + "deny \\\n a\nwrong\n":          "error on line 4",
	} {
		tree := system(t, directives)
		if got := load(tree).Rules()[0].Unread; !strings.Contains(got, unread) || (summary(tree) == "root") != (got == "") || (got == "") != (unread == "") {
			t.Errorf("%q: got %q and the grants %q", directives, got, summary(tree))
		}
	}
}

func TestLinkLoopGrantsNothing(t *testing.T) {
	if p := load(system(t, "-- symlink /etc/doas.conf doas.conf --\n-- symlink /etc/doas.d doas.d --\n")); p.Rules() != nil || p.Doubts != nil {
		t.Errorf("got %v and %v", p.Rules(), p.Doubts)
	}
}

func TestLongPolicyIsADoubt(t *testing.T) {
	if p := load(withPolicy(system(t, ""), strings.Repeat(denied, maxRules)+open)); len(p.Doubts) != 1 {
		t.Errorf("got %v", p.Doubts)
	}
}

func TestAccountsOfARule(t *testing.T) {
	p := load(withPolicy(system(t, ""), "permit :nogroup\n"))
	if got := p.Accounts(p.Rules()[0]); len(got) != 1 || got[0].Name != "nobody" {
		t.Errorf("got %v", got)
	}
}

func TestVariablesPassUntilBlocked(t *testing.T) {
	base := system(t, "")
	for before, after := range map[string]string{
		"keepenv nolog":                 "nolog",
		"setenv { A BASH_ENV B }":       "setenv { A B }",
		"setenv {BASH_ENV=$A} keepenv":  "setenv {}",
		"keepenv setenv { -BASH_ENV }":  "",
		"setenv { BASH_ENV=/etc/rc A }": "",
	} {
		tree := withPolicy(base, "permit "+before+" agent # why\n")
		g := grantsOf(tree)[0]
		if g.Passes("BASH_ENV") != (after != "") || g.Passes("PATH") {
			t.Errorf("%s: BASH_ENV passes: %t, PATH passes: %t", before, g.Passes("BASH_ENV"), g.Passes("PATH"))
		}
		tree = imagetest.Edited(tree, g.Block("BASH_ENV"))
		if got := imagetest.Content(tree, confFile); grantsOf(tree)[0].Passes("BASH_ENV") || after != "" && got != "permit "+after+" agent # why\n" {
			t.Errorf("%s: got %q", before, got)
		}
	}
}

func TestRemovalTakesWhatItWouldUncover(t *testing.T) {
	const kept = "# keep\npermit agent as root\n"
	tree := withPolicy(system(t, ""), kept+"permit nopass :ops as root\n"+open)
	if got := imagetest.Content(imagetest.Edited(tree, grantsOf(tree)[0].Remove()), confFile); got != kept {
		t.Errorf("got %q", got)
	}
}

var generatedLine = rapid.StringMatching(
	`[ \t]?((deny|permit( nopass| persist)?( keepenv)?( setenv \{ A -B\})?)( | \\\n)(agent|:ops|root)( as (root|0))?( cmd (a|"b c")( args( x)?)?)?)?( ?#.*)?\n`)

func TestRemovalLeavesAllElse(t *testing.T) {
	base := system(t, "")
	seeded.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOf(generatedLine).Draw(t, "lines")
		tree := withPolicy(base, strings.Join(lines, ""))
		rules := load(tree).Rules()
		for i, line := range lines {
			if !strings.HasPrefix(strings.TrimSpace(line), "permit") {
				continue
			}
			got := imagetest.Content(imagetest.Edited(tree, rules[0].Remove()), confFile)
			if want := strings.Join(slices.Concat(lines[:i], lines[i+1:]), ""); got != want || rules[0].Unread != "" {
				t.Fatalf("got %q, want %q; %s", got, want, rules[0].Unread)
			}
			rules = rules[1:]
		}
	})
}

// FuzzPolicy checks that each repair of a grant does its job, and leaves a file that doas accepts.
func FuzzPolicy(f *testing.F) {
	for seed := range 8 {
		f.Add(generatedLine.Example(seed) + "permit nopass keepenv setenv { A=$B \"C\" } :ops as root cmd a\\ b args x\n")
	}
	base := system(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		tree := withPolicy(base, text)
		before := load(tree)
		for i, g := range grantsOf(tree) {
			blocked := imagetest.Edited(tree, g.Block("A"))
			removed := load(imagetest.Edited(tree, g.Remove()))
			if left := grantsOf(blocked); len(left) <= i || left[i].Passes("A") || !slices.Equal(left[i].RunAs, g.RunAs) {
				t.Errorf("blocking gives %q", imagetest.Content(blocked, confFile))
			}
			if removed.files[0].fault != "" || before.Doubts == nil && len(removed.Rules()) >= len(before.Rules()) {
				t.Errorf("removing %q leaves %v; %s", g.Text, removed.Rules(), removed.files[0].fault)
			}
		}
	})
}
