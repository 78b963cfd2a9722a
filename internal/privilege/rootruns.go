package privilege

import (
	"fmt"
	"path"
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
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
			s.tryActs(n, r)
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
	if n == s.nodes[0] && len(s.openings(n, load.Path)) == 0 {
		s.tryGivenCode(n, r, load)
	}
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

// tryGivenCode covers code that is closed in the image, and that start-up itself gives to n.
func (s *search) tryGivenCode(n *node, r run, load shell.Load) {
	name := s.Tree.Resolve(load.Path)
	i := slices.IndexFunc(s.startup.gifts, func(g gift) bool { return rootfs.Within(name, g.name) })
	if i < 0 {
		return
	}
	g := s.startup.gifts[i]
	w := Weakness{
		Kind: RootRunsWritable, Risk: Possible, At: g.call.At, Key: "gives " + g.name,
		Message: fmt.Sprintf("%s gives %s to %s at start-up, and %s takes code from %s",
			r.place(g.call.At), g.name, n, load.User.Name, load.Path),
		Advice: "give away only a directory that holds no code of root's: " + quote("chown", "-R", n.String(), n.Home),
	}
	sure := !r.presumed && load.How != shell.Importable && !g.sticky
	s.link(n, s.reach(s.identityOf(load.User.UID)), sure, step(w.At, w.Message), w)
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

// doubtStep is like doubt, for a step of start-up that can be written in a safer way.
func (s *search) doubtStep(n *node, at edit.Location, text, advice string) {
	w := Weakness{Kind: Unproven, Risk: Possible, At: at, Message: text, Key: lineNumber.ReplaceAllString(text, ""), Advice: advice}
	s.link(n, s.root, false, step(at, text), w)
}

func asAccount(n *node) string {
	return "run the step as " + n.String() + ", by putting runuser -u " + n.String() + " -- before it"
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
