package run

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

var (
	helpLine = regexp.MustCompile(`(?m)^  (?:-(\w),|   ) --([\w-]+)( \S+)?`)
	// manualRow matches a row in the tables that docker generates from its flags.
	manualRow = regexp.MustCompile("(?m)^\\| (?:\\[?`-(\\w)`\\S* )?\\[?`--([\\w-]+)`[^|]*\\| (?:`bool`|(`\\S+`))")
)

// wantFlags checks a table against matches of a letter, a name and the type of the value.
func wantFlags(t *testing.T, table flagTable, flags [][]string, least int) {
	t.Helper()
	if len(flags) < least {
		t.Fatalf("found only %d flags: %q", len(flags), flags)
	}
	for _, f := range flags {
		letter, name, valued := f[1], f[2], f[3] != ""
		if name == "connection" {
			letter = "" // Podman's -c is read as docker's, which takes a value too.
		}
		if got, ok := table.takesValue[name]; !ok || got != valued || letter != "" && table.long[letter[0]] != name {
			t.Errorf("model %q, list it as harmless, or list it as unmodelled", f[0])
		}
	}
}

func TestTablesHaveEveryFlagOfTheClients(t *testing.T) {
	for _, client := range []string{lab.Program(t, "docker"), lab.Client(t, "docker"), lab.Client(t, "podman")} {
		flags := func(args ...string) [][]string {
			cmd := exec.Command(client, append(args, "--help")...)
			cmd.Env = append(os.Environ(), lab.Isolation(t.TempDir())...)
			return helpLine.FindAllStringSubmatch(lab.Output(t, cmd), -1)
		}
		wantFlags(t, globalFlags, flags(), 10)
		wantFlags(t, runFlags, flags("run"), 90)
		wantFlags(t, runFlags, flags("create"), 90)
	}
}

func TestTablesHaveEveryFlagOfDockersManual(t *testing.T) {
	dir := strings.TrimSpace(lab.Output(t, exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/docker/cli")))
	flags := func(page string) [][]string {
		text := must.Get(os.ReadFile(filepath.Join(dir, "docs", "reference", "commandline", page+".md")))
		return manualRow.FindAllStringSubmatch(string(text), -1)
	}
	wantFlags(t, globalFlags, flags("docker"), 10)
	wantFlags(t, runFlags, flags("container_run"), 100)
	wantFlags(t, runFlags, flags("container_create"), 95)
}

func TestEachFlagDoesWhatItsListSays(t *testing.T) {
	lab.Isolate(t)
	t.Chdir(t.TempDir())
	for name, takesValue := range runFlags.takesValue {
		word, program := "--"+name, "docker"
		if takesValue {
			word += "=" + cmp.Or(map[string]string{"mount": "dst=/a", "volume": "/a"}[name], "run.oci.a")
		}
		if name == "url" {
			program = "podman"
		}
		plain := must.Get(Read(t.Context(), []string{program, "run", "image"}, nil))[0]
		c := must.Get(Read(t.Context(), []string{program, "run", word, "image"}, nil))[0]
		unknown := slices.ContainsFunc(c.Unknown, func(s launch.Setting[string]) bool {
			return strings.HasPrefix(s.Value, "--"+name+" ") && !strings.HasSuffix(s.Value, name+" is not known")
		})
		changed := !unknown && !reflect.DeepEqual(c, plain)
		if unknown != slices.Contains(runFlags.unmodelled, name) || changed != slices.Contains(runFlags.modelled, name) {
			t.Errorf("%s: changed the launch: %v; unknown: %v", word, changed, c.Unknown)
		}
	}
}

func TestSpellingOfFlagsDoesNotMatter(t *testing.T) {
	valued := slices.Sorted(maps.Keys(runFlags.takesValue))
	valued = slices.DeleteFunc(valued, func(name string) bool { return !runFlags.takesValue[name] })
	t.Chdir(t.TempDir())
	seeded.Check(t, func(r *rapid.T) {
		apart, joined := []string{"docker", "run"}, []string{"docker", "run"}
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(valued), 0, 6).Draw(r, "flags") {
			value := rapid.SampledFrom([]string{"--privileged", "/a:/b", "dst=/a", "host", "", "--"}).Draw(r, "value")
			apart, joined = append(apart, "--"+name, value), append(joined, "--"+name+"="+value)
		}
		a, errA := Read(t.Context(), append(apart, "image"), nil)
		b, errB := Read(t.Context(), append(joined, "image"), nil)
		switch {
		case (errA == nil) != (errB == nil):
			r.Fatalf("errors differ: %v, %v", errA, errB)
		case errA != nil:
		case a[0].Image.Value != "image" || a[0].Privileged.Value || !reflect.DeepEqual(a, b):
			r.Fatalf("%+v\n%+v", a[0], b[0])
		}
	})
}
