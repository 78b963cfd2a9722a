package worktree

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

func git(t *testing.T, dir string, args ...string) string {
	cmd := exec.Command(lab.Program(t, "git"), args...)
	cmd.Dir = dir
	return lab.Output(t, cmd)
}

func names(t *testing.T, dir string) (list []string) {
	for _, entry := range must.Get(Files(t.Context(), dir)) {
		list = append(list, filepath.ToSlash(must.Get(filepath.Rel(dir, entry.Name))))
	}
	return list
}

func write(name, text string) {
	must.Do(os.MkdirAll(filepath.Dir(name), 0o755))
	must.Do(os.WriteFile(name, []byte(text), 0o644))
}

func TestFilesAreThoseThatGitLists(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the names need a file system that takes any bytes")
	}
	lab.Isolate(t)
	dirs := rapid.SampledFrom([]string{"", "", "a/", "build/", "a/build/", "a/b/", "a/b/c/", "{a,b}/"})
	files := rapid.SampledFrom([]string{"Dockerfile", "x.yaml", "y.yaml", "#h", "!n", "s ", "caf\xe9", "[x]", "out"})
	globs := rapid.SampledFrom(strings.Split(`*|**|a|b|build|*.yaml|?.yaml|[xz].yaml|[!x].yaml|Docker*|\#h|#h|\!n|s\ |out  |{a,b}|[x|\[x]|b**`, "|"))
	lines := rapid.Custom(func(r *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "", "!", "/", "!/"}).Draw(r, "start") +
			strings.Join(rapid.SliceOfN(globs, 1, 3).Draw(r, "globs"), "/") +
			rapid.SampledFrom([]string{"", "", "/", "\r"}).Draw(r, "end")
	})
	seeded.Check(t, func(r *rapid.T) {
		top := t.TempDir()
		git(t, top, "init", "-q", "--template=")
		forced := []string{"--literal-pathspecs", "add", "-f", "--"}
		for range 25 {
			name := dirs.Draw(r, "dir") + files.Draw(r, "file")
			write(filepath.Join(top, name), "")
			if rapid.IntRange(0, 5).Draw(r, "tracked") == 5 {
				forced = append(forced, name)
			}
		}
		for _, name := range []string{".gitignore", "a/.gitignore", ".git/info/exclude"} {
			write(filepath.Join(top, name), strings.Join(rapid.SliceOfN(lines, 0, 4).Draw(r, name), "\n"))
		}
		git(t, top, forced...)
		git(t, top, "update-index", "--index-version", rapid.SampledFrom([]string{"2", "4"}).Draw(r, "version"))
		listed := git(t, top, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
		want := strings.FieldsFunc(listed, func(c rune) bool { return c == 0 })
		if diff := cmp.Diff(want, names(t, top), cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()); diff != "" {
			r.Errorf("(-git +found):\n%s", diff)
		}
	})
}

func TestATrackedFileIsFoundInEveryKindOfCheckout(t *testing.T) {
	lab.Isolate(t)
	for _, prepare := range []string{"status", "update-index --split-index", "worktree add -q second", "sha256"} {
		top := t.TempDir()
		if prepare == "sha256" {
			git(t, top, "init", "-q", "--object-format=sha256")
			prepare = "status"
		}
		write(filepath.Join(top, ".gitignore"), "build/\n")
		write(filepath.Join(top, "a/build/Dockerfile"), "")
		for _, command := range []string{"init -q", "add -f .", "-c user.name=n -c user.email=n@example.com commit -qm m", prepare} {
			git(t, top, strings.Fields(command)...)
		}
		if strings.HasPrefix(prepare, "worktree") {
			top = filepath.Join(top, "second")
		}
		if got := names(t, filepath.Join(top, "a")); !slices.Equal(got, []string{"build/Dockerfile"}) {
			t.Errorf("after git %s: %q", prepare, got)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("!/a/**/[!x]\\ {/", "a/b")
	f.Fuzz(func(t *testing.T, line, name string) {
		if p, ok := parsePattern(line); ok && p.negated && ignores([]pattern{p}, name, true) {
			t.Errorf("%q ignores %q", line, name)
		}
	})
}
