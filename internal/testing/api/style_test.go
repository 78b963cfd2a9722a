package api

import (
	"go/ast"
	"go/token"
	"go/types"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"
)

// TestOneStatementToALine bans two habits that hide a step from the reader, and that no linter knows.
func TestOneStatementToALine(t *testing.T) {
	mode := packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo
	loaded, err := packages.Load(&packages.Config{Mode: mode}, module+"...")
	if err != nil || len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("the packages did not load: %v", err)
	}
	for _, pkg := range loaded {
		for _, file := range pkg.Syntax {
			for node := range ast.Preorder(file) {
				if fault := styleFault(pkg.TypesInfo, node); fault != "" {
					t.Errorf("%s: %s", pkg.Fset.Position(node.Pos()), fault)
				}
			}
		}
	}
}

func styleFault(info *types.Info, node ast.Node) string {
	switch node := node.(type) {
	case *ast.IfStmt:
		if assignment, ok := node.Init.(*ast.AssignStmt); node.Init != nil && (!ok || assignment.Tok != token.DEFINE) {
			return "the header of an if may only declare"
		}
	case *ast.CallExpr:
		callee := typeutil.StaticCallee(info, node)
		if callee != nil && callee.FullName() == "cmp.Or" && info.TypeOf(node).String() == "error" {
			return "cmp.Or runs every step: return at the first error"
		}
	}
	return ""
}
