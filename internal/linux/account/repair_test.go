package account

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
	"github.com/imgharden/imgharden/lint/edit"
)

func TestRevokeClosesEachRoute(t *testing.T) {
	const sudo = "-- append /etc/group --\nsudo:x:27:"
	for _, c := range []struct {
		user, directives string
		route            Route
		newUser          string
	}{
		{"agent", sudo + "agent\n-- /etc/group- --\nsudo:x:27:agent", Listed, ""},
		{"agent", sudo + "\ntwin:x:27:agent", Listed, ""},
		{"agent", sudo + "\n-- append /etc/gshadow --\nsudo:!::x,agent", ShadowListed, ""},
		{"agent", sudo + "\n-- append /etc/gshadow --\nsudo:!:agent:", Administrator, ""},
		{"agent", sudo + "\n-- /etc/passwd --\nagent:x:1000:27::/:", Primary, ""},
		{"dev", sudo + "\n-- /etc/passwd --\ndev:x:1000:27::/:", Primary, ""},
		{"agent:sudo", sudo, ImageUser, "agent"},
		{"4242:27", sudo, ImageUser, "4242:1001"},
	} {
		tree := imagetest.Tree(t, c.directives+"\n")
		db := load(tree)
		m, ok := db.Membership(must.Get(db.Resolve(c.user)), "sudo")
		if !ok || m.Route != c.route {
			t.Fatalf("%s: got the route %q", c.directives, m.Route)
		}
		if c.newUser != "" {
			c.user = c.newUser
			if !slices.Contains(m.Revoke(), edit.Edit(edit.SetUser{User: c.user})) {
				t.Errorf("%s: got %v", c.directives, m.Revoke())
			}
		}
		db = load(imagetest.Edited(tree, m.Revoke()))
		if m, ok := db.Membership(must.Get(db.Resolve(c.user)), "sudo"); ok || db.oldGroup.byMember["agent"] != nil {
			t.Errorf("%s: still a member %s", c.directives, m.Route)
		}
	}
}

func TestRevokeLeavesAllElse(t *testing.T) {
	base := imagetest.Tree(t, "")
	otherLines := rapid.StringMatching(`((# note|ops:x:60:agent, x|broken| )\r?\n){0,3}`)
	seeded.Check(t, func(t *rapid.T) {
		members := rapid.SliceOf(rapid.SampledFrom([]string{"agent", " agent", "agent2", "x"})).Draw(t, "members")
		members = slices.Insert(members, rapid.IntRange(0, len(members)).Draw(t, "position"), "agent")
		start := otherLines.Draw(t, "above") + "sudo:x:27:"
		end := rapid.SampledFrom([]string{"", "\n", "\r\n" + otherLines.Draw(t, "below")}).Draw(t, "end")
		tree := imagetest.WithFile(base, "/etc/group", start+strings.Join(members, ",")+end)
		db := load(tree)
		m, _ := db.Membership(db.agent(), "sudo")
		members = slices.DeleteFunc(members, func(name string) bool { return strings.TrimSpace(name) == "agent" })
		if got, want := imagetest.Content(imagetest.Edited(tree, m.Revoke()), "/etc/group"), start+strings.Join(members, ",")+end; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestCreate(t *testing.T) {
	for directives, want := range map[string]User{
		"":                              {UID: 1001, Home: "/home/dev", Shell: "/bin/bash"},
		"-- scratch --\n-- /app --":     {UID: 1000, Home: "/home/dev", Shell: "/sbin/nologin"},
		"-- symlink /home/dev /root --": {UID: 1001, Home: "/home/dev-1001", Shell: "/bin/bash"},
		"-- /opt/a 0644 1001:1002 --\n-- /etc/sudoers.d/a --\n#1003 ALL=ALL":        {UID: 1004, Home: "/home/dev", Shell: "/bin/bash"},
		"-- append /etc/shadow --\ndev::1::::::\n-- append /etc/group --\ndev:x:6:": {UID: 1001, Home: "/home/dev", Shell: "/bin/bash"},
	} {
		tree := imagetest.Tree(t, directives+"\n")
		tree = imagetest.Edited(tree, must.Get(load(tree).Create("dev")))
		db := load(tree)
		id := must.Get(db.Resolve("dev"))
		want.Name = "dev"
		want.GID = want.UID
		want.At = id.At
		if id.User != want || !slices.Equal(id.GIDs, []int{want.UID}) {
			t.Errorf("%s: got %+v", directives, id)
		}
		if _, named := db.GroupByID(id.GID); !named || db.Password(id.User).Strength != Locked || tree.Stat(id.Home).UID != id.UID {
			t.Errorf("%s: the account lacks a group, a lock or its home", directives)
		}
	}
}

func TestCreateRefuses(t *testing.T) {
	db := load(imagetest.Tree(t, ""))
	for _, name := range []string{"", "root", "agent", "1000", "-a", "a:b", "a\nb", "../a", strings.Repeat("a", 33)} {
		if _, err := db.Create(name); err == nil {
			t.Errorf("created %q", name)
		}
	}
}

// FuzzFiles holds each repair to its promise, whatever the four files hold.
func FuzzFiles(f *testing.F) {
	f.Add("root:x:0:0::/:\nagent:x:1000:27::/:/bin/sh\r\n", "sudo:x:27:x, agent\n#a:x:1:agent\nb::2:", "root::1:2:3:4:::\n", "sudo:!:agent:agent")
	f.Add("agent:x:1000", "sudo:x:0:", "", "")
	f.Add("+\nagent::0:-0\n", "root:x:0:agent\nagent:x:5:\n", "agent:$1$salt$abc:1", "root:x::\n")
	base := imagetest.Tree(f, "")
	f.Fuzz(func(t *testing.T, passwd, group, shadow, gshadow string) {
		tree := base
		for name, content := range map[string]string{"/etc/passwd": passwd, "/etc/group": group, "/etc/shadow": shadow, "/etc/gshadow": gshadow} {
			tree = imagetest.WithFile(tree, name, content)
		}
		db := load(tree)
		if edits, err := db.Create("dev"); err == nil {
			after := load(imagetest.Edited(tree, edits))
			u, ok := after.User("dev")
			if !ok || u.UID < firstOrdinaryID || after.Password(u).Strength != Locked || len(after.Users()) != len(db.Users())+1 {
				t.Errorf("created %+v", u)
			}
		}
		id, err := db.Resolve("agent")
		if err != nil {
			return
		}
		if state := db.Password(id.User); state.Strength != Locked {
			if after := load(imagetest.Edited(tree, state.Lock())).Password(id.User); after.Strength != Locked {
				t.Errorf("after locking, the password %s", after.Reason)
			}
		}
		for _, m := range db.Memberships(id) {
			after := load(imagetest.Edited(tree, m.Revoke()))
			if slices.ContainsFunc(after.Memberships(after.agent()), func(left Membership) bool { return left.Group.GID == m.Group.GID }) {
				t.Errorf("the agent is still in the group %d", m.Group.GID)
			}
		}
	})
}
