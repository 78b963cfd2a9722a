package sudoers

import (
	"errors"
	"slices"
	"testing"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestIncludes(t *testing.T) {
	const dropIn, main = "-- /etc/sudoers.d/", "\n-- /etc/sudoers --\n"
	checkImages(t, map[string]string{
		dropIn + "a --\n" + open:                                                      rootAll,
		dropIn + "a 0666 --\n" + open:                                                 "",
		dropIn + "a 0664 0:0 --\n" + open:                                             rootAll,
		dropIn + "10 --\n" + open + "\n" + dropIn + "9 --\nagent ALL=!ALL":            "",
		dropIn + "sub/a --\n" + open:                                                  "",
		"-- /opt/a.conf --\n" + open + "\n-- symlink /etc/sudoers.d/a /opt/a.conf --": rootAll,

		"-- /etc/a.conf --\n" + open + main + "#include a.conf":                        rootAll,
		"-- /opt/a --\n" + open + main + "@include /etc/missing\n@include ../opt/a":    rootAll,
		"-- /opt/a --\n" + open + main + "@include \"/opt/a\"\nagent ALL=!ALL":         "",
		"-- /opt/a --\n" + open + main + " #include /opt/a":                            "",
		"-- /opt/a.web1 --\n" + open + main + "@include /opt/a.%h":                     rootAll + " if the host name is web1",
		"-- /usr/etc/sudoers --\n" + open + "\n-- layer --\n-- remove /etc/sudoers --": rootAll,
	})
}

func TestFilesThatSudoPassesOver(t *testing.T) {
	for directives, want := range map[string]string{
		"-- /etc/sudoers.d/a.conf --":                           "its name has a dot",
		"-- /etc/sudoers.d/a~ --":                               "its name ends in ~",
		"-- /etc/sudoers.d/a 0440 1000:0 --":                    "it is owned by uid 1000",
		"-- /etc/sudoers.d/a 0460 0:50 --":                      "it is writable by gid 50",
		"-- dir /etc/sudoers.d 0777 --\n-- /etc/sudoers.d/a --": "its directory is writable by everyone",
		"-- /etc/sudoers --\n-- /etc/sudoers.d/a --":            "no file that sudo reads includes it",
	} {
		tree := system(t, directives+"\n"+open+"\n")
		rules := load(tree).Rules()
		if last := rules[len(rules)-1]; last.Unread != want || !last.Tagged || summary(tree) != "" {
			t.Errorf("%s: got %q and the grants %q", directives, last.Unread, summary(tree))
		}
	}
}

func TestLoopsEnd(t *testing.T) {
	checkImages(t, map[string]string{
		"-- /etc/sudoers --\n@include sudoers\n@include sudoers\n" + open:                                              rootAll,
		"-- /etc/sudoers.d/a --\n@includedir .\n-- /etc/sudoers.d/b --\n@includedir .\n" + open:                        rootAll,
		"-- symlink /etc/sudoers.d/a b --\n-- symlink /etc/sudoers.d/b a --\n-- /etc/sudoers.d/c --\n" + open:          rootAll,
		"-- symlink /etc/here . --\n-- /etc/sudoers --\n@include here/sudoers\n" + open:                                rootAll,
		"-- symlink /etc/sudoers sudoers --":                                                                           "",
		repeat(60, "-- /opt/%d --\n@include %[2]d\n@include %[2]d\n") + open + "\n-- /etc/sudoers --\n@include /opt/0": rootAll,
	})
}

func TestIncludeDepthIsLimited(t *testing.T) {
	tree := system(t, repeat(5, "-- /opt/%d --\n@include %d\n")+"-- /etc/sudoers --\n@include /opt/0\n")
	_, err := Load(tree, must.Get(account.Load(tree)), limit.Set{limit.IncludeDepth: 3})
	if exceeded, ok := errors.AsType[*limit.Error](err); !ok || exceeded.Name != limit.IncludeDepth {
		t.Errorf("got %v", err)
	}
}

func TestPathsHoldWhatIsNotThereYet(t *testing.T) {
	p := load(system(t, "-- append /etc/sudoers --\n@include /opt/later\n@includedir /srv/rules\n"))
	for _, want := range []Path{{confPath, false}, {defaultFile, false}, {usualDir, true}, {"/opt/later", false}, {"/srv/rules", true}} {
		if !slices.Contains(p.Paths, want) {
			t.Errorf("%v lacks %v", p.Paths, want)
		}
	}
}

func TestOtherConfigurations(t *testing.T) {
	const (
		elsewhere = "-- /opt/rules --\n" + open + "\n"
		only      = "agent ALL=(root) NOPASSWD: ALL"
		plugin    = "Plugin sudoers_policy sudoers.so \\\n sudoers_file=/opt/rules"
		rust      = "-- /usr/bin/sudo-rs --\n-- /etc/sudoers --\n"
	)
	checkImages(t, map[string]string{
		elsewhere + "-- /etc/sudo.conf --\n" + plugin:                                                                     rootAll,
		elsewhere + "-- /etc/sudo.conf 0666 --\n" + plugin:                                                                "",
		"-- /etc/sudoers 0440 7:0 --\n" + open + "\n-- /etc/sudo.conf --\nPlugin sudoers_policy sudoers.so sudoers_uid=7": rootAll,
		"-- /etc/sudo.conf --\nPlugin policy /opt/mine.so":                                                                "doubt at /etc/sudo.conf:1",
		"-- /etc/nsswitch.conf --\nsudoers: files ldap":                                                                   "doubt at /etc/nsswitch.conf:1",
		"-- /etc/nsswitch.conf --\nsudoers: files # sss":                                                                  "",

		"-- /etc/sudoers-rs --\nagent ALL=(root) NOPASSWD: ALL":                                                 rootAll,
		rust + "@includedir /etc/sudoers.d\n-- dir /etc/sudoers.d 0755 7:0 --\n-- /etc/sudoers.d/a --\n" + only: rootAll,
		rust + only + "\n\\x61gent ALL=(root) !ALL":                                                             rootAll + " if the installed sudo is sudo-rs",
		rust + "agent ALL=NOPASSWD: /bin/sh\r":                                                                  "doubt at /etc/sudoers:1",
		rust + "agent ALL=(root) NOPASSWD: ALL\nagent ALL=(root) TIMEOUT=5 !ALL":                                rootAll + " if the installed sudo is sudo-rs",
	})
}
