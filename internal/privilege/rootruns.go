package privilege

import (
	"fmt"
	"path"
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/lint/edit"
)

const plantEffect = "plant code that another account runs"

// tryStartup looks for code that another account runs at start-up and that n can change. A
// container keeps its files when it restarts, so the change takes effect then.
func (s *search) tryStartup(n *node) {
	for _, r := range s.startup.privileged() {
		for _, load := range r.Loads {
			if load.User.Name != "" && load.User.UID != n.UID {
				s.tryLoad(n, r, load)
			}
		}
		if n == s.nodes[0] && !r.presumed {
			s.tryRootsInput(n, r)
			s.doubtRun(n, r)
		}
	}
	if n == s.nodes[0] {
		s.tryHandover(n)
	}
	if n == s.nodes[0] && s.Starter.UID != 0 {
		s.listDormant(n)
	}
}

func (s *search) tryLoad(n *node, r run, load shell.Load) {
	for _, o := range s.openings(n, load.Path) {
		w := s.closing(n, o, load.Path, rootfs.StaysReadable, plantEffect)
		w.Kind, w.Risk = RootRunsWritable, Possible
		verb := "runs"
		if load.How == shell.Importable {
			verb = "may take code from"
		} else if load.How == shell.Searched && s.Tree.Stat(load.Path) == nil {
			verb = "searches PATH for"
		}
		w.Message = fmt.Sprintf("%s, and %s %s %s as %s", o.Describe(n.String()), r.place(load.At), verb, load.Path, load.User.Name)
		if r.presumed {
			w.Message += ", if it is started"
		}
		switch home := s.Getenv("HOME"); {
		case w.Repair != nil:
		case !s.drops():
			w.Advice += ", or start the container as the agent with fix --user"
		case r.presumed && home != "" && rootfs.Within(load.Path, home):
			w.Advice = "leave HOME out of the image's variables, since root gets it too, and set it after the drop"
		case load.How == shell.Searched:
			w.Advice = "put " + path.Dir(load.Path) + " into PATH only after the drop"
		default:
			w.Advice += ", or " + asAccount(n)
		}
		s.link(n, s.reach(s.identityOf(load.User.UID)), !r.presumed && load.How != shell.Importable, step(w.At, w.Message), w)
	}
}

// tryRootsInput covers a file that root does not run, but whose text it turns into a command.
func (s *search) tryRootsInput(n *node, r run) {
	for _, e := range r.Escapes {
		if e.Choice == shell.NotChosen || !e.User.IsRoot() {
			continue
		}
		w := Weakness{
			Kind: RootRunsWritable, Risk: Possible, At: e.At, Key: e.Sink,
			Message: fmt.Sprintf("%s runs as root, and text from a file that %s can change reaches %s", r.place(e.At), n, e.Sink),
		}
		if edits, ok := s.closeAll(n, r.Reads); ok && len(edits) > 0 {
			w.Repair = &Repair{"gives the files that it reads to root", plantEffect, edits}
		} else {
			w.Advice = "read the file only after the script has dropped to the agent's account"
		}
		s.link(n, s.root, e.Choice == shell.Chosen, step(w.At, w.Message), w)
	}
}

// doubtRun covers what start-up does to the files that the search has just judged.
func (s *search) doubtRun(n *node, r run) {
	for _, d := range r.RootDoubts {
		s.doubtStep(n, d.At, r.place(d.At)+" runs as root and "+d.Reason, "move the step into the build, or after the drop to "+n.String())
	}
	for _, call := range r.Calls {
		if !call.User.IsRoot() || s.tryJoin(n, r, call) {
			continue
		}
		if why, advice := s.doubtAbout(n, r, call); why != "" {
			s.doubtStep(n, call.At, fmt.Sprintf("%s runs %s as root at start-up, and %s", r.place(call.At), call.Name, why), advice)
		}
	}
	for _, write := range r.Writes {
		switch {
		case !write.User.IsRoot(), write.Removes:
		case s.holdsRules(write.Path) && write.Content == shell.NotChosen:
			s.tryRulesWrite(n, r, write)
		case s.isAuthority(write.Path):
			s.doubtStep(n, write.At, fmt.Sprintf("%s writes %s at start-up", r.place(write.At), write.Path),
				"write it in the build; to change an account's IDs, use usermod -u and groupmod -g")
		case write.Path.Choice != shell.NotChosen, write.Content != shell.NotChosen && !inert.MatchString(write.Path.Text):
			what := fmt.Sprintf("%s writes %s as root at start-up, and %s has a say in what or where", r.place(write.At), write.Path, n)
			s.doubtStep(n, write.At, what, asAccount(n))
		}
	}
}

// doubtStep is like doubt, for a step of start-up that can be written in a safer way.
func (s *search) doubtStep(n *node, at edit.Location, text, advice string) {
	w := Weakness{Kind: Unproven, Risk: Possible, At: at, Message: text, Key: lineNumber.ReplaceAllString(text, ""), Advice: advice}
	s.link(n, s.root, false, step(at, text), w)
}

func asAccount(n *node) string {
	return "run the step as " + n.String() + ", by putting runuser -u " + n.String() + " -- before it"
}

// doubtAbout says how a program that root runs may serve n, or "", and what to do about that.
func (s *search) doubtAbout(n *node, r run, call shell.Call) (why, advice string) {
	if s.grantsPrivilege(call) {
		return "that may grant a privilege", "give the account its groups and files in the build, where they can be judged"
	}
	in := &inspection{search: s, caller: n}
	files, generous := givenAway(call)
	for _, file := range files {
		switch name := rootfs.Join(call.Cwd.String(), file.String()); {
		case !generous || file.Prefix() == "":
		case in.followsLink(call, name):
			return fmt.Sprintf("%s can put a link in place of %s", n, name),
				"use chown -R on the home itself, which follows no link; or " + asAccount(n)
		case slices.ContainsFunc(r.Loads, func(l shell.Load) bool { return l.User.IsRoot() && rootfs.Within(l.Path, name) }):
			return "root also runs code from " + name, "give away only the directories that hold no code of root's"
		}
	}
	if call.Kind() == program.Runner && call.Name != "find" { // what find runs is followed
		call.At = edit.Location{}
		in.operands(call)
		in.arguments(call)
	}
	if len(in.weaknesses) > 0 {
		return in.weaknesses[0].why, asAccount(n)
	}
	return "", ""
}

// listDormant notes what would matter if root were ever started in the container, as by docker exec.
func (s *search) listDormant(n *node) {
	patterns := slices.Clone(profiles)
	if file := s.Getenv("BASH_ENV"); file != "" {
		patterns = append(patterns, rootfs.Join("/", file))
	}
	for _, sc := range schedulers {
		if sc.isCron() {
			patterns = append(patterns, sc.files...)
		}
	}
	for _, load := range watch("", s.Tree, patterns...).Loads {
		for _, o := range s.openings(n, load.Path) {
			w := s.closing(n, o, load.Path, rootfs.StaysReadable, plantEffect)
			w.Kind, w.Message = RootRunsWritable, fmt.Sprintf("%s, and root would run %s, but nothing starts as root", o.Describe(n.String()), load.Path)
			s.note(w)
		}
	}
}
