package api

import (
	"slices"
	"strings"
	"testing"
)

// order lists the groups of packages from the top down. A group may import only those after it.
var order = []string{
	"cmd",
	"internal/cli",
	"rewrite",
	"rules",
	"lint",
	"internal/dockerfile",
	"internal/inspect",
	"internal/privilege",
	"internal/agent",
	"internal/launch",
	"internal/linux",
	"internal/image",
	"internal/secret",
	"internal/base",
	"lint/edit",
}

func within(name, group string) bool { return strings.HasPrefix(name+"/", group+"/") }

// rank returns the place in the order of the innermost group that holds a package, or -1.
func rank(name string) int {
	for i, group := range slices.Backward(order) {
		if within(name, group) {
			return i
		}
	}
	return -1
}

// servesTests reports whether a package is only for tests, which may import anything.
func servesTests(name string) bool {
	return within(name, "internal/testing") || strings.HasSuffix(name, "test")
}

func TestGroupsImportOnlyThoseBelow(t *testing.T) {
	listing := goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...")
	for line := range strings.Lines(listing) {
		paths := strings.Fields(line)
		name := strings.TrimPrefix(paths[0], module)
		if servesTests(name) {
			continue
		}
		if rank(name) < 0 {
			t.Errorf("%s is in no group", name)
		}
		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, module)
			if ours && rank(imported) < rank(name) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

// A program that brings its own images should not have to link a registry client.
func TestTheLibraryNeedsNoTransport(t *testing.T) {
	listing := goList(t, "-deps", module+"lint", module+"rules", module+"rewrite")
	for path := range strings.FieldsSeq(listing) {
		if within(path, module+"internal/image/transport") {
			t.Errorf("the library depends on %s", path)
		}
	}
}
