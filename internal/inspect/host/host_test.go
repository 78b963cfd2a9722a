package host

import (
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

func survey(source string, readOnly bool) Reach {
	m := launch.BindOf(source, "/m")
	m.ReadOnly = readOnly
	return Survey(&launch.Container{Mounts: []launch.Mount{m}}, nil)
}

func TestSocketsAnswerThroughAReadOnlyMount(t *testing.T) {
	t.Chdir(t.TempDir())
	listener, err := net.Listen("unix", "s")
	if err != nil {
		t.Skip(err)
	}
	defer listener.Close()
	for _, source := range []string{"s", "."} {
		t.Setenv("SSH_AUTH_SOCK", "")
		if r := survey(source, true); len(r.Writable) != 1 || r.Writable[0].Certain {
			t.Errorf("an unknown socket at %s gives %+v", source, r)
		}
		t.Setenv("SSH_AUTH_SOCK", launch.Resolve("s"))
		if r := survey(source, true); len(r.Places) != 1 || r.Places[0].What != "SSH agent" {
			t.Errorf("the user's agent at %s gives %+v", source, r)
		}
	}
}

// repository makes one in a new directory, with a config.
func repository(t testing.TB, config string) string {
	dir := launch.Resolve(t.TempDir())
	must.Do(os.MkdirAll(filepath.Join(dir, ".git", "hooks"), 0o755))
	must.Do(os.WriteFile(filepath.Join(dir, ".git", "config"), []byte(config), 0o644))
	return dir
}

func TestAHookThatLinksIntoTheTree(t *testing.T) {
	dir := repository(t, "")
	must.Do(os.WriteFile(filepath.Join(dir, "check.sh"), nil, 0o755))
	if r := survey(path.Join(dir, "check.sh"), false); len(r.Writable) > 0 {
		t.Errorf("a plain file gives %+v", r)
	}
	if err := os.Symlink("../../check.sh", filepath.Join(dir, ".git", "hooks", "pre-commit")); err != nil {
		t.Skip(err)
	}
	if r := survey(path.Join(dir, "check.sh"), false); len(r.Writable) != 1 || r.Writable[0].What != gitFiles {
		t.Errorf("a linked hook gives %+v", r)
	}
}

func TestHooksPathIsFoundInAnySpelling(t *testing.T) {
	seeded.Check(t, func(r *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(r, "spelling") }
		end, quote, name := pick("\n", "\r\n"), pick("", `"`), pick("h", "a b", ".husky/_")
		config := pick("", "\ufeff") + "[core]" + pick(" ", end, end+"\t") + pick("hooksPath", "HOOKSPATH") +
			pick("=", " = ") + quote + name + quote + pick("", " # why", ";") + pick("", end)
		if dir := repository(t, config); !slices.Contains(gitPaths(dir, nil), path.Join(dir, name)) {
			r.Fatalf("%q gives %q", config, gitPaths(dir, nil))
		}
	})
}

func FuzzGitConfig(f *testing.F) {
	f.Add("[include]\npath = config\npath = config\n[core]\nfsmonitor = ./watch")
	f.Fuzz(func(t *testing.T, config string) {
		if dir := repository(t, config); !slices.Contains(gitPaths(dir, nil), path.Join(dir, ".git")) {
			t.Error("the git directory is left out")
		}
	})
}
