package command

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

// These tests hold the models against this machine's own programs.

// output ignores the exit status, since grep fails when it finds nothing.
func output(words []string, input string) string {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdin = strings.NewReader(input)
	cmd.Env = []string{"LC_ALL=C"}
	text, _ := cmd.Output()
	return string(text)
}

func TestFiltersAgreeWithThePrograms(t *testing.T) {
	filters := []string{
		"cut -d: -f2", "cut -d: -f2-", "cut -d' ' -f1-2", "head -1", "head -n 2", "tail -n 1", "sort", "sort -u", "uniq",
		"grep ^a", "grep -v b", "grep -x a", "grep -E 'a|1'", "grep -F .", "grep -i A", "tr -d ' '", "tr ab c", "sed s/a/x/g", "sed -n 2p",
		"awk '{ print $2 }'", "awk -F: '$1 == \"a\" { print $NF }'", "awk -F: '/b/ { print $1; exit }'",
	}
	seeded.Check(t, func(t *rapid.T) {
		line := rapid.SampledFrom(filters).Draw(t, "filter")
		text := rapid.StringMatching(`([ab1.: ]{0,6}\n){0,4}`).Draw(t, "text")
		c := readLine(line)
		got, ok := c.Filter(text)
		if want := output(wordsOf(line), text); !ok || got != want {
			t.Fatalf("got %q, %t, want %q", got, ok, want)
		}
	})
}

func TestModesAgreeWithChmod(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must.Do(os.WriteFile(file, nil, 0o600))
	seeded.Check(t, func(t *rapid.T) {
		old := fs.FileMode(rapid.Uint32Range(0, 0o777).Draw(t, "mode"))
		spec := rapid.StringMatching(`[0-7]{3}|[ugoa]{1,2}[-+=]([rwxX]{0,3}|[ugo])(,[ugoa][-+][rwx])?`).Draw(t, "spec")
		must.Do(os.Chmod(file, old))
		output([]string{"chmod", spec, file}, "")
		got, ok := ApplyMode(old, spec, false)
		if want := must.Get(os.Stat(file)).Mode(); !ok || got != want {
			t.Fatalf("got %v, %t, want %v", got, ok, want)
		}
	})
}

func TestFindAgreesWithTheProgram(t *testing.T) {
	top := t.TempDir()
	must.Do(os.MkdirAll(top+"/a/b.sh", 0o755))
	must.Do(os.WriteFile(top+"/a/c.sh", nil, 0o700))
	must.Do(os.WriteFile(top+"/d", nil, 0o600))
	must.Do(os.Symlink("d", top+"/e.sh"))
	tests := []string{"-type f", "-type d", "-type l", "-name *.sh", "-name [ad]", "-path */a/*", "-perm /100", "-empty", "-prune"}
	test := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "! "}).Draw(t, "not") + rapid.SampledFrom(tests).Draw(t, "test")
	})
	seeded.Check(t, func(t *rapid.T) {
		operator := rapid.SampledFrom([]string{" ", " -o ", " -a "})
		expression := rapid.SampledFrom([]string{"", "-maxdepth 1 ", "-mindepth 2 "}).Draw(t, "depth") + test.Draw(t, "first") +
			operator.Draw(t, "operator") + "( " + test.Draw(t, "second") + operator.Draw(t, "inner") + test.Draw(t, "third") + " )"
		args := append([]string{top}, strings.Fields(expression)...)
		printed := strings.Split(output(append([]string{"find"}, args...), ""), "\n")
		search, ok := ParseFind(argv.Literals(args...))
		if !ok {
			t.Fatal("the expression is not read")
		}
		for _, name := range []string{"", "/a", "/a/b.sh", "/a/c.sh", "/d", "/e.sh"} {
			mode := must.Get(os.Lstat(top + name)).Mode()
			entry := FindEntry{Path: top + name, Type: TypeOf(mode), Depth: strings.Count(name, "/"), Mode: &mode}
			reached, sure := search.Reaches(search.Actions[0], entry)
			if found := slices.Contains(printed, entry.Path); found && !reached || !found && reached && sure {
				t.Fatalf("%s is found: %t, but reached: %t, surely: %t", name, found, reached, sure)
			}
		}
	})
}
