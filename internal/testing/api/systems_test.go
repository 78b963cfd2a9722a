package api

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// TestTheCodeTypeChecksOnOtherSystems stands in for a cross-compile, which takes minutes for each system.
// Of the libraries, only the declarations are needed.
func TestTheCodeTypeChecksOnOtherSystems(t *testing.T) {
	root := must.Get(filepath.Abs("../../..")) + string(filepath.Separator)
	parse := func(set *token.FileSet, name string, source []byte) (*ast.File, error) {
		file, err := parser.ParseFile(set, name, source, parser.SkipObjectResolution)
		if err != nil || strings.HasPrefix(name, root) {
			return file, err
		}
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok {
				function.Body = nil
			}
		}
		return file, nil
	}
	for system, arch := range map[string]string{"windows": "amd64", "darwin": "arm64"} {
		config := &packages.Config{
			Mode: packages.LoadAllSyntax &^ packages.NeedTypesInfo, Tests: true, ParseFile: parse,
			Env: append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0"),
		}
		loaded := must.Get(packages.Load(config, module+"..."))
		if len(loaded) == 0 {
			t.Errorf("%s: no package was loaded", system)
		}
		for _, p := range loaded {
			for _, err := range p.Errors {
				// The main package of a test is generated outside the tree, and so has lost its bodies too.
				if !strings.HasSuffix(p.ID, ".test") {
					t.Errorf("%s: %v", system, err)
				}
			}
		}
	}
}
