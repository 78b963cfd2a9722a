package privilege

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// A need is one call of sudo or doas that start-up makes, in the form in which a rule can allow it.
type need struct {
	target account.Identity
	// argv starts with the program. With anyArgs it holds nothing else, since the rest is not known.
	argv    []string
	anyArgs bool
}

// A narrower spells and judges the rules that could take the place of a grant of every command.
type narrower struct {
	// program names the program of a call as a rule must, rule spells the line, and permit says what it gives.
	program func(shell.Elevation) string
	rule    func(need) string
	permit  func(need) permit
}

// A [Break] says after NoClosedRule why a grant cannot be narrowed, such as ProgramMissing.
const (
	NoClosedRule   = "; no closed rule can allow it, since "
	ProgramMissing = "its program is not in the image"
)

// ruleWord matches the words that mean the same in a rule as on a command line, to sudo, sudo-rs and doas.
var ruleWord = regexp.MustCompile(`^[\w@%+,./:=-]+$`)

// elevations returns the calls of a tool that n makes at start-up, whatever command the entrypoint is given.
func (s *search) elevations(n *node, tool string, plain bool) (calls []shell.Elevation) {
	for _, command := range s.Commands {
		if command.User.UID != 0 && command.User.UID != n.UID {
			continue
		}
		start := shell.Start{Plain: plain}
		given := s.startup.Follow(command, start).Elevations
		if command.Main && command.Entrypoint > 0 {
			start.Argv = command.With(argv.Value{Text: argv.Hole, Many: true})
			general := s.startup.Follow(command, start).Elevations
			given = slices.Concat(general, slices.DeleteFunc(given, func(e shell.Elevation) bool { return includes(general, e) }))
		}
		calls = append(calls, given...)
	}
	return slices.DeleteFunc(calls, func(e shell.Elevation) bool {
		return e.Tool != tool || e.User.Name == "" || e.User.UID != n.UID
	})
}

func includes(calls []shell.Elevation, e shell.Elevation) bool {
	return slices.ContainsFunc(calls, func(other shell.Elevation) bool { return sameCall(e, other) })
}

func sameCall(a, b shell.Elevation) bool { return a.At == b.At && callName(a) == callName(b) }

// callName leaves the arguments out, since they may hold a password.
func callName(e shell.Elevation) string {
	if len(e.Argv) == 0 {
		return e.Tool
	}
	return e.Tool + " " + e.Argv[0].String()
}

// judgeNeed returns the rule that a call needs, and the edits that close it. If no rule that allows
// the call would be closed, it says why.
func (s *search) judgeNeed(n *node, g grant, e shell.Elevation) (nd need, closing []edit.Edit, why string) {
	user, known := s.lookUp(e.Target)
	i := slices.IndexFunc(g.targets, func(id account.Identity) bool { return known && id.UID == user.UID })
	switch {
	case len(e.Variables) > 0:
		return nd, nil, "it passes on the caller's variables"
	case i < 0 || !ruleWord.MatchString(g.targets[i].Name) || !ruleWord.MatchString(n.Name):
		return nd, nil, "its account is not known"
	case len(e.Argv) == 0 || !ruleWord.MatchString(e.Argv[0].Text) || !ruleWord.MatchString(g.narrower.program(e)):
		return nd, nil, "its program is not known"
	case slices.ContainsFunc(command.Read(path.Base(e.Argv[0].Text), e.Argv[1:]).Changes, n.isHome):
		return nd, nil, "a rule for it would also reach whatever a launch mounts in the home"
	}
	nd = need{target: s.Accounts.Login(g.targets[i].User), argv: []string{g.narrower.program(e)}}
	nd.anyArgs = slices.ContainsFunc(e.Argv[1:], func(v argv.Value) bool { return !ruleWord.MatchString(v.Text) })
	if !nd.anyArgs {
		nd.argv = append(nd.argv, argv.Texts(e.Argv[1:])...)
	}
	p := g.narrower.permit(nd)
	if s.Tree.Stat(p.commands[0][0].Text) == nil && s.Tree.LookPath(nd.argv[0], p.searchPath, "/") == "" {
		return nd, nil, ProgramMissing
	}
	p.seal = func([]string, string) []edit.Edit { return nil }
	switch j := s.judgePermit(n, p); {
	case j.worst == nil:
		return nd, nil, ""
	case j.repair != nil:
		return nd, j.repair.Edits, ""
	default:
		return nd, nil, j.worst.why
	}
}

func (n *node) isHome(c command.Change) bool { return path.Clean(c.Path.Text) == path.Clean(n.Home) }

// closedNeeds returns the rules for those of the calls that are closed, and the edits that make them so.
// It reports whether that is all of them.
func (s *search) closedNeeds(n *node, g grant, calls []shell.Elevation) (needs []need, edits []edit.Edit, all bool) {
	all = true
	// Probes come last. A script that is told that sudo works goes on to use it for everything.
	for _, probes := range []bool{false, true} {
		for _, e := range calls {
			if e.Probe != probes || probes && (!all || len(needs) == 0) {
				continue
			}
			nd, closing, why := s.judgeNeed(n, g, e)
			if why != "" {
				all = false
				continue
			}
			needs, edits = append(needs, nd), append(edits, closing...)
		}
	}
	return needs, edits, all
}

// narrowed returns the repair that puts closed rules for start-up's calls in the place of a grant of
// every command. It returns nil if there is no such rule.
func (s *search) narrowed(n *node, g grant) *Repair {
	calls := s.elevations(n, g.tool, false)
	needs, edits, all := s.closedNeeds(n, g, calls)
	if !all {
		// Only a plain start is served then. Half of an optional step can be worse than none: it may
		// remove what it then fails to copy.
		needs, edits, _ = s.closedNeeds(n, g, s.elevations(n, g.tool, true))
	}
	var rules, programs []string
	for _, nd := range needs {
		if rule := g.narrower.rule(nd); !slices.Contains(rules, rule) {
			rules, programs = append(rules, rule), append(programs, nd.argv[0])
		}
	}
	if len(rules) == 0 {
		return nil
	}
	removal := g.remove()
	line := removal[0].(edit.Splice)
	if line.Text != "" && !strings.HasSuffix(line.Text, "\n") {
		line.Text += "\n"
	}
	line.Text += strings.Join(rules, "\n") + "\n"
	removal[0] = line
	slices.Sort(programs)
	return &Repair{
		Summary: "narrows this rule to what start-up runs: " + strings.Join(slices.Compact(programs), ", "),
		Effect:  "run anything with " + g.tool + " but start-up's own closed commands",
		Edits:   append(removal, edits...),
	}
}

// whyNotNarrowed says why no rule can allow a call of start-up's, or "".
func (s *search) whyNotNarrowed(e shell.Elevation) string {
	n := s.newNode(s.callerOf(e))
	n.reached = s.reached
	grants, _ := s.sudoGrants(n)
	for _, g := range append(grants, s.doasGrants(n)...) {
		if g.tool == e.Tool && g.narrower != nil {
			_, _, why := s.judgeNeed(n, g, e)
			return why
		}
	}
	return ""
}

// safeCall shows how a step that no closed rule can allow may be written.
func (s *search) safeCall(e shell.Elevation) string {
	caller := s.callerOf(e)
	if len(e.Argv) > 0 && e.Argv[0].Text == "chown" {
		owner := cmp.Or(caller.Name, "UID")
		return e.Tool + " chown -R " + owner + ":" + owner + " DIR, with fixed words, where DIR is not the home and only root can change the directories above it; " +
			"or start as root, and end with " + startup.DropLine(caller)
	}
	if len(e.Argv) > 0 && e.Argv[0].Text == "mkdir" {
		return "mkdir without " + e.Tool + ", in a directory that the build gives to " + caller.DisplayName()
	}
	return e.Tool + " /usr/local/sbin/NAME, a script of root's that takes no argument, variable or file from " +
		caller.DisplayName() + "; or start as root, and end with " + startup.DropLine(caller)
}
