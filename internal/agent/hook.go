package agent

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/base/document"
)

// protectHooks protects the programs that managed hooks name by an absolute path. A program
// that is found through the PATH or the current directory is the account's choice in any case.
func (l *loader) protectHooks(hooks *document.Node) {
	for hook := range hooks.All() {
		switch command := hook.Get("command"); {
		case !command.Is(document.String):
		case hook.Get("args").Is(document.List):
			l.protectCall(append([]string{command.Text}, hook.Get("args").Strings()...))
		default:
			l.protectScript(command.Text)
		}
	}
}

// maxHookSize bounds the recursion of the shell parser.
const maxHookSize = 16 << 10

func (l *loader) protectScript(script string) {
	if len(script) > maxHookSize {
		return
	}
	parsed, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return // a shell would not run it either
	}
	for node := range syntax.Preorder(parsed) {
		if call, ok := node.(*syntax.CallExpr); ok {
			var words []string
			for _, arg := range call.Args {
				words = append(words, l.literal(arg))
			}
			l.protectCall(words)
		}
	}
}

// literal returns a word's value, or "" if more than the home directory goes into it.
func (l *loader) literal(word *syntax.Word) string {
	for node := range syntax.Preorder(word) {
		switch node := node.(type) {
		case *syntax.Word, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.Lit:
			if strings.HasPrefix(node.Value, "~") && !strings.HasPrefix(node.Value, "~/") {
				return "" // expand would look the name up on this machine
			}
		case *syntax.ParamExp:
			if node.Param == nil || node.Param.Value != "HOME" {
				return ""
			}
		default:
			return ""
		}
	}
	value, _ := expand.Literal(&expand.Config{Env: expand.ListEnviron("HOME=" + l.account.Home)}, word) // "" on failure
	return value
}

var runsItsArgument = regexp.MustCompile(`^(\.|source|exec|env|nohup|timeout|(ba|da|a|z|k)?sh|python[\d.]*|node|bun|deno|perl|ruby|php|uv|run)$`)

func (l *loader) protectCall(words []string) {
	for len(words) > 0 {
		program, args := words[0], words[1:]
		if path.IsAbs(program) {
			l.protect(program)
		}
		operand := slices.IndexFunc(args, func(arg string) bool { return !optionLike.MatchString(arg) })
		if operand < 0 || !runsItsArgument.MatchString(path.Base(program)) {
			return
		}
		if operand > 0 && strings.HasSuffix(program, "sh") && strings.HasSuffix(args[operand-1], "c") {
			l.protectScript(args[operand])
			return
		}
		words = args[operand:]
	}
}

// optionLike matches what stands between a runner and its program: an option, a variable or a duration.
var optionLike = regexp.MustCompile(`^(-|\w+=|[\d.]+[smh]?$)`)
