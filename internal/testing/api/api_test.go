package api

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/rules"
)

const module = "github.com/imgharden/imgharden/"

var update = flag.Bool("update", false, "rewrite the golden file")

func goList(t *testing.T, args ...string) string {
	return lab.Output(t, exec.Command(lab.Program(t, "go"), append([]string{"list"}, args...)...))
}

// TestPublicAPI makes each change to the exported names a deliberate one. The examples of the packages
// hold those that are promised. Stored ignores name rules, so -update never drops a rule's ID.
func TestPublicAPI(t *testing.T) {
	const golden = "../../../testdata/api.txt"
	load := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(strings.TrimSpace(goList(t, "-export", "-f", "{{.Export}}", path)))
	})
	var got []string
	for _, name := range []string{"lint", "lint/edit", "rewrite", "rules"} {
		pkg, err := load.Import(module + name)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, declarations(pkg)...)
	}
	for _, rule := range rules.All() {
		got = append(got, "rule "+rule.ID)
	}
	slices.Sort(got)
	for _, line := range got {
		if strings.Contains(line, "internal/") {
			t.Errorf("an internal type shows: %s", line)
		}
	}

	text, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	if *update {
		want = slices.DeleteFunc(want, func(line string) bool { return !strings.HasPrefix(line, "rule ") })
		want = slices.Compact(slices.Sorted(slices.Values(append(want, got...))))
		if err := os.WriteFile(golden, []byte(strings.Join(want, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the API changed; run with -update, and give CHANGELOG.md the upgrade step for a line that is gone (-):\n%s", diff)
	}
}

func declarations(pkg *types.Package) (lines []string) {
	qualify := func(p *types.Package) string {
		if strings.Contains(p.Path(), "/internal/") {
			return p.Path()
		}
		return p.Name()
	}
	for _, name := range pkg.Scope().Names() {
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.TypeName:
			if object.Exported() {
				lines = append(lines, typeDeclarations(object.Type(), qualify)...)
			}
		case *types.Const:
			if object.Exported() {
				lines = append(lines, types.ObjectString(object, qualify)+" = "+object.Val().String())
			}
		default:
			if object.Exported() {
				lines = append(lines, types.ObjectString(object, qualify))
			}
		}
	}
	return lines
}

func typeDeclarations(t types.Type, qualify types.Qualifier) []string {
	name := "type " + types.TypeString(t, qualify)
	lines := []string{name + " " + types.TypeString(t.Underlying(), qualify)}
	if fields, ok := t.Underlying().(*types.Struct); ok {
		lines = []string{name + " struct"}
		for i := range fields.NumFields() {
			if f := fields.Field(i); f.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprint(name, " field ", f.Name(), " ", types.TypeString(f.Type(), qualify), " ", fields.Tag(i))))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, name+" method "+method.Obj().Name()+" "+types.TypeString(method.Type(), qualify))
		}
	}
	return lines
}
