package privilege

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/service"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/internal/privilege/scriptfix"
	"github.com/imgharden/imgharden/internal/privilege/startup"
)

const plantEffect = "plant code that another account runs"

// A startFlaw is a flaw with the run that it is in.
type startFlaw struct {
	judge.Flaw
	run startup.Run
}

// text says what happens where.
func (f startFlaw) text() string { return f.run.Place(f.At) + " " + f.Does }

// judgeStartup returns the flaws of all that other accounts run without being asked.
func (s *search) judgeStartup() (flaws []startFlaw) {
	scene := judge.Scene{Access: s.access, System: s, AtStart: true, Counts: func(site shell.Site) bool {
		// What the agent's account does through sudo is judged with the rule that allows it.
		return !site.Granted && !site.User.Launched && (site.User.Name == "" || site.User.UID != s.Agent.UID)
	}}
	for _, r := range s.restart {
		for _, f := range scene.Flaws(r.Trace) {
			if f.Kind == judge.Code || !r.Presumed {
				flaws = append(flaws, startFlaw{f, r})
			}
		}
	}
	return flaws
}

// tryStartup turns the flaws of start-up into ways to other accounts. A container keeps its files when
// it restarts, so what n plants takes effect then.
func (s *search) tryStartup(n *node) {
	isAgent := n == s.nodes[0]
	for _, f := range s.startFlaws() {
		switch {
		case f.Kind == judge.Code && (f.User.Name == "" || f.User.UID != n.UID):
			s.tryCode(n, f)
		case f.Kind != judge.Code && isAgent:
			s.tryStep(n, f)
		}
	}
	if !isAgent {
		return
	}
	s.noteOpened(n)
	s.tryHandover(n)
	if s.Starter.UID != 0 {
		s.listDormant(n)
	}
}

// runner returns the node of the account that takes a step.
func (s *search) runner(site shell.Site) *node {
	if site.User.MayBeRoot() {
		return s.root
	}
	return s.reach(s.identityOf(site.User.UID))
}

func (s *search) tryCode(n *node, f startFlaw) {
	sure := f.Sure && !f.run.Presumed
	openings := s.openings(n, f.Path)
	if g, given := s.access.OpenedAt(f.Path); given && n == s.nodes[0] && len(openings) == 0 {
		w := Weakness{
			Kind: RootRunsWritable, Risk: Possible, At: g.At, Key: "gives " + g.Path,
			Message: fmt.Sprintf("%s gives %s to %s at start-up, and %s", f.run.Place(g.At), g.Path, n, f.text()),
			Advice:  "give away only a directory that holds no code of root's: " + quote("chown", "-R", n.String(), n.Home),
		}
		s.linkCode(n, f, sure && !g.Sticky, w)
	}
	for _, o := range openings {
		w := s.closing(n, o, f.Path, rootfs.StaysReadable, plantEffect)
		w.Kind = RootRunsWritable
		w.Risk = Possible
		w.Message = o.Describe(n.String()) + ", and " + f.text()
		if f.run.Presumed {
			w.Message += ", if it is started"
		}
		if w.Repair == nil {
			w.Advice = s.codeAdvice(n, f, w.Advice)
		}
		s.linkCode(n, f, sure, w)
		if w.Repair == nil { // the directories below the outermost have the same cause
			break
		}
	}
}

func (s *search) linkCode(n *node, f startFlaw, sure bool, w Weakness) {
	if f.run.Exec && w.Repair == nil && s.drops() {
		// The image's variables are the agent's too, and nothing in the container runs such a command.
		w.Risk = Closed
		w.Advice = "give docker exec --user " + s.Agent.DisplayName()
		s.note(w)
		return
	}
	s.link(n, s.runner(f.Site), sure, step(w.At, w.Message), s.repaired(w, f))
}

func (s *search) codeAdvice(n *node, f startFlaw, move string) string {
	switch {
	case !s.drops():
		return move + ", or start the container as the agent with fix --user"
	case f.Load.Variable == "PATH":
		return "put " + path.Dir(f.Path) + " into PATH only after the drop"
	case f.Load.Variable != "":
		return "set " + f.Load.Variable + " only after the drop, since root gets the image's variables too"
	}
	return move + ", or run the step as " + n.String() + ", by putting runuser -u " + n.String() + " -- before it"
}

// tryStep covers a flaw that is more than a file which the agent can change.
func (s *search) tryStep(n *node, f startFlaw) {
	switch f.Kind {
	case judge.Password: // it counts wherever a password is asked for
		return
	case judge.Data:
		s.noteSupplied(f.Flaw)
		return
	case judge.Rules:
		s.tryRulesWrite(n, f)
		return
	case judge.Join:
		s.tryJoin(n, f)
		return
	case judge.Content:
		o := Overwrite{Path: f.Path, At: f.At, Way: f.text(), Advice: s.safeForm(f), Sure: f.Sure}
		o.Repair = s.repaired(Weakness{Repair: s.closeSource(n, f)}, f).Repair
		if o.Repair != nil {
			o.Advice = ""
		}
		if s.overwrite(o) && !s.HoldsAuthority(f.Write.Path.Part(f.Path)) {
			return
		}
	default:
	}
	way := step(f.At, f.text())
	switch {
	case !f.User.MayBeRoot(): // it is a finding only if that account leads on to root
		s.link(n, s.runner(f.Site), f.Sure, way)
	case s.isOutranked(f):
	case !f.Sure && f.Sink == "" || f.Kind == judge.Unproven:
		key := lineNumber.ReplaceAllString(f.text(), "")
		w := Weakness{Kind: Unproven, Risk: Possible, At: f.At, Message: f.text(), Key: key, Advice: s.safeForm(f)}
		s.link(n, s.root, false, way, s.repaired(w, f))
	default:
		w := Weakness{Kind: RootRunsWritable, Risk: Possible, At: f.At, Key: cmp.Or(f.Sink, f.Does), Message: f.text()}
		w.Repair = s.closeSource(n, f)
		if w.Repair == nil {
			w.Advice = s.safeForm(f)
		}
		s.link(n, s.root, f.Sure, way, s.repaired(w, f))
	}
}

// isOutranked reports whether another flaw of the same step is shown better, so that this one says nothing new.
func (s *search) isOutranked(f startFlaw) bool {
	return slices.ContainsFunc(s.startFlaws(), func(other startFlaw) bool {
		isSame := other.At == f.At && other.Command == f.Command && other.User == f.User && !other.run.Presumed && !other.run.Exec
		isClearer := other.Kind == f.Kind && strings.Contains(f.Does, "…") && !strings.Contains(other.Does, "…")
		return isSame && other.Sure && other.Kind != judge.Content && (!f.Sure || isClearer)
	})
}

// closeSource returns the repair that gives root the files whose text a step takes, if the agent does not need them.
func (s *search) closeSource(n *node, f startFlaw) *Repair {
	summary := "gives the files that it reads to root"
	sources := f.run.ReadPaths()
	switch {
	case f.Sink != "":
	case f.Kind == judge.Content && f.Write.From.Known():
		// What lies in a directory would stay open.
		if file := s.Tree.Stat(f.Write.From.Text); file == nil || file.IsDir() {
			return nil
		}
		summary = "gives the file that it copies to root"
		sources = []string{f.Write.From.Text}
	default:
		return nil
	}
	isGiven := func(name string) bool {
		_, given := s.access.OpenedAt(name)
		return given
	}
	if edits, ok := s.closeAll(n, sources); ok && len(edits) > 0 && !slices.ContainsFunc(sources, isGiven) {
		return &Repair{summary, plantEffect, edits}
	}
	return nil
}

// listDormant notes what would matter if root were ever started in the container, as by docker exec.
func (s *search) listDormant(n *node) {
	patterns := slices.Concat(startup.Profiles, service.CronFiles())
	if file := s.Getenv("BASH_ENV"); file != "" {
		patterns = append(patterns, rootfs.Join("/", file))
	}
	for _, load := range s.startup.Watch("", patterns...).Loads {
		for _, o := range s.openings(n, load.Path) {
			w := s.closing(n, o, load.Path, rootfs.StaysReadable, plantEffect)
			w.Kind = RootRunsWritable
			w.Message = fmt.Sprintf("%s, and root would run %s, but nothing starts as root", o.Describe(n.String()), load.Path)
			s.note(w)
		}
	}
}

func (s *search) newPlanner() *scriptfix.Planner {
	return &scriptfix.Planner{
		Container: s.startup, Agent: s.Agent, Access: s.access, Runs: s.restart, Drops: s.drops(),
		ByRequest: s.Handover.ByRequest,
		Closable: func(name string) bool {
			_, given := s.access.OpenedAt(name)
			_, ok := s.closeAll(s.nodes[0], []string{name})
			return ok && !given
		},
	}
}

// repaired gives a weakness that no change of owners can close the edit of a script that does, if there is one.
func (s *search) repaired(w Weakness, f startFlaw) Weakness {
	if w.Repair != nil {
		return w
	}
	if repair := s.planner().Repair(f.run, f.Flaw); repair != nil {
		w.Repair = (*Repair)(repair)
		w.Advice = ""
	}
	return w
}
