package pam

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

const (
	suFile = "/etc/pam.d/su"
	permit = "auth sufficient pam_permit.so\n"
	usual  = "@include common-auth\n"
)

func system(t testing.TB, directives string) *rootfs.Tree {
	return imagetest.Tree(t, "-- append /etc/group --\nwheel:x:10:agent\n"+directives)
}

func load(tree *rootfs.Tree) *Config { return must.Get(Load(tree, must.Get(account.Load(tree)), nil)) }

// suToRoot is the agent's attempt.
func suToRoot(tree *rootfs.Tree) Result {
	c := load(tree)
	root, _ := c.accounts.UserByID(0)
	return must.Get(c.Authenticate(Attempt{Service: Su, Caller: must.Get(c.accounts.Resolve("agent")), User: root}))
}

func summary(tree *rootfs.Tree) string {
	switch r := suToRoot(tree); {
	case r.Outcome == Bypassed:
		return fmt.Sprint("line ", r.At.Line)
	case r.Doubts != nil:
		return "doubt"
	case r.EmptyPasses:
		return "password or none"
	case r.Outcome == NeedsPassword:
		return "password"
	}
	return "denied"
}

func TestStacks(t *testing.T) {
	const unix = "auth required pam_unix.so\n"
	tree := system(t, "")
	for text, want := range map[string]string{
		usual:         "password or none",
		unix:          "password",
		"":            "denied",
		permit + unix: "line 1",
		unix + permit: "password",

		"auth sufficient pam_permit.so\r\n" + unix:                     "password",
		"auth [success=die default=ignore] pam_permit.so\r\n" + permit: "line 2",
		"\uFEFF# note\n" + permit:                                      "denied",
		"#" + strings.Repeat(" ", 1022) + permit + unix:                "doubt",

		"-AUTH\tSufficient \\\n pam_permit.so # why\n" + unix: "line 1",
		"# " + permit + unix:                                       "password",
		"auth optional pam_permit.so\n":                            "line 1",
		"auth required pam_env.so\n":                               "denied",
		"auth requisite pam_deny.so\n" + permit:                    "denied",
		"auth [default=1] pam_deny.so\n" + unix + permit:           "line 1",
		"auth [default=9] pam_deny.so\n" + permit:                  "denied",
		unix + "auth [default=reset] pam_env.so\n" + permit:        "line 2",
		"auth [success=maybe] pam_permit.so\n":                     "denied",
		permit + "account required pam_deny.so\n":                  "denied",
		"auth substack common-auth\n" + permit:                     "password or none",
		"auth include missing\n" + permit:                          "denied",
		"auth sufficient pam_exec.so /opt/check\n" + unix:          "doubt",
		"auth sufficient /opt/pam_deny.so\n" + unix:                "doubt",
		"auth optional pam_unheard_of.so\n" + unix:                 "password",
		"auth sufficient pam_succeed_if.so tty = console\n" + unix: "doubt",
	} {
		if got := summary(imagetest.WithFile(tree, suFile, text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestModules(t *testing.T) {
	tree := system(t, "")
	for module, passes := range map[string]bool{
		"pam_rootok.so": false, "pam_localuser.so": true, "pam_shells.so": true, "/lib/x86_64-linux-gnu/security/pam_permit.so": true,
		"pam_wheel.so": false, "pam_wheel.so trust": true, "pam_wheel.so trust group=users": false, "pam_wheel.so trust deny group=users": true,
		"pam_usertype.so issystem": true, "pam_usertype.so issystem use_uid": false,
		"pam_succeed_if.so uid eq 0": true, "pam_succeed_if.so use_uid uid < 1000": false,
		"pam_succeed_if.so quiet use_uid user ingroup x:wheel": true, "pam_succeed_if.so user ingroup wheel": false,
		"pam_succeed_if.so ruser in x:agent user =~ r*": true, "pam_succeed_if.so user = root service != su": false,
	} {
		want := map[bool]string{true: "line 1", false: "password or none"}[passes]
		if got := summary(imagetest.WithFile(tree, suFile, "auth sufficient "+module+"\n"+usual)); got != want {
			t.Errorf("%s: got %q", module, got)
		}
	}
}

func TestWhichFilesCount(t *testing.T) {
	const noSu, noDir = "-- layer --\n-- remove /etc/pam.d/su --\n", "-- layer --\n-- remove /etc/pam.d --\n"
	for directives, want := range map[string]string{
		noSu + "-- /etc/pam.d/other --\n" + permit:                      "line 1",
		noSu + "-- /usr/lib/pam.d/su --\n" + permit:                     "line 1",
		"-- /usr/lib/pam.d/su --\n" + permit:                            "password or none",
		"-- /etc/pam.conf --\nsu " + permit:                             "password or none",
		noDir + "-- /etc/pam.conf --\nlogin " + permit + "su " + permit: "line 2",
		noDir: "password or none",
		"-- /etc/pam.d/su --\n-- /usr/bin/busybox --\n-- symlink /usr/bin/su busybox --\n": "password or none",

		"-- /etc/pam.d/su --\n@include su\nauth substack su\n":    "doubt",
		"-- symlink /etc/pam.d/common-auth common-auth --\n":      "denied",
		"-- /etc/pam.d/su --\n" + strings.Repeat(usual, maxLines): "doubt",
	} {
		if got := summary(system(t, directives)); got != want {
			t.Errorf("%.100q: got %q, want %q", directives, got, want)
		}
	}
}

func TestIncludesAreBounded(t *testing.T) {
	var directives strings.Builder
	directives.WriteString("-- /etc/pam.d/su --\n@include 0\n")
	for i := range 60 {
		fmt.Fprintf(&directives, "-- /etc/pam.d/%d --\n@include %[2]d\n@include %[2]d\n", i, i+1)
	}
	tree := system(t, directives.String())
	if got := summary(tree); got != "doubt" {
		t.Errorf("got %q", got)
	}
	_, err := Load(tree, must.Get(account.Load(tree)), limit.Set{limit.IncludeDepth: 3})
	if _, ok := errors.AsType[*limit.Error](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestPathsHoldWhatIsNotThereYet(t *testing.T) {
	c := load(system(t, "-- append /etc/pam.d/su --\nauth include /opt/later\n"))
	for _, want := range []string{suFile, "/etc/pam.d/su-l", "/etc/pam.d/common-auth", "/opt/later"} {
		if !slices.Contains(c.Paths, want) {
			t.Errorf("%q lacks %s", c.Paths, want)
		}
	}
}

func TestRemove(t *testing.T) {
	const jump = "auth [success=1 default=ignore] pam_rootok.so\n"
	base := system(t, "")
	for before, after := range map[string]string{
		"# keep\n" + permit + "\n" + usual:                                 "# keep\n\n" + usual,
		"auth sufficient \\\n pam_wheel.so trust # why\n" + permit + usual: usual,
		jump + permit + usual:                                              jump + "auth optional pam_deny.so\n" + usual,
	} {
		tree := imagetest.WithFile(base, suFile, before)
		if got := imagetest.Content(imagetest.Edited(tree, suToRoot(tree).Remove()), suFile); got != after {
			t.Errorf("%q: got %q", before, got)
		}
	}
}

var generatedStack = rapid.StringMatching(`((auth (required|requisite|sufficient|optional|\[success=(1|2|done|reset) default=(ignore|bad|1)\]) ` +
	`pam_(permit\.so|deny\.so|unix\.so|wheel\.so trust)|@include common-auth|auth substack common-auth|# note)\n){1,6}`)

// checkRemoval returns what the repair makes of a stack, and an error if that is still open.
func checkRemoval(base *rootfs.Tree, text string) (string, error) {
	tree := imagetest.WithFile(base, suFile, text)
	before := suToRoot(tree)
	tree = imagetest.Edited(tree, before.Remove())
	text = imagetest.Content(tree, suFile)
	if after := suToRoot(tree); before.Doubts == nil && after.Outcome == Bypassed {
		return text, fmt.Errorf("%v still lets the agent through %q", after.At, text)
	}
	return text, nil
}

func TestRemovalClosesTheStackAndLeavesComments(t *testing.T) {
	base := system(t, "")
	seeded.Check(t, func(t *rapid.T) {
		before := generatedStack.Draw(t, "stack")
		if after, err := checkRemoval(base, before); err != nil || strings.Count(after, "# note\n") != strings.Count(before, "# note\n") {
			t.Fatalf("got %q, %v", after, err)
		}
	})
}

func FuzzStack(f *testing.F) {
	for seed := range 8 {
		f.Add(generatedStack.Example(seed))
	}
	f.Add("-auth [ success = ok default=die ] \\\n pam_succeed_if.so [user] =~ r* uid >= 0\r\naccount include su\n")
	base := system(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := checkRemoval(base, text); err != nil {
			t.Error(err)
		}
	})
}
