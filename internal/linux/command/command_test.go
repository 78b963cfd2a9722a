package command

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

func wordsOf(line string) []string {
	return must.Get(shell.Fields(line, func(string) string { return "" }))
}

func readLine(line string) Command {
	words := wordsOf(line)
	return ReadWords(words[0], words[1:])
}

// effects lists what a command does, in the order of the fields.
func effects(c Command) string {
	if !c.Modelled {
		return "not modelled: " + c.Gap
	}
	var all []string
	for _, source := range c.Obeys {
		all = append(all, "obeys "+source.Path.String())
	}
	for _, w := range c.Writes {
		all = append(all, "writes "+w.Path.String())
	}
	if c.Copy != nil {
		for _, pair := range c.Copy.Pairs(false) {
			all = append(all, fmt.Sprint("copies ", pair.From, " to ", pair.To))
		}
	}
	for _, change := range c.Changes {
		all = append(all, fmt.Sprint("sets ", change.OwnerSpec(), change.Mode, " on ", change.Path))
	}
	if a := c.Account; a != nil {
		all = append(all, fmt.Sprint("account ", a.Name, " joins ", a.Joins))
	}
	return strings.Join(all, ", ")
}

func TestRead(t *testing.T) {
	for line, want := range map[string]string{
		"ls -la /x":                      "",
		"strange --flag":                 "not modelled: ",
		"cp -a /a /b /dir":               "copies /a to /dir/a, copies /b to /dir/b",
		"cp --backup /a /b":              "not modelled: the option --backup",
		"install -d -o app -m 700 /d":    "writes /d, sets app700 on /d",
		"chown -R app: /d":               "sets app: on /d",
		"chmod -x /f":                    "sets -x on /f",
		"tar xzf /a.tgz -C /d":           "writes /d/…",
		"tar -xf /a --to-command sh":     "not modelled: the option --to-command",
		"dd if=/a of=/b":                 "writes /b",
		"sort -o /out /in":               "writes /out",
		"sed -i s/a/b/ /f":               "writes /f",
		"sed 1e /f":                      "not modelled: this script",
		`awk '{ system("id") }'`:         "not modelled: this script",
		"iptables --modp=/x -L":          "not modelled: the option --modp",
		"ip netns exec a sh":             "not modelled: ip netns",
		"sysctl -w kernel.modprobe=/x":   "not modelled: the setting kernel.modprobe",
		"git -c core.pager=sh status":    "not modelled: an option before the verb",
		"git config --system a.b c":      "obeys /etc/gitconfig, obeys ~/.gitconfig, obeys ~/.config/git/config, writes /etc/gitconfig",
		"crontab -u app /table":          "writes /var/spool/cron/crontabs/app",
		"usermod -aG sudo,docker app":    "account app joins [sudo docker]",
		"adduser app wheel":              "account app joins [wheel]",
		"dockerd --userland-proxy-path=": "not modelled: the option --userland-proxy-path",
	} {
		if got := effects(readLine(line)); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestAnOptionThatNoRowListsIsNotModelled(t *testing.T) {
	strict := slices.DeleteFunc(slices.Sorted(maps.Keys(table)), func(name string) bool { return table[name].anyOption })
	seeded.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom(strict).Draw(t, "program")
		option := rapid.StringMatching(`--zz[a-z]{0,5}(=[a-z/]*)?`).Draw(t, "option")
		operands := rapid.SliceOfN(rapid.StringMatching(`/[a-z]{1,3}`), 0, 3).Draw(t, "operands")
		if c := ReadWords(name, append([]string{option}, operands...)); c.Modelled {
			t.Fatalf("%s %s %q is modelled", name, option, operands)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add("tar xzf a -C \x00")
	f.Add("git -C /a config --global a b")
	f.Add("find . ( -type d -o ! -user 0 ) -exec chown a {} +")
	f.Add("sed -nE -e s/a/b/p -i x")
	f.Fuzz(func(t *testing.T, line string) {
		name, rest, _ := strings.Cut(line, " ")
		args := argv.Literals(strings.Fields(rest)...)
		c := Read(name, args)
		if c.Modelled && c.Gap != "" {
			t.Errorf("it is modelled, but for %s", c.Gap)
		}
		c.Filter("a:b c\n\nd\n")
		if search, ok := ParseFind(args); ok {
			search.Reaches(search.Actions[0], FindEntry{Path: "/a", Type: 'f'})
		}
	})
}
