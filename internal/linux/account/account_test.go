package account

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func load(tree *rootfs.Tree) *Database { return must.Get(Load(tree)) }

func (db *Database) agent() Identity { return must.Get(db.Resolve("agent")) }

func TestLinesOfPasswd(t *testing.T) {
	glibc := imagetest.Tree(t, "")
	musl := imagetest.Tree(t, "-- scratch --\n-- /lib/ld-musl-x86_64.so.1 --\n")
	for line, want := range map[string]struct{ glibc, musl string }{
		"a:x:1:2::/:/bin/sh\r\n":     {"a 1 2", "a 1 2"},
		"a:x:1:2::/:/bin/sh":         {"a 1 2", "a 1 2"},
		"\uFEFFa:x:1:2::/:/bin/sh\n": {"\uFEFFa 1 2", "\uFEFFa 1 2"},
		"a$b$c$:x:0:2::/:\n":         {"a$b$c$ 0 2", "a$b$c$ 0 2"},
		"# a: note\n\na:x:z:2::/:\n": {"", ""},
		"#a:x:0:2::/:\n":             {"", "#a 0 2"},
		"+::::::\n":                  {"", "+ 0 0"},
		"a:x::2::/:\n":               {"", "a 0 2"},
		"a:x:4294967297:2::/:\n":     {"", "a 1 2"},
	} {
		for tree, want := range map[*rootfs.Tree]string{glibc: want.glibc, musl: want.musl} {
			var got strings.Builder
			for _, u := range load(imagetest.WithFile(tree, "/etc/passwd", line)).Users() {
				fmt.Fprintf(&got, "%s %d %d", u.Name, u.UID, u.GID)
			}
			if got.String() != want {
				t.Errorf("%q, musl %t: got %q, want %q", line, tree == musl, got.String(), want)
			}
		}
	}
}

func TestFirstEntryWins(t *testing.T) {
	db := load(imagetest.Tree(t, "-- append /etc/passwd --\nagent:x:0:0::/:\ntoor:x:0:0::/:\n-- append /etc/group --\nusers:x:0:\n"))
	agent, _ := db.User("agent")
	root, _ := db.UserByID(0)
	users, _ := db.Group("users")
	if agent.UID != 1000 || agent.At.Line != 3 || root.Name != "root" || users.GID != 100 || len(db.Users()) != 5 || len(db.Groups()) != 6 {
		t.Errorf("got %v, %v and %v", agent, root, users)
	}
}

func TestReadersOfAGroupLine(t *testing.T) {
	tree := imagetest.Tree(t, "")
	for line, want := range map[string]struct{ engine, login, sure bool }{
		"ops:x:60:agent":           {true, true, true},
		"ops:x:60:x, agent,y\r\n":  {true, true, true},
		"ops:x:60:agent\r\n":       {true, true, false},
		"ops:x:60:agent\x00x\n":    {true, true, false},
		"+ops:x:60:agent\n":        {true, true, false},
		"#ops:x:60:agent\n":        {false, true, false},
		"ops:x:60:agent2,Agent,\n": {false, false, false},
	} {
		db := load(imagetest.WithFile(tree, "/etc/group", line))
		login := db.Login(db.agent().User)
		engine := slices.ContainsFunc(db.Memberships(db.agent()), func(m Membership) bool { return m.Group.GID == 60 })
		if engine != want.engine || slices.Contains(login.GIDs, 60) != want.login || slices.Contains(db.SureGroups(login), 60) != want.sure {
			t.Errorf("%q: the engine gives %v, a login %v, and sure are %v", line, db.agent().GIDs, login.GIDs, db.SureGroups(login))
		}
	}
}

func TestResolve(t *testing.T) {
	db := load(imagetest.Tree(t, "-- append /etc/group --\nops:x:60:agent\n-- append /etc/passwd --\nbroken:x:z:z::/:\n"))
	for spec, want := range map[string]string{
		"": "root 0 [0]", "agent": "agent 1000 [1000 60]", "1000": "agent 1000 [1000 60]", "agent:users": "agent 1000 [100]",
		"agent:": "agent 1000 [1000 60]", "4242": " 4242 [0]", "4242:7": " 4242 [7]", "broken": "broken 0 [0]",
		"agent users 60": "agent 1000 [1000 60 100]",
	} {
		words := strings.Split(spec, " ")
		id, err := db.Resolve(words[0], words[1:]...)
		if got := fmt.Sprintf("%s %d %v", id.Name, id.UID, id.GIDs); err != nil || got != want {
			t.Errorf("%q: got %q, %v", spec, got, err)
		}
	}
	for spec, unknown := range map[string]bool{"agnet": true, "agent:opz": true, "-1": false, "agent:4294967296": false} {
		if _, err := db.Resolve(spec); err == nil || errors.Is(err, ErrUnknown) != unknown {
			t.Errorf("%q: got %v", spec, err)
		}
	}
}

func TestDoubts(t *testing.T) {
	const nss = "-- /etc/nsswitch.conf --\n"
	for directives, want := range map[string]string{
		nss + "passwd: files systemd sss\nhosts: ldap\ngroup: files [SUCCESS=merge] compat # nis": "",
		nss + "Group:\tfiles ldap\r":                                nsswitch,
		nss + "passwd: sss\n-- /etc/sssd/sssd.conf --\n[sssd]":      nsswitch,
		nss + "passwd: compat\n-- append /etc/passwd --\n+":         "/etc/passwd",
		"-- /etc/group --\na:x:1:" + strings.Repeat("a,", maxItems): "/etc/group",
		"-- symlink /etc/shadow shadow --":                          "",
		"-- scratch --\n-- dir /etc/passwd --":                      "",
	} {
		var got strings.Builder
		for _, d := range load(imagetest.Tree(t, directives+"\n")).Doubts {
			got.WriteString(d.At.Path)
		}
		if got.String() != want {
			t.Errorf("%.80q: got doubts at %q", directives, got.String())
		}
	}
}

func TestAPasswdThatIsTooLargeIsNotAMissingAccount(t *testing.T) {
	tree := imagetest.Tree(t, "-- /etc/passwd --\n"+strings.Repeat("a:x:1:1::/:\n", maxItems+1))
	if _, err := load(tree).Resolve("agent"); err == nil || errors.Is(err, ErrUnknown) {
		t.Errorf("with too many entries: %v", err)
	}
}
