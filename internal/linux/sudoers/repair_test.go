package sudoers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
	"github.com/imgharden/imgharden/lint/edit"
)

// Lines that no repair may touch.
const (
	above = "# keep\r\nDefaults\tuse_pty  \n\n"
	below = "deploy   ALL = /bin/x # \xff\nbroken ("
)

// checkRepair repairs the first grant for a command.
func checkRepair(t *testing.T, command string, repair func(Grant) []edit.Edit, cases map[string]string) {
	t.Helper()
	base := system(t, "")
	for before, after := range cases {
		tree := withPolicy(base, above+before+below)
		grants, _ := grantsOf(tree)
		g := grants[slices.IndexFunc(grants, func(g Grant) bool { return g.Command.String() == command })]
		if got := imagetest.Content(imagetest.Edited(tree, repair(g)), defaultFile); got != above+after+below {
			t.Errorf("%q\n got %q\nwant %q", before, got, above+after+below)
		}
	}
}

func TestRemove(t *testing.T) {
	const tools = "Cmnd_Alias TOOLS = /bin/a, ALL, !/bin/b\n"
	checkRepair(t, "ALL", Grant.Remove, map[string]string{
		open + " # why\n":                        "",
		"agent ALL=\\\n NOPASSWD: ALL\r\n":       "",
		open + "\n" + open + "\n":                "",
		open + "\nagent ALL=ALL\n":               "",
		open + ", !/bin/a\n":                     "agent ALL=NOPASSWD: !/bin/a\n",
		open + " : db = /bin/a\n":                "agent db = /bin/a\n",
		"agent ALL=/bin/a  ,NOPASSWD: ALL # c\n": "agent ALL=/bin/a # c\n",
		"agent ALL=/bin/a, NOPASSWD: ALL\r\n":    "agent ALL=/bin/a\n",
		tools + "agent ALL=NOPASSWD: TOOLS\n":    tools + "agent ALL=NOPASSWD: /bin/a, !/bin/b\n",

		"deploy, agent ALL=NOPASSWD: ALL\n":        "deploy ALL=NOPASSWD: ALL\n",
		"agent,deploy ALL=/bin/a, NOPASSWD: ALL\n": "deploy ALL=/bin/a, NOPASSWD: ALL\nagent ALL=/bin/a\n",
		"agent, ALL, !deploy ALL=NOPASSWD: ALL\n":  "",

		"agent ALL=(deploy) CWD=/tmp NOEXEC: NOPASSWD: ALL, /bin/a\n": "agent ALL=(deploy) CWD=/tmp NOPASSWD: NOEXEC: /bin/a\n",
	})
}

func TestDropSetenv(t *testing.T) {
	checkRepair(t, "/bin/a", Grant.DropSetenv, map[string]string{
		"agent ALL=NOPASSWD:SETENV: /bin/a\n":        "agent ALL=NOPASSWD: /bin/a\n",
		"agent ALL=SETENV: /bin/a, /bin/b\n":         "agent ALL=/bin/a, SETENV: /bin/b\n",
		"agent ALL=SETENV: /bin/b, /bin/a, /bin/c\n": "agent ALL=SETENV: /bin/b, NOSETENV: /bin/a, SETENV: /bin/c\n",
		"Defaults setenv\nagent ALL=/bin/a\n":        "Defaults !setenv\nagent ALL=/bin/a\n",
		"agent ALL=/bin/a\n":                         "agent ALL=/bin/a\n",
	})
}

var generatedLine = rapid.StringMatching(func() string {
	spec := `(\((root|deploy|ALL:ops)\) ?)?(CWD=/tmp |TIMEOUT=5 )?((NO)?(PASSWD|SETENV|EXEC) ?: ?){0,2}!?(ALL|TOOLS|/bin/[abc]( x\\,y| "")?)`
	privilege := `(ALL|web1) ?= ?` + spec + `((,|, | , \\\n\t)` + spec + `){0,3}`
	return `(agent|%ops, deploy) ` + privilege + `( : ` + privilege + `)?( # why)?\n`
}())

// meaning spells all that applies to a rule.
func meaning(r Rule) string {
	var text strings.Builder
	text.WriteString(r.Command.String())
	for _, p := range r.ref.spec.entry.privileges {
		if slices.Contains(p.specs, r.ref.spec) {
			for _, m := range slices.Concat(r.ref.spec.entry.users, p.hosts) {
				fmt.Fprint(&text, m.kind, m.name, m.negated)
			}
		}
	}
	for kind := runAsList; kind <= followTag; kind++ {
		text.WriteString(" " + r.ref.spec.inherited[kind].value)
	}
	return text.String()
}

func rejectedIn(tree *rootfs.Tree) int {
	fuel := maxTokens
	return len(parse(defaultFile, imagetest.Content(tree, defaultFile), &fuel).rejected)
}

func TestRemovalLeavesAllElse(t *testing.T) {
	const start = "Cmnd_Alias TOOLS = /bin/d, !/bin/a, /bin/e -x\n" + above
	base := system(t, "")
	seeded.Check(t, func(t *rapid.T) {
		tree := withPolicy(base, start+generatedLine.Draw(t, "line")+below)
		var want, got []string
		rules := load(tree).Rules()
		if len(rules) == 1 {
			t.Skip("the line only denies")
		}
		removed := rapid.IntRange(0, len(rules)-2).Draw(t, "removed")
		edited := imagetest.Edited(tree, rules[removed].Remove())
		for _, r := range slices.Delete(rules, removed, removed+1) {
			want = append(want, meaning(r))
		}
		for _, r := range load(edited).Rules() {
			got = append(got, meaning(r))
		}
		text := imagetest.Content(edited, defaultFile)
		if !slices.Equal(got, want) || !strings.HasPrefix(text, start) || !strings.HasSuffix(text, below) || rejectedIn(edited) != 1 {
			t.Fatalf("%q\n got %q\nwant %q", text, got, want)
		}
	})
}

// FuzzPolicy removes grant after grant. That must come to an end, and spoil no line on the way.
func FuzzPolicy(f *testing.F) {
	for seed := range 8 {
		f.Add("Cmnd_Alias TOOLS = /bin/d, !/bin/a, ^/bin/e$ ^-x$\n" + generatedLine.Example(seed) + generatedLine.Example(-seed-1))
	}
	f.Add("User_Alias A = #1000, !\"%ops\", A : B = +net\nRunas_Alias R = %#50\nHost_Alias H = ::1, 10.0.0.0/8, w*\nA, ALL H=(R:R) sudoedit /x, list\r\n")
	f.Add("Defaults!/bin/* !authenticate, env_keep += \"A B\"\nDefaults>root setenv\n@include %h\n#includedir .\nALL ALL=sha224:" + strings.Repeat("0", 56) + " ALL")
	f.Add("ALL ALL=sudoedit, list\r")
	base := system(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		tree := withPolicy(base, text)
		for range 1 + len(text) {
			grants, doubts := grantsOf(tree)
			if len(grants) == 0 || len(doubts) > 0 {
				return
			}
			g := grants[len(grants)-1]
			for _, edits := range [][]edit.Edit{g.DropSetenv(), g.Env.Block("PATH", "A"), g.Remove()} {
				if edited := imagetest.Edited(tree, edits); rejectedIn(edited) > rejectedIn(tree) {
					t.Fatalf("a line is spoiled in %q", imagetest.Content(edited, defaultFile))
				}
			}
			tree = imagetest.Edited(tree, g.Remove())
		}
		t.Fatalf("grants remain in %q", imagetest.Content(tree, defaultFile))
	})
}
