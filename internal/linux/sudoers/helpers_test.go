package sudoers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

const accountFiles = `
-- /etc/passwd --
root:x:0:0::/root:/bin/sh
agent:x:1000:1000::/home/agent:/bin/sh
deploy:x:1001:50::/:/bin/sh
-- /etc/group --
root:x:0:
staff:x:50:
ops:x:60:agent
agent:x:1000:
`

func release(version string) string {
	return "-- /var/lib/dpkg/status --\nPackage: sudo\nStatus: install ok installed\nVersion: " + version + "\n"
}

// system returns an image with three accounts and a current sudo, and then the given directives.
func system(t testing.TB, directives string) *rootfs.Tree {
	return imagetest.Tree(t, accountFiles+release("1.9.16p2-3")+directives)
}

func withPolicy(tree *rootfs.Tree, text string) *rootfs.Tree {
	return imagetest.WithFile(tree, defaultFile, text)
}

func load(tree *rootfs.Tree) *Policy { return must.Get(Load(tree, must.Get(account.Load(tree)), nil)) }

func (p *Policy) agent() account.Identity { return must.Get(p.accounts.Resolve("agent")) }

func grantsOf(tree *rootfs.Tree) ([]Grant, doubt.List) {
	p := load(tree)
	grants, doubts := p.Grants(p.agent())
	return grants, slices.Concat(p.Doubts, doubts)
}

func onlyGrant(t *testing.T, tree *rootfs.Tree) Grant {
	t.Helper()
	grants, _ := grantsOf(tree)
	if len(grants) != 1 {
		t.Fatalf("want one grant, got %s", summary(tree))
	}
	return grants[0]
}

// summary spells the agent's grants as in "root,deploy+staff ALL password", and then the doubts.
func summary(tree *rootfs.Tree) string {
	grants, doubts := grantsOf(tree)
	var parts []string
	for _, g := range grants {
		var users []string
		for _, u := range g.RunAs {
			users = append(users, u.Name)
		}
		var text strings.Builder
		text.WriteString(strings.Join(users, ","))
		for _, group := range g.RunAsGroups {
			text.WriteString("+" + group.Name)
		}
		text.WriteString(" " + g.Command.String())
		if g.Password != NoPassword {
			text.WriteString(" password")
		}
		if g.Condition != "" {
			text.WriteString(" if " + g.Condition)
		}
		parts = append(parts, text.String())
	}
	for _, d := range doubts {
		parts = append(parts, fmt.Sprintf("doubt at %s:%d", d.At.Path, d.At.Line))
	}
	return strings.Join(parts, "; ")
}

// checkPolicies holds the summary of each text of sudoers against the one that is wanted.
func checkPolicies(t *testing.T, tree *rootfs.Tree, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if got := summary(withPolicy(tree, text+"\n")); got != want {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

// checkImages is like checkPolicies, for the directives of an image.
func checkImages(t *testing.T, cases map[string]string) {
	t.Helper()
	for directives, want := range cases {
		if got := summary(system(t, directives+"\n")); got != want {
			t.Errorf("%s\n got %q\nwant %q", directives, got, want)
		}
	}
}

const (
	open    = "agent ALL=NOPASSWD: ALL"
	rootAll = "root ALL"
)
