package sshd

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

func load(tree *rootfs.Tree, content string, options ...string) *Config {
	return Load(InTree(imagetest.WithFile(tree, DefaultFile, content)), DefaultFile, options)
}

func TestAcceptsKey(t *testing.T) {
	tree := imagetest.Tree(t, "-- /etc/ssh/closed --\nPermitRootLogin no\n-- /etc/ssh/block --\nMatch User x\n")
	for content, want := range map[string][2]bool{
		"":                                    {true, true},
		"#PermitRootLogin no":                 {true, true},
		" permitrootlogin = \"no\" # why\r\n": {false, false},
		"PermitRootLogin yes\nPermitRootLogin no":                    {true, true},
		"Include closed\nPermitRootLogin yes":                        {false, false},
		"Include block\nPermitRootLogin no":                          {false, false},
		"Match User x\nInclude closed":                               {true, false},
		"PermitRootLogin no\nMatch Address ::1\nPermitRootLogin yes": {true, false},
		"AllowUsers agent":                                           {true, false},
	} {
		if may, sure := load(tree, content).AcceptsKey(account.User{Name: "root"}); [2]bool{may, sure} != want {
			t.Errorf("%q: got %t, %t", content, may, sure)
		}
	}
	if load(tree, "StrictModes yes", "StrictModes=no").ChecksOwners() {
		t.Error("the file overrides an option")
	}
	if len(load(tree, "Include sshd_config sshd_config").Doubts) == 0 {
		t.Error("a loop of includes is no doubt")
	}
}

func TestQuotedWordsReadBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.StringMatching(`[a#= /]{1,4}`), 1, 4).Draw(t, "words")
		if got := words(`"` + strings.Join(want, `" "`) + `" # why`); !slices.Equal(got, want) {
			t.Fatalf("got %q", got)
		}
	})
}

func FuzzLoad(f *testing.F) {
	tree := imagetest.Tree(f, "-- dir /etc/ssh --\n")
	f.Add("Include sshd_config\nMatch all\nStrictModes=\"no\"")
	f.Fuzz(func(t *testing.T, content string) {
		if may, sure := load(tree, content).AcceptsKey(account.User{}); sure && !may {
			t.Error("a key is surely accepted, but may not be")
		}
	})
}
