package privilege

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
)

// quote returns a command as it is typed. What is not known of a word shows as an ellipsis.
func quote(words ...string) string { return strings.Join(argv.Quote(words...), " ") }

func commandOf(c *shell.Call) []string {
	name := c.Name
	if c.Path != "" && !strings.HasSuffix(path.Dir(c.Path), "bin") {
		name = c.Path
	} else if c.Path != "" {
		name = path.Base(c.Path)
	}
	words := []string{name}
	for _, arg := range c.Args {
		if shell.HasRandomName(arg.Text) {
			arg = argv.Anything
		}
		words = append(words, arg.String())
	}
	return words
}

// safeForm returns the advice for a step of root's that no repair can change. Where it can, it ends in a
// line that does the same work safely.
func (s *search) safeForm(f startFlaw) string {
	agent := s.Agent.DisplayName()
	asAgent := func(words ...string) string {
		return quote(append([]string{"runuser", "-u", agent, "--"}, words...)...)
	}
	switch c := f.Call; {
	case f.Kind == judge.Content:
		return "keep what it is made from where only root can write, or put it there in the build: COPY FILE " +
			quote(f.Write.Path.Prefix())
	case f.Kind == judge.Unproven && f.Write != nil && s.IsAuthority(f.Write.Path):
		return "write it in the build; to change an account's IDs, use usermod -u and groupmod -g"
	case f.Sink != "" && f.Kind == judge.Input:
		return "read the file only after the script has dropped to the agent's account"
	case c == nil && f.Write != nil && f.Write.How == command.Append:
		return "run the step as " + agent + ": … | " + asAgent("tee", "-a", f.Write.Path.String()) + " >/dev/null"
	case c == nil && f.Write != nil:
		return "run the step as " + agent + ": … | " + asAgent("tee", f.Write.Path.String()) + " >/dev/null"
	case c == nil:
		return "move the step into the build, or after the drop to " + agent
	case c.Account != nil, f.Change != nil && f.Kind == judge.Unproven:
		return "give the account its groups and files in the build, where they can be judged"
	case c.Installs:
		return "name the packages in the build: RUN " + installLine(c)
	case f.Kind == judge.Unproven:
		return "start it as the agent: " + asAgent(commandOf(c)...)
	}
	return "run the step as " + agent + ": " + asAgent(commandOf(f.Call)...)
}

// installLine returns a package manager's command with a fixed package in place of the agent's choice.
func installLine(c *shell.Call) string {
	words := slices.DeleteFunc(commandOf(c), func(word string) bool {
		return strings.ContainsAny(word, "/."+argv.Unknown.String()) || word == "-r" || word == "--"
	})
	return quote(append(words, "PACKAGE")...)
}
