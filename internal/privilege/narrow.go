package privilege

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/scriptfix"
	"github.com/imgharden/imgharden/lint/edit"
)

// A need is one call of sudo or doas that start-up makes, in the form in which a rule can allow it.
type need struct {
	target account.Identity
	// argv starts with the program. With anyArgs it holds nothing else, since the rest is not known.
	argv    []string
	anyArgs bool
	// variables names those of the caller that have to reach the program.
	variables []string
	// edits close the rule. With guarded, they put the guard against links before the command.
	edits   []edit.Edit
	guarded bool
}

// A narrower spells and judges the rules that could take the place of a wider grant.
type narrower struct {
	// program names the program of a call as a rule must, rule spells the line, and permit says what it gives.
	program func(shell.Elevation) string
	rule    func(need) string
	permit  func(need) permit
	// covers reports whether the grant allows a call.
	covers func(shell.Elevation) bool
}

// programMissing is often true only of a Dockerfile's sketch, which lacks most programs.
const programMissing = "its program is not in the image"

// ruleWord matches the words that mean the same in a rule as on a command line, to sudo, sudo-rs and doas.
var ruleWord = regexp.MustCompile(`^[\w@%+,./:=-]+$`)

// elevations returns the calls of a tool that n makes at start-up, whatever command the entrypoint is given.
func (s *search) elevations(n *node, tool string, plain bool) []shell.Elevation {
	key := elevationsKey{n.UID, plain}
	if _, known := s.elevated[key]; !known {
		s.elevated[key] = s.followElevations(n, plain)
	}
	return slices.DeleteFunc(slices.Clone(s.elevated[key]), func(e shell.Elevation) bool {
		return e.Tool != tool || e.User.Name == "" || e.User.UID != n.UID
	})
}

type elevationsKey struct {
	uid   int
	plain bool
}

func (s *search) followElevations(n *node, plain bool) (calls []shell.Elevation) {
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
	return calls
}

func includes(calls []shell.Elevation, e shell.Elevation) bool {
	return slices.ContainsFunc(calls, e.SameCall)
}

// grantRepair returns the least change that closes a grant and keeps start-up working: it keeps the rule if its
// files can be closed, else cuts it to start-up's calls, else removes it. It returns nil for a grant that start-up
// needs and that may well be harmless.
func (s *search) grantRepair(n *node, g grant, j judgement, revoke *Repair) *Repair {
	if g.narrower == nil || s.toolBarrier(n, g.tool) != "" {
		if g.passwordOf != nil {
			return revoke
		}
		return cmp.Or(j.repair, revoke)
	}
	calls := s.callsUnder(n, g, false)
	passesVariables := slices.ContainsFunc(calls, func(e shell.Elevation) bool { return len(e.Variables) > 0 })
	if j.repair != nil && !passesVariables {
		return j.repair
	}
	if repair := cmp.Or(s.narrowed(n, g, calls), j.repair); repair != nil {
		return repair
	}
	isCalled := slices.ContainsFunc(calls, func(e shell.Elevation) bool { return len(e.Argv) > 0 })
	if isCalled && j.worst != nil && !j.worst.sure {
		return nil
	}
	return revoke
}

func (s *search) callsUnder(n *node, g grant, plain bool) []shell.Elevation {
	return slices.DeleteFunc(s.elevations(n, g.tool, plain), func(e shell.Elevation) bool { return !g.narrower.covers(e) })
}

// judgeNeed returns the rule that a call needs. If no rule that allows the call would be closed, it says why.
func (s *search) judgeNeed(n *node, g grant, e shell.Elevation) (nd need, why string) {
	user, known := s.lookUp(e.Target)
	i := slices.IndexFunc(g.targets, func(id account.Identity) bool { return known && id.UID == user.UID })
	switch {
	case slices.ContainsFunc(e.Variables, func(name string) bool { return !variableName.MatchString(name) }):
		return nd, "it passes on the caller's variables"
	case i < 0 || !ruleWord.MatchString(g.targets[i].Name) || !ruleWord.MatchString(n.Name):
		return nd, "its account is not known"
	case len(e.Argv) == 0 || !ruleWord.MatchString(e.Argv[0].Text) || !ruleWord.MatchString(g.narrower.program(e)):
		return nd, "its program is not known"
	}
	nd = need{target: s.Accounts.Login(g.targets[i].User), argv: []string{g.narrower.program(e)}, variables: e.Variables}
	nd.anyArgs = slices.ContainsFunc(e.Argv[1:], func(v argv.Value) bool {
		return !ruleWord.MatchString(v.Text) || shell.HasRandomName(v.Text)
	})
	if !nd.anyArgs {
		nd.argv = append(nd.argv, argv.Texts(e.Argv[1:])...)
	}
	p := g.narrower.permit(nd)
	if s.Tree.Stat(p.commands[0][0].Text) == nil && s.Tree.LookPath(nd.argv[0], p.searchPath, "/") == "" {
		return nd, programMissing
	}
	p.seal = func([]string, string) []edit.Edit { return nil }
	return s.closeNeed(n, nd, p, e)
}

// closeNeed makes the least change after which the agent gains nothing by making a call itself.
func (s *search) closeNeed(n *node, nd need, p permit, e shell.Elevation) (closed need, why string) {
	j := s.judgePermit(n, p)
	if j.repair != nil {
		nd.edits = j.repair.Edits
	}
	if j.worst == nil && len(j.supplies) == 0 || j.repair != nil && !nd.anyArgs {
		return nd, ""
	}
	if guarded, ok := s.withGuard(nd, e); ok && j.guardable {
		return guarded, ""
	}
	if script, edits := s.fixedStep(n, p, e); script != "" {
		return need{target: nd.target, argv: []string{script}, variables: nd.variables, edits: edits}, ""
	}
	if j.worst == nil || j.repair != nil {
		return nd, ""
	}
	return nd, j.worst.why
}

// withGuard returns the need of a call once it runs under the guard against links. That guards only
// the command's own paths, and not those of a script.
func (s *search) withGuard(nd need, e shell.Elevation) (guarded need, ok bool) {
	if nd.anyArgs || nd.target.UID != 0 || !command.Read(program.Name(e.Argv[0].Text), e.Argv[1:]).Modelled {
		return nd, false
	}
	nd.argv, nd.edits = s.planner().GuardedCall(e)
	nd.guarded = true
	return nd, nd.argv != nil
}

var variableName = regexp.MustCompile(`^\w+$`)

// fixedStep moves a call into a script that takes no arguments, if that closes it and the call is the same at every start.
func (s *search) fixedStep(n *node, p permit, e shell.Elevation) (script string, edits []edit.Edit) {
	varies := func(other shell.Elevation) bool {
		return sameStatement(e, other) && (!slices.Equal(other.Argv, e.Argv) || other.Input != e.Input && e.Input.Known())
	}
	step, ok := scriptfix.NewFixedStep(e)
	if !ok || slices.ContainsFunc(s.elevations(n, e.Tool, false), varies) {
		return "", nil
	}
	p.input = new(step.Text())
	p.commands = [][]argv.Value{step.Command("/dev/stdin")}
	p.cwd = argv.Literal(step.Dir())
	weaknesses, _ := s.inspect(n, p, exposure{p.passes, p.searchPath, true})
	if slices.ContainsFunc(weaknesses, needsMoreThanGuard) {
		return "", nil
	}
	step.Guarded = len(weaknesses) > 0
	return s.planner().Install(step)
}

func sameStatement(a, b shell.Elevation) bool { return a.At == b.At && a.Command == b.Command }

// closedNeeds returns the rules for those of the calls that can be closed. It leaves out all of an
// optional branch in which one cannot: half of it may remove what it then fails to copy.
func (s *search) closedNeeds(n *node, g grant, calls []shell.Elevation) (needs []need) {
	judged := make([]need, len(calls))
	isOpen := make([]bool, len(calls))
	lost := map[shell.Branch]bool{}
	for i, e := range calls {
		var why string
		judged[i], why = s.judgeNeed(n, g, e)
		isOpen[i] = why != ""
		if isOpen[i] && !e.Probe {
			lost[e.Branch] = true
		}
	}
	plain := s.callsUnder(n, g, true)
	var probes []need
	for i, e := range calls {
		isPlain := slices.ContainsFunc(plain, func(other shell.Elevation) bool { return sameStatement(e, other) && slices.Equal(e.Argv, other.Argv) })
		switch {
		case isOpen[i], lost[e.Branch] && !isPlain:
		case e.Probe:
			probes = append(probes, judged[i])
		default:
			needs = append(needs, s.likeOthers(judged[i], e, calls, judged))
		}
	}
	// A script that is told that sudo works goes on to use it for everything.
	if len(lost) == 0 && len(needs) > 0 {
		needs = append(needs, probes...)
	}
	return needs
}

// likeOthers puts a call under the guard if the same statement gets that for other arguments.
func (s *search) likeOthers(nd need, e shell.Elevation, calls []shell.Elevation, judged []need) need {
	for i, other := range calls {
		if judged[i].guarded && !nd.guarded && sameStatement(e, other) {
			nd, _ = s.withGuard(nd, e)
		}
	}
	return nd
}

// narrowed returns the repair that puts closed rules for start-up's calls in the place of a wider grant.
// It returns nil if there is no such rule.
func (s *search) narrowed(n *node, g grant, calls []shell.Elevation) *Repair {
	var rules, programs []string
	var edits []edit.Edit
	for _, nd := range s.closedNeeds(n, g, calls) {
		if rule := g.narrower.rule(nd); !slices.Contains(rules, rule) {
			rules = append(rules, rule)
			programs = append(programs, nd.argv[0])
		}
		for _, e := range nd.edits {
			if !slices.Contains(edits, e) {
				edits = append(edits, e)
			}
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
		Effect:  "run anything with " + g.tool + " but the safe commands that start-up needs",
		Edits:   append(removal, edits...),
	}
}
