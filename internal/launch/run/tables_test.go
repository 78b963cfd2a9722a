package run

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

func TestTableHasEveryFlagOfDocker(t *testing.T) {
	help := lab.Docker(t).Run(t, nil, "run", "--help")
	flags := regexp.MustCompile(`(?m)^  (?:-(\w),|   ) --([\w-]+)( \w+)?`).FindAllStringSubmatch(help, -1)
	if len(flags) < 90 {
		t.Fatalf("found only %d flags in:\n%s", len(flags), help)
	}
	for _, f := range flags {
		letter, name, valued := f[1], f[2], f[3] != ""
		if got, ok := runFlags.takesValue[name]; !ok || got != valued || letter != "" && runFlags.long[letter[0]] != name {
			t.Errorf("the table disagrees with %q", f[0])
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
