package sudoers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestListsOfUsers(t *testing.T) {
	const aliases = "User_Alias TEAM = deploy, %ops : OTHERS = ALL, !TEAM : LOOP = agent, LOOP\n"
	cases := map[string]string{
		aliases + "+admins ALL=NOPASSWD: ALL":                      rootAll + " if a source outside the image confirms agent in +admins",
		"Defaults !case_insensitive_user\nAgent ALL=NOPASSWD: ALL": "",
	}
	for _, users := range []string{"agent", "Agent", "#1000", "%ops", "%OPS", "%#60", "%agent", "ALL", "!agent, ALL", "TEAM", "!OTHERS", "LOOP", "AGENT"} {
		cases[aliases+users+" ALL=NOPASSWD: ALL"] = rootAll
	}
	for _, users := range []string{"deploy", "#1001", "#-1", "%staff", "!deploy", "ALL, !agent", "ALL, !%ops", "OTHERS", "UNDEFINED"} {
		cases[aliases+users+" ALL=NOPASSWD: ALL"] = ""
	}
	checkPolicies(t, system(t, ""), cases)
}

func TestGroupThatOnlyTheFilesOrTheProcessGive(t *testing.T) {
	for _, c := range []struct{ user, added, users string }{
		{"agent:agent", "1000", "%ops"},
		{"agent:agent", "1000", "ALL, !%ops"},
		{"agent", "staff", "%staff"},
		{"agent", "staff", "ALL, !%staff"},
	} {
		p := load(withPolicy(system(t, ""), c.users+" ALL=NOPASSWD: ALL\n"))
		if grants, _ := p.Grants(must.Get(p.accounts.Resolve(c.user, c.added))); len(grants) != 1 {
			t.Errorf("%+v: got %d grants", c, len(grants))
		}
	}
}

func TestUIDWithoutAnEntryGetsNothing(t *testing.T) {
	p := load(withPolicy(system(t, ""), "ALL ALL=NOPASSWD: ALL\n"))
	stranger := must.Get(p.accounts.Resolve("4242"))
	if grants, _ := p.Grants(stranger); grants != nil || p.Matches(p.Rules()[0], stranger) {
		t.Errorf("got %v", grants)
	}
}

func TestAnyHostCounts(t *testing.T) {
	checkPolicies(t, system(t, ""), map[string]string{
		"agent web1=NOPASSWD: ALL":                         rootAll + " if the host name is web1",
		"agent web*=NOPASSWD: ALL":                         rootAll + " if the host name matches web*",
		"agent 10.0.0.0/8=NOPASSWD: ALL":                   rootAll + " if the container has an address in 10.0.0.0/8",
		"Host_Alias FARM=web1\nagent FARM=NOPASSWD: ALL":   rootAll + " if the host name is web1",
		open + "\nagent web1=!ALL":                         rootAll,
		"agent web1=NOPASSWD: ALL\nagent WEB1=!ALL":        "",
		"agent web1=NOPASSWD: ALL\nagent web?=!ALL":        "",
		"agent db.example=NOPASSWD: ALL\nagent db=!ALL":    "",
		"agent ALL, !*=NOPASSWD: ALL":                      "",
		"Defaults@db !authenticate\nagent web1=/bin/alone": "root /bin/alone password if the host name is web1",
	})
}

func TestRunAs(t *testing.T) {
	cases := map[string]string{"Defaults runas_default=deploy\n" + open: "deploy ALL"}
	for list, want := range map[string]string{
		"(ALL)":         "root,deploy ALL",
		"(ALL, !root)":  "deploy ALL",
		"(ALL, !#0)":    "deploy ALL",
		"(#0)":          rootAll,
		"(%staff)":      "deploy ALL",
		"(OWNERS)":      "deploy ALL",
		"(#-1)":         "",
		"(agent)":       "",
		"()":            "",
		"(:staff)":      "agent+staff ALL",
		"(:ops)":        "",
		"(deploy:root)": "deploy+root ALL",
	} {
		cases["Runas_Alias OWNERS = deploy\nagent ALL="+list+" NOPASSWD: ALL"] = want
	}
	checkPolicies(t, system(t, ""), cases)
}

func TestReleaseDecidesWhatAGroupUncovers(t *testing.T) {
	const policy = "-- /etc/sudoers --\nagent ALL=(root:staff) NOPASSWD: ALL\nagent ALL=!ALL\n"
	checkImages(t, map[string]string{
		policy:                         "root+staff ALL",
		policy + release("1.9.13p3-1"): "agent+staff ALL",
		policy + "-- layer --\n-- remove /var --":                                                      "root,agent+staff ALL",
		policy + "-- layer --\n-- remove /var --\n-- /lib/apk/db/installed --\nP:sudo\nV:1.9.17_p2-r0": "root+staff ALL",
	})
}

func TestLastMatchWins(t *testing.T) {
	digest := "sha224:" + strings.Repeat("0", 56)
	cases := map[string]string{}
	for commands, want := range map[string]string{
		"ALL, !ALL":                       "",
		"!ALL, ALL":                       rootAll,
		"ALL, !/bin/dash":                 rootAll,
		"ALL, PASSWD: ALL":                "root ALL password",
		"ALL, (deploy) !ALL":              rootAll,
		"ALL, " + digest + " !ALL":        rootAll,
		"/bin/dash, !/usr/bin/dash":       "",
		"/usr/bin/dash, !/usr/bin/":       "",
		"/usr/bin/dash, !/usr/bin/d*":     "",
		"/bin/dash, !/usr/bin/das?":       "",
		"/usr/bin/.a, !/usr/bin/*":        "root /usr/bin/.a",
		"/usr/bin/dash, !/usr/*":          "root /usr/bin/dash",
		"/usr/bin/dash, !^/usr/bin/dash$": "root /usr/bin/dash",
		"/bin/dash, !/bin/dash -c *":      "root /bin/dash",
		"/bin/dash -c x, !/bin/dash -c *": "",
		"/bin/a, PASSWD: /bin/b, /bin/c":  "root /bin/a; root /bin/b password; root /bin/c password",
		"/bin/a : ALL=/bin/b":             "root /bin/a; root /bin/b password",
		"(deploy) /bin/a":                 "",
		"TOOLS":                           "root /bin/b",
		"!TOOLS":                          "root /bin/a",
	} {
		cases["Cmnd_Alias TOOLS = /bin/a, /bin/b, !/bin/a\nagent ALL=NOPASSWD: "+commands] = want
	}
	checkPolicies(t, system(t, ""), cases)
}

func TestExceptionsToAPattern(t *testing.T) {
	tree := system(t, "-- symlink /home/agent/dash /usr/bin/dash --\n")
	for later, sure := range map[string]bool{
		"!/bin/dash": true, "!/usr/bin/": true, "!/usr/*/?ash": true,
		"!/home/agent/dash": false, "!^/usr/bin/dash$": false, "!/usr/*/?ash\nDefaults fast_glob": false,
		"sha224:" + strings.Repeat("0", 56) + " !/usr/bin/dash": false,
	} {
		if g := onlyGrant(t, withPolicy(tree, "agent ALL=/usr/bin/das?, "+later+"\n")); (g.Except != nil) != sure {
			t.Errorf("%s: got %v", later, g.Except)
		}
	}
}

func TestDates(t *testing.T) {
	checkPolicies(t, system(t, ""), map[string]string{
		"agent ALL=NOTAFTER=2020010100Z NOPASSWD: ALL":  "",
		"agent ALL=NOTBEFORE=2020010100Z NOPASSWD: ALL": rootAll,
		"agent ALL=NOTBEFORE=2999010100Z NOPASSWD: ALL": rootAll + " if the time is right for /etc/sudoers:1",
		open + "\nagent ALL=NOTAFTER=2999010100Z !ALL":  rootAll,
	})
}

func TestDefaultsThatWaiveThePassword(t *testing.T) {
	const asked = "root,deploy ALL password"
	cases := map[string]string{"Defaults !authenticate\nagent ALL=PASSWD: ALL": "root ALL password"}
	for defaults, want := range map[string]string{
		"Defaults !authenticate":                            "root,deploy ALL",
		"Defaults:%ops !authenticate":                       "root,deploy ALL",
		"Defaults exempt_group=ops":                         "root,deploy ALL",
		"Defaults:deploy !authenticate":                     asked,
		"Defaults exempt_group=staff":                       asked,
		"Defaults exempt_group=ops, !exempt_group":          asked,
		"Defaults !authenticate\nDefaults authenticate":     asked,
		"Defaults>deploy !authenticate":                     "root ALL password; deploy ALL",
		"Defaults!/bin/sh !authenticate":                    asked + "; root,deploy /bin/sh",
		"Defaults!ALL !authenticate\nDefaults authenticate": "root,deploy ALL",
		"Defaults>root runas_default=deploy":                asked + "; doubt at /etc/sudoers:2",
	} {
		cases["agent ALL=(ALL) ALL\n"+defaults] = want
	}
	checkPolicies(t, system(t, ""), cases)
}

func TestWhosePasswordIsAsked(t *testing.T) {
	tree := system(t, "")
	for settings, want := range map[string]string{
		"!lecture": "agent", "rootpw": "root", "targetpw": "target", "rootpw, targetpw": "root",
		"runaspw, runas_default=deploy": "deploy", `runaspw, runas_default="#1001"`: "deploy", "runaspw, runas_default=gone": "",
	} {
		g := onlyGrant(t, withPolicy(tree, "Defaults "+settings+"\nagent ALL=(root) ALL\n"))
		if owner, ok := g.PasswordOf(account.User{Name: "target"}); owner.Name != want || ok != (want != "") {
			t.Errorf("%s: got %q, want %q", settings, owner.Name, want)
		}
	}
}

func TestAccountsOfARule(t *testing.T) {
	p := load(withPolicy(system(t, ""), "%ops, %staff ALL=ALL\n"))
	var names []string
	for _, u := range p.Accounts(p.Rules()[0]) {
		names = append(names, u.Name)
	}
	if !slices.Equal(names, []string{"agent", "deploy"}) {
		t.Errorf("got %q", names)
	}
}

func TestMayRun(t *testing.T) {
	tree := system(t, "")
	for command, want := range map[string]bool{
		"ALL": true, "/bin/dash": true, "/usr/bin/": true, "/bin/da?h": true, "/usr/*/": true, "^/usr/bin/(dash|x)$": true,
		"/bin/dash -c x": true, "/bin/dash -c*": true, "/bin/dash ^-c [a-z]$": true, "^(?i)/USR/BIN/DASH$": true,
		"/bin/bash": false, "/bin/sh": false, "/usr/": false, "/usr/*": false, `/bin/dash ""`: false, "/bin/dash -c": false, "sudoedit": false,
	} {
		p := load(withPolicy(tree, "agent ALL="+command+"\n"))
		if got := p.MayRun(p.Rules()[0].Command, "/usr/bin/dash", []string{"-c", "x"}); got != want {
			t.Errorf("%s: got %t", command, got)
		}
	}
}

func repeat(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

// Each of these takes exponential time or memory if it is followed naively. Either answer is safe.
func TestHostilePoliciesEndInAGrantOrADoubt(t *testing.T) {
	tree := system(t, "")
	for name, text := range map[string]string{
		"doubling users":    repeat(60, "User_Alias A%d = A%[2]d, A%[2]d\n") + "agent, A0 ALL=NOPASSWD: ALL",
		"cyclic users":      repeat(60, "User_Alias A%d = A%[2]d, A%[2]d, A0\n") + "agent, A0 ALL=NOPASSWD: ALL",
		"cyclic targets":    repeat(60, "Runas_Alias A%d = A%[2]d, A%[2]d, A0\n") + "agent ALL=(root, A0:A0) NOPASSWD: ALL",
		"doubling commands": repeat(60, "Cmnd_Alias A%d = A%[2]d, A%[2]d, ALL\n") + "agent ALL=NOPASSWD: A0",
		"cyclic commands":   repeat(60, "Cmnd_Alias A%d = ALL, A%[2]d, A%[2]d, A0\n") + "agent ALL=NOPASSWD: A0",
		"many hosts":        repeat(40, "agent a%d*%d=NOPASSWD: ALL\n"),
		"many lines":        strings.Repeat("\n", maxTokens) + open,
	} {
		if got := summary(withPolicy(tree, text+"\n")); !strings.Contains(got, rootAll) && !strings.Contains(got, "doubt") {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestDenialHoldsOnlyIfTheReleaseAcceptsIt(t *testing.T) {
	for denial, releases := range map[string][2]string{
		`CWD="/tmp" !ALL`:  {"1.9.13p3-1", "1.9.16p2-3"},
		`CWD=/tmp !ALL`:    {"1.8.31-1", "1.9.5p2-3"},
		`!^/bin/.*$, !ALL`: {"1.9.9-1", "1.9.10-1"},
		`INTERCEPT: !ALL`:  {"1.9.5p2-3", "1.9.9-1"},
		`!list, !ALL`:      {"1.9.12p2-1", "1.9.13p3-1"},
	} {
		policy := open + "\nagent ALL=" + denial
		checkPolicies(t, system(t, release(releases[0])), map[string]string{policy: "root+staff+ops+agent ALL"})
		checkPolicies(t, system(t, release(releases[1])), map[string]string{policy: ""})
	}
}
