package verify

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/internal/inspect"
)

const nobody = 65534

// A shell runs scripts in a container, never as root. They use only its built-in commands, and the
// programs that [shell.find] returns.
type shell struct {
	engine          *engine.Client
	container, path string
	facts           *inspect.Subject
}

// loaded are the places from which any program takes code before its own runs.
var loaded = strings.Fields("/etc/ld.so.preload /etc/ld.so.cache /lib /lib64 /usr/lib")

func (v Verifier) shellIn(container string, facts *inspect.Subject) (shell, error) {
	sh := shell{engine: v.Engine, container: container, facts: facts}
	const instead = "check reads a container without running anything in it"
	if facts.Tree.LookPath("sh", systemPath, "/") == "" {
		return sh, cannotObserve("the container has no shell", instead)
	}
	sh.path = sh.find("sh")
	libraries := facts.Tree.Find(func(f *rootfs.File) bool {
		return (strings.HasPrefix(f.Name, "libc.") || strings.HasPrefix(f.Name, "ld-")) && inLibrary(f.Path())
	})
	open := slices.ContainsFunc(libraries, func(f *rootfs.File) bool { return !sh.trusts(f.Path()) })
	if sh.path == "" || open || slices.ContainsFunc(loaded, func(name string) bool { return !sh.trusts(name) }) {
		return sh, cannotObserve("the agent can change the shell, or what it loads", "give those files to root; "+instead)
	}
	return sh, nil
}

func inLibrary(name string) bool {
	return strings.HasPrefix(name, "/lib") || strings.HasPrefix(name, "/usr/lib")
}

const systemPath = "/bin:/usr/bin:/sbin:/usr/sbin:/usr/local/bin"

// find returns the path of a program that the agent cannot change, or "".
func (sh shell) find(program string) string {
	if name := sh.facts.Tree.LookPath(program, systemPath, "/"); name != "" && sh.trusts(name) {
		return name
	}
	return ""
}

func (sh shell) trusts(name string) bool {
	accounts := []rootfs.Credentials{{UID: nobody}}
	if sh.facts.Agent.UID != 0 {
		accounts = append(accounts, sh.facts.Credentials())
	}
	for _, other := range sh.facts.Privilege.Footholds {
		accounts = append(accounts, other.Credentials())
	}
	if f := sh.facts.Tree.Stat(name); f != nil && f.UID != 0 && !f.ReadOnly() {
		return false
	}
	opens := func(c rootfs.Credentials) bool { return len(sh.facts.Tree.Openings(c, name)) > 0 }
	return !slices.ContainsFunc(accounts, opens)
}

// user spells the agent's account so that the engine gives it its groups.
func (sh shell) user() string {
	switch agent := sh.facts.Agent; agent.UID {
	case 0:
		return fmt.Sprintf("%d:%[1]d", nobody)
	case sh.facts.Starter.UID:
		return ""
	default:
		return strconv.Itoa(agent.UID)
	}
}

// command empties every variable of the container, since those such as LD_PRELOAD bring in code.
func (sh shell) command(script string, args ...string) engine.Command {
	command := engine.Command{User: sh.user(), Argv: append([]string{sh.path, "-c", script, "sh"}, args...)}
	for _, pair := range sh.facts.Process.Env {
		if name, _, _ := strings.Cut(pair, "="); name != "" && name != "PATH" && name != "LC_ALL" {
			command.Env = append(command.Env, name+"=")
		}
	}
	command.Env = append(command.Env, "PATH=/dev/null", "LC_ALL=C")
	return command
}

// run gives an error unless the script ran to its end, so that silence is never taken for a refusal.
func (sh shell) run(ctx context.Context, script string, args ...string) (string, error) {
	const end = "\nend of script\n"
	output, err := sh.engine.Exec(ctx, sh.container, sh.command("exec 2>&1\n"+script+"\necho; echo end of script", args...))
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	output, finished := strings.CutSuffix(output, end)
	if err == nil && !finished {
		err = fmt.Errorf("it printed %.200q", output)
	}
	if err != nil {
		return "", cannotObserve("a probe did not finish: "+err.Error(), "see whether the container still runs")
	}
	return output, nil
}
