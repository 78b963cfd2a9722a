package polkit

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

var agent = Subject{"agent", []string{"agent", "ops"}}

func ruleIf(condition, result string) string {
	return fmt.Sprintf("polkit.addRule(function(a, s) { if (%s) { return polkit.Result.%s; } });\n", condition, result)
}

func TestGrants(t *testing.T) {
	const (
		rules  = "-- /etc/polkit-1/rules.d/50-site.rules --\n"
		helper = "-- /usr/lib/polkit-1/polkitd 0755 --\n-- /usr/sbin/pkla-check-authorization 0755 --\n" +
			"-- /usr/share/polkit-1/rules.d/" + compatRules + " --\npolkit.addRule(ask);"
		pkla = "-- /etc/polkit-1/localauthority/50-local.d/site.pkla --\n[site]\r\nAction=a;org.freedesktop.*\r\n"
	)
	for image, want := range map[string]string{
		rules + ruleIf(`s.isInGroup("ops")`, "YES"):                                      "yes",
		rules + "\uFEFF" + ruleIf(`a.id.indexOf('org.freedesktop.') !== -1`, "YES"):      "yes",
		rules + ruleIf(`s.user == "other" && s.active`, "YES"):                           "no",
		rules + ruleIf(`a.id.startsWith("org.gnome.")`, "YES"):                           "no",
		rules + ruleIf(`true`, "AUTH_ADMIN"):                                             "no",
		rules + `polkit.addAdminRule(function(a, s) { return ["unix-group:ops"]; });`:    "no",
		rules + ruleIf(`a.lookup("program") == "/bin/id"`, "YES"):                        "unknown",
		rules + ruleIf(`true`, "NO") + ruleIf(`true`, "YES"):                             "unknown",
		rules + `polkit.addRule(function(a, s) { return polkit.spawn(["/opt/ask"]); });`: "unknown",
		rules + `var add = polkit.addRule;`:                                              "unknown",
		rules + `polkit.addRule(`:                                                        "unknown",
		pkla + "Identity=unix-group:ops\r\nResultAny=yes\r\n":                            "yes",
		pkla + "Identity=unix-user:*\nResultAny=yes\n" + helper:                          "yes",
		helper: "no",
		pkla + "Identity=unix-user:other\nResultAny=yes":                                   "no",
		pkla + "Identity=unix-user:*\nResultActive=yes":                                    "unknown",
		pkla + "Identity=unix-user:*\nResultAny=yes\n-- /usr/lib/polkit-1/polkitd 0755 --": "no",
		"-- /usr/share/polkit-1/actions/a.policy --\n<policyconfig><action id='" + Exec +
			"'><defaults><allow_any>yes</allow_any></defaults></action></policyconfig>": "yes",
	} {
		got := "no"
		found := Load(imagetest.Tree(t, image), func(string) bool { return true }).Grants(Exec, agent)
		if slices.ContainsFunc(found, func(g Grant) bool { return g.Sure }) {
			got = "yes"
		} else if found != nil {
			got = "unknown"
		}
		if got != want {
			t.Errorf("got %s, want %s, for\n%s", got, want, image)
		}
	}
}

// condition returns an expression, and its value if s.active is true.
func condition(t *rapid.T, depth int) (text string, value bool) {
	atoms := []string{`s.user == "agent"`, `s.active`, `a.id === "x"`, `!s.active`}
	choice := rapid.IntRange(0, min(depth, 1)*3+3).Draw(t, "choice")
	if choice < len(atoms) {
		return atoms[choice], choice < 2
	}
	left, x := condition(t, depth-1)
	right, y := condition(t, depth-1)
	if choice == len(atoms) {
		return "!(" + left + " || " + right + ")", !x && !y
	}
	return "(" + left + " && " + right + ")", x && y
}

func TestOutcomeHoldsWhatHappens(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text, holds := condition(t, 3)
		got := parseRules("f", []byte(ruleIf(text, "YES")))[0].outcome(Exec, agent)
		if holds && got&grants == 0 || !holds && got == grants {
			t.Fatalf("%s is %t, and the outcome is %b", text, holds, got)
		}
	})
}

func FuzzPolicy(f *testing.F) {
	f.Add(ruleIf(`a.id.indexOf("a") > -1`, "YES"))
	f.Add("[a]\nIdentity=*\nAction=*\nResultAny=yes")
	f.Fuzz(func(t *testing.T, content string) {
		p := Policy{rules: parseRules("f", []byte(content)), entries: parseEntries("f", content)}
		p.actions = parseActions("f", []byte(content))
		for _, g := range p.Grants(Exec, agent) {
			if g.At.Path != "f" {
				t.Errorf("a grant is at %v", g.At)
			}
		}
	})
}
