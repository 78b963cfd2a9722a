package shell

import (
	_ "embed"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// HelperPrefix starts the path of each script that a repair installs.
const HelperPrefix = "/usr/sbin/imgharden-"

// IsHelper reports whether a file is such a script. Its steps are placed at the line that calls it.
// Where /usr/sbin is a link, the script lies in another directory.
func IsHelper(file string) bool { return strings.HasPrefix(path.Base(file), path.Base(HelperPrefix)) }

// NoFollowPath is where a repair installs [NoFollow].
const NoFollowPath = HelperPrefix + "nofollow"

// NoFollow is a script that runs a command, or prints a path, once no link of the agent's on its paths
// leads to another's file. What it ensures cannot be read from its text, so a trace knows it by that text.
//
//go:embed nofollow.sh
var NoFollow string

func (p process) isNoFollow(file string) bool {
	if file != NoFollowPath || len(p.written(file)) > 0 {
		return false
	}
	text, _ := p.Tree.ReadFile(file)
	return string(text) == NoFollow
}

func (p process) noFollow(args []Value) status {
	p.loadVariables("sh")
	users := p.users(argv.Nth(args, 0))
	guards := p.Agent == nil || len(users) > 0 && p.Agent.Is(users[0]) && p.site.User.IsRoot()
	switch argv.Nth(args, 1).Text {
	case "--print":
		p.print(argv.Nth(args, 2))
		if guards {
			p.clearedPaths++
		}
		return undecided
	case "--refuse":
		return p.refuses(argv.Drop(args, 2))
	case "--hand-over": // it gives the agent only what lies in a directory of the agent's
		if guards {
			return success
		}
	}
	p.site.NoFollow = guards
	return p.execute(argv.Drop(args, 1))
}

// refuses follows the script's test of a step's inputs, which only files on a read-only mount pass.
func (p process) refuses(inputs []Value) status {
	for _, name := range inputs {
		if name.Known() && !p.Tree.Nearest(p.absolute(name).Text).ReadOnly() {
			return success
		}
	}
	return undecided
}

// spells reports whether the script would find a path among the words of a call.
func (c *Call) spells(name Value) bool {
	return slices.ContainsFunc(c.Args, func(arg Value) bool {
		option, value, _ := strings.Cut(arg.Text, "=")
		return arg == name || value == name.Text && (option == "of" || strings.HasPrefix(option, "--"))
	})
}
