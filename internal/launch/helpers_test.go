package launch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/launch"
)

// inDir makes a directory named "work" with the files of an archive, and enters it.
func inDir(t testing.TB, archive string) {
	t.Helper()
	dir := filepath.Join(launch.Resolve(t.TempDir()), "work")
	if err := os.MkdirAll(filepath.Join(dir, ".git"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := txtar.Write(txtar.Parse([]byte(archive)), dir); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
}

// describe lists what is set in c, one setting on a line, with "." for the current directory.
func describe(c *launch.Container) (lines []string) {
	add := func(set bool, at launch.Position, words ...any) {
		if line := strings.TrimSpace(fmt.Sprintln(words...)); set && at.Path == "" {
			lines = append(lines, line)
		} else if set {
			lines = append(lines, fmt.Sprintf("%s @%s:%d", line, filepath.ToSlash(at.Path), at.Line))
		}
	}
	each := func(name string, list []launch.Setting[string]) {
		for _, s := range list {
			add(s.Value != "", s.At, name, s.Value)
		}
	}
	each("image", []launch.Setting[string]{c.Image})
	each("user", []launch.Setting[string]{c.StartsAs()})
	each("remote-user", []launch.Setting[string]{c.RemoteUser})
	each("group", c.GroupAdd)
	add(c.Entrypoint.Value != nil, launch.Position{}, "entrypoint", c.Entrypoint.Value)
	add(c.Command.Value != nil, launch.Position{}, "command", c.Command.Value)
	add(c.Privileged.Value, c.Privileged.At, "privileged")
	add(c.ReadOnly.Value, c.ReadOnly.At, "read-only")
	for _, s := range c.CapAdd {
		add(true, s.At, "cap-add", s.Value)
	}
	for _, s := range c.CapDrop {
		add(true, s.At, "cap-drop", s.Value)
	}
	for _, o := range c.SecurityOptions {
		add(true, o.At, "security", o.Name, o.Value)
	}
	for _, n := range c.Namespaces {
		add(true, n.At, "namespace", n.Kind, n.Mode)
	}
	each("device", c.Devices)
	for _, v := range c.Env {
		add(true, v.At, "env", v.Name, v.Value)
	}
	for _, m := range c.Mounts {
		add(true, m.At, m.Type, m.Source+">"+m.Target, map[bool]string{true: "ro", false: "rw"}[m.ReadOnly])
	}
	for _, n := range c.Networks {
		add(true, n.At, "network", n.Name, []string{"undeclared", "outside", "internal"}[n.Reach])
	}
	for _, at := range c.Ports {
		add(true, at, "port")
	}
	for _, h := range c.Hooks {
		add(true, h.At, "hook", h.Name, h.Script+strings.Join(h.Argv, "|"))
	}
	each("unknown:", c.Unknown)
	for _, d := range c.Doubts {
		add(true, launch.Position{Location: d.At}, "gap:", d.Reason)
	}
	for i := range lines {
		lines[i] = strings.ReplaceAll(lines[i], launch.Resolve("."), ".")
	}
	return lines
}

// wantSettings compares the settings of c with those in text, in any order.
func wantSettings(t *testing.T, c *launch.Container, text string) {
	t.Helper()
	var want []string
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\t' || r == '¦' }) {
		line = strings.TrimSpace(line)
		if line != "" {
			want = append(want, line)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(describe(c)))); diff != "" {
		t.Errorf("settings (-want +got):\n%s", diff)
	}
}

// hidden stands for the value of a variable.
const hidden = "hush4hush4hush"

// wantError checks that err or its hint has the given text, and shows no part of the hidden value.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", want)
	}
	if got := err.Error() + "\n" + fault.Hint(err); !strings.Contains(got, want) || strings.Contains(got, hidden[:5]) {
		t.Errorf("got %q, want %q and no value", got, want)
	}
}
