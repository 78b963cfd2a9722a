package rootfs_test

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint/edit"
)

var agent = rootfs.Credentials{UID: 1000, GIDs: []int{1000, 100}}

// Access lists that give uid 1000, or gid 100, read and write.
const (
	aclUser  = "system.posix_acl_access=0200000001000600ffffffff02000600e803000004000400ffffffff10000600ffffffff20000400ffffffff"
	aclGroup = "system.posix_acl_access=0200000001000600ffffffff04000400ffffffff080006006400000010000600ffffffff20000400ffffffff"
)

func treeOf(t *testing.T, directives string) *rootfs.Tree {
	return imagetest.Tree(t, "-- "+strings.ReplaceAll(directives, "; ", " --\n-- ")+" --")
}

func paths(openings []rootfs.Opening) string {
	var names []string
	for _, o := range openings {
		names = append(names, o.Path())
	}
	return strings.Join(names, " ")
}

func TestOpenings(t *testing.T) {
	for name, c := range map[string]struct{ image, want string }{
		"root's":                               {"/p/f", ""},
		"owned, whatever the mode":             {"/p/f 0400 1000:0", "/p/f"},
		"through a supplementary group":        {"/p/f 0664 0:100", "/p/f"},
		"the group's digit outranks others":    {"/p/f 0606 0:100", ""},
		"an open parent":                       {"dir /p 0777; /p/f 0444", "/p"},
		"a parent that cannot be entered":      {"dir /p 0776; /p/f 0666", ""},
		"a missing file in an owned directory": {"dir /p 0500 1000:0", "/p"},
		"root's file in a sticky directory":    {"dir /p 1777; /p/f", ""},
		"no file yet in a sticky directory":    {"dir /p 1777", "/p"},
		"an owned link in a sticky directory":  {"dir /p 1777; symlink /p/f /etc/passwd 1000:0", "/p/f"},
		"an owned link elsewhere":              {"symlink /p/f /etc/passwd 1000:0", ""},
		"a link into the home":                 {"symlink /p/f /home/agent/f", "/home/agent"},
		"a link through the home and back":     {"symlink /home/agent/l /etc/passwd; symlink /p/f ../home/agent/l", "/home/agent"},
		"a link loop":                          {"symlink /p/f f", ""},
		"a named user":                         {"/p/f 0664 " + aclUser, "/p/f"},
		"a named group":                        {"/p/f 0664 " + aclGroup, "/p/f"},
		"a mask that takes it back":            {"/p/f 0644 " + aclUser, ""},
		"a second name within reach":           {"dir /p 0700; /p/f 0666; hardlink /opt/g /p/f", "/p/f"},
	} {
		if got := paths(treeOf(t, c.image).Openings(agent, "/p/f")); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestClosedDirDoesNotProtect(t *testing.T) {
	inside := agent
	inside.Cwd = "/root/app"
	if got := paths(treeOf(t, "/root/app/f 0666").Openings(inside, "/root/app/f")); got != "/root/app/f" {
		t.Errorf("below the working directory: got %q", got)
	}

	closed := entry("p/")
	open := entry("p/f")
	closed.Mode = 0o700
	open.Mode = 0o666
	if got := paths(imagetest.TreeOf(t, imageOf([][]imagetest.Entry{{closed}, {open}})).Openings(agent, "/p/f")); got != "/p/f" {
		t.Errorf("in a directory that overlay2 resets: got %q", got)
	}
}

func TestMounts(t *testing.T) {
	tree := treeOf(t, "dir /etc/p 0755 1000:1000; /etc/p/f 0644 1000:1000")
	root := rootfs.Credentials{}
	file := []rootfs.MountedFile{{Name: ".", Mode: 0o644, Content: []byte("mounted")}}
	for name, c := range map[string]struct {
		mount      rootfs.Mount
		path, want string
	}{
		"a read-only directory":          {rootfs.Mount{Target: "/etc/p", ReadOnly: true}, "/etc/p/f", ""},
		"a read-only file":               {rootfs.Mount{Target: "/etc/p/f", ReadOnly: true, Files: file}, "/etc/p/f", ""},
		"the directory around that file": {rootfs.Mount{Target: "/etc/p/f", ReadOnly: true, Files: file}, "/etc/p/new", "/etc/p"},
		"a directory made for the mount": {rootfs.Mount{Target: "/etc/q/f", ReadOnly: true, Files: file}, "/etc/q/f", "/etc"},
		"a mount that can be written":    {rootfs.Mount{Target: "/etc/p/f", Files: file}, "/etc/p/f", "/etc/p/f"},
	} {
		if got := paths(tree.WithMounts(false, []rootfs.Mount{c.mount}).Openings(root, c.path)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if got := paths(tree.WithMounts(true, nil).Openings(root, "/etc/p/f")); got != "" {
		t.Errorf("a read-only root: got %q", got)
	}
	mounted, _ := tree.WithMounts(false, []rootfs.Mount{{Target: "/etc/p/f", Files: file}}).ReadFile("/etc/p/f")
	if original, _ := tree.ReadFile("/etc/p/f"); string(mounted) != "mounted" || len(original) > 0 {
		t.Errorf("the launch sees %q, and the image %q", mounted, original)
	}
}

func TestClose(t *testing.T) {
	keep := rootfs.Territory{Home: "/home/agent", WorkDir: "/work", SearchPath: "/opt/nvm/bin:/usr/local/bin"}
	for name, c := range map[string]struct {
		image, path string
		want        []edit.Edit
		stays       string
	}{
		"a file of the agent": {
			image: "/etc/f 0600 1000:1000", path: "/etc/f",
			want: []edit.Edit{edit.Chown{Path: "/etc/f"}, edit.Chmod{Path: "/etc/f", Clear: 0o022 | fs.ModeSetuid | fs.ModeSetgid, Set: 0o444}},
		},
		"a link into the home": {
			image: "/home/agent/f 0644 1000:1000; symlink /etc/f /home/agent/f", path: "/etc/f",
			want: []edit.Edit{edit.ReplaceLink{Path: "/etc/f"}},
		},
		"the home":              {image: "/home/agent/f", path: "/home/agent/f", stays: "/home/agent"},
		"the working directory": {image: "dir /work 0755 1000:1000; /work/f", path: "/work/f", stays: "/work"},
		"a toolchain":           {image: "dir /opt/nvm 0775 0:100; /opt/nvm/bin/f", path: "/opt/nvm/bin/f", stays: "/opt/nvm"},
		"a sticky directory":    {image: "dir /opt", path: "/tmp/f", stays: "/tmp"},
	} {
		edits, stays := treeOf(t, c.image).Close(agent, c.path, keep, rootfs.StaysReadable)
		if diff := cmp.Diff(c.want, edits); diff != "" || (stays == nil) != (c.stays == "") || stays != nil && stays.Path() != c.stays {
			t.Errorf("%s: %v stays, want %q\n%s", name, stays, c.stays, diff)
		}
	}
}
