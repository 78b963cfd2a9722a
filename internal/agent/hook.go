package agent

import (
	"path"
	"slices"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

// protectHooks protects the programs that managed hooks name by an absolute path. A program
// that is found through the PATH or the current directory is the account's choice in any case.
func (l *loader) protectHooks(hooks *document.Node) {
	for hook := range hooks.All() {
		// Copilot CLI has a key for a shell's text and one for a program. The others tell them apart by args.
		for _, key := range []string{"command", "bash", "exec"} {
			switch command := hook.Get(key); {
			case !command.Is(document.String):
			case key == "exec" || hook.Get("args").Is(document.List):
				l.protectCommand(append([]string{command.Text}, hook.Get("args").Strings()...)...)
			default:
				l.protectCommand("sh", "-c", command.Text)
			}
		}
	}
}

// maxHookSize bounds the recursion of the shell parser.
const maxHookSize = 16 << 10

func (l *loader) protectCommand(words ...string) {
	if slices.ContainsFunc(words, func(word string) bool { return len(word) > maxHookSize }) {
		return
	}
	l.Commands = append(l.Commands, words)
	// This trace reads no file. It only finds the paths that the command line itself names.
	trace := shell.Follow(shell.Start{Argv: argv.Literals(words...), Env: func(name string) argv.Value {
		if name == "HOME" {
			return argv.Literal(l.account.Home)
		}
		return argv.Unknown
	}})
	for _, load := range trace.Loads {
		l.protect(load.Path)
	}
	for _, call := range trace.Calls {
		// The trace ends at a build tool, but "uv run" goes on to a script.
		operands := call.Operands
		script := slices.IndexFunc(operands, func(v argv.Value) bool { return v.Known() && path.IsAbs(v.Text) })
		if call.Name == "uv" && script > 0 && slices.Contains(operands[:script], argv.Literal("run")) {
			l.protect(operands[script].Text)
		}
	}
}
