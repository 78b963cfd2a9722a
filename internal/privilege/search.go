package privilege

import (
	"fmt"
	"slices"
	"sync"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/polkit"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/internal/privilege/scriptfix"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// maxNodes bounds the search. Each group that can be gained doubles the possible identities.
const maxNodes = 128

// A node is an identity that the search has reached.
type node struct {
	account.Identity
	credentials rootfs.Credentials
	edges       []edge
	// reached holds the identities that act together with this one, as the agent controls them all.
	reached []reachedIdentity
	// openings remembers the answers of [search.openingsOf].
	openings map[string][]rootfs.Opening
}

func (n *node) String() string { return n.DisplayName() }

// A reachedIdentity is one that an earlier search reached.
type reachedIdentity struct {
	*node
	sure bool
}

// identities returns n and those that act with it, the sure ones first.
func (n *node) identities() []reachedIdentity {
	return append([]reachedIdentity{{n, true}}, n.reached...)
}

// An edge leads from one identity to another.
type edge struct {
	to   *node
	way  Path
	sure bool
	// through holds the positions of the weaknesses that the edge uses.
	through []int
}

// A searchInput is what all searches of one container share.
type searchInput struct {
	Container
	inventory
	authorities
	startup startup.Container
	effort  shell.Effort
	// polkit is read only once something would consult it.
	polkit *polkit.Policy
	// packagedNames remembers the answers of [search.originals].
	packagedNames map[*rootfs.File][]string
	// supplied holds each [judge.Data] file, with the step that writes it.
	supplied map[string]Step
	// elevated remembers those of [search.followElevations].
	elevated map[elevationsKey][]shell.Elevation
}

func newSearchInput(c Container) (*searchInput, error) {
	g := &searchInput{Container: c, inventory: takeInventory(c.Tree), packagedNames: map[*rootfs.File][]string{}}
	g.elevated = map[elevationsKey][]shell.Elevation{}
	g.supplied = map[string]Step{}
	g.startup = c.startup()
	return g, g.loadAuthorities()
}

type search struct {
	*searchInput
	reached []reachedIdentity
	// access is what they can do to the files, and restart what other accounts run at start-up.
	access  *judge.Access
	restart []startup.Run
	// These are worked out on demand, since a trace may cost a second read of a layer.
	agentsRuns  func() []startup.Run
	startFlaws  func() []startFlaw
	planner     func() *scriptfix.Planner
	written     func() *writtenRules
	powers      []power
	systemFiles []systemFile
	// daemonStart says what starts a container daemon, if anything is known to.
	daemonStart string
	// grantedCalls start sshd or the system bus in a granted command.
	grantedCalls []shell.Call

	root  *node
	nodes []*node
	// overflowed says that some identity within reach was not tried.
	overflowed bool
	// logins counts the attempts at su.
	logins int
	found  []Weakness
	// overwrites holds the steps of start-up that reach a guarded path.
	overwrites []Overwrite
	// err is a limit that was exceeded on the way.
	err     error
	notedAt map[edit.Location]bool
	// decisive holds the paths about which a mechanism has asked who can change them.
	decisive map[string]bool
}

func (g *searchInput) newSearch(known []Foothold) *search {
	s := &search{searchInput: g, root: &node{Identity: startup.Root}, notedAt: map[edit.Location]bool{}, decisive: map[string]bool{}}
	for _, f := range append([]Foothold{{Identity: g.Agent, Sure: true}}, known...) {
		if a := (reachedIdentity{s.newNode(f.Identity), f.Sure}); f.Sure {
			s.reached = slices.Insert(s.reached, 0, a)
		} else {
			s.reached = append(s.reached, a)
		}
	}
	s.access = s.accessOf(slices.Concat([]reachedIdentity{{s.newNode(g.Agent), true}}, s.reached))
	if g.Agent.UID != 0 {
		s.restart = g.startup.Restart(s.access, &g.effort)
	}
	s.agentsRuns = sync.OnceValue(s.followAgents)
	s.startFlaws = sync.OnceValue(s.judgeStartup)
	s.planner = sync.OnceValue(s.newPlanner)
	s.written = sync.OnceValue(s.loadWrittenRules)
	return s
}

// explore tries every mechanism from every identity that turns up.
func (s *search) explore() {
	s.listSystemFiles()
	s.listPasswords()
	s.listPrivilegedPrograms()
	s.listDaemons()
	s.reach(s.Agent)
	for i := 0; i < len(s.nodes) && !s.overflowed; i++ {
		for _, try := range []func(*node){
			s.tryGrants, s.trySu, s.tryPrivilegedPrograms, s.trySystemFiles, s.tryStartup, s.tryGroups, s.tryOpenDaemon,
			s.trySSH, s.tryPolkit,
		} {
			try(s.nodes[i])
		}
	}
	s.listGrants()
	if s.overflowed {
		s.doubt(s.nodes[0], edit.Location{}, "there are too many accounts and groups to try")
	}
	if len(s.nodes) > 0 {
		s.doubtAll(s.nodes[0], s.Accounts.Doubts)
		s.trySupplied(s.nodes[0])
	}
}

// reach returns the node of an identity.
func (s *search) reach(id account.Identity) *node {
	if id.UID == 0 {
		return s.root
	}
	for _, n := range s.nodes {
		if n.UID == id.UID && n.Name == id.Name && startup.SameSet(n.GIDs, id.GIDs) {
			return n
		}
	}
	if len(s.nodes) == maxNodes {
		s.overflowed = true
		return s.nodes[0]
	}
	n := s.newNode(id)
	n.reached = s.reached
	s.nodes = append(s.nodes, n)
	return n
}

func (s *search) newNode(id account.Identity) *node {
	n := &node{Identity: id, credentials: id.Credentials(), openings: map[string][]rootfs.Opening{}}
	n.credentials.Cwd = s.Territory.WorkDir
	return n
}

// withGroups returns the node of an identity that has gained groups.
func (s *search) withGroups(id account.Identity, gids ...int) *node {
	id.GIDs = slices.Concat(id.GIDs, gids)
	return s.reach(id)
}

// note records a weakness. The same one may be noted again from another identity, and the worst stays.
func (s *search) note(w Weakness) int {
	s.found = append(s.found, w)
	s.notedAt[w.At] = true
	return len(s.found) - 1
}

// link records an edge, and the weaknesses that it uses.
func (s *search) link(from, to *node, sure bool, way Path, through ...Weakness) {
	for i := range way {
		way[i].Who = from.String()
	}
	e := edge{to: to, way: way, sure: sure}
	for _, w := range through {
		e.through = append(e.through, s.note(w))
	}
	from.edges = append(from.edges, e)
}

// doubt records something that cannot be judged, and so may lead to root.
func (s *search) doubt(from *node, at edit.Location, text string) {
	s.link(from, s.root, false, step(at, text))
}

func (s *search) doubtAll(from *node, doubts doubt.List) {
	for _, d := range doubts {
		s.doubt(from, d.At, d.String())
	}
}

// openings returns the ways in which n can change a path that decides something.
func (s *search) openings(n *node, name string) []rootfs.Opening {
	s.decisive[name] = true
	return s.openingsOf(n, name)
}

func (s *search) openingsOf(n *node, name string) []rootfs.Opening {
	if _, known := n.openings[name]; !known {
		n.openings[name] = s.Tree.Openings(n.credentials, name)
	}
	return n.openings[name]
}

// firstOpening describes how one of the identities can change a path.
func (s *search) firstOpening(identities []reachedIdentity, name string) (how string, sure, open bool) {
	for _, identity := range identities {
		if openings := s.openings(identity.node, name); len(openings) > 0 {
			return openings[0].Describe(identity.String()), identity.sure, true
		}
	}
	return "", false, false
}

// paths returns the shortest path to each node that can be reached from start, nearest first.
func paths(start *node, onlySure bool) (order []*node, way map[*node]Path) {
	order = []*node{start}
	way = map[*node]Path{start: nil}
	for i := 0; i < len(order); i++ {
		for _, e := range order[i].edges {
			if _, seen := way[e.to]; !seen && (e.sure || !onlySure) {
				order = append(order, e.to)
				way[e.to] = slices.Concat(way[order[i]], e.way)
			}
		}
	}
	return order, way
}

func (s *search) conclude() *Analysis {
	a := &Analysis{search: s}
	if s.Agent.UID == 0 {
		a.Root = &Foothold{Identity: s.Agent, Sure: true}
	} else {
		sure, surePaths := paths(s.nodes[0], true)
		s.markShown(sure)
		all, allPaths := paths(s.nodes[0], false)
		s.noteUnproven(all)
		for _, n := range all[1:] {
			foothold := Foothold{Identity: n.Identity, Steps: allPaths[n]}
			if way, ok := surePaths[n]; ok {
				foothold.Steps = way
				foothold.Sure = true
			}
			if n == s.root {
				a.Root = &foothold
			} else {
				a.Footholds = append(a.Footholds, foothold)
			}
		}
	}
	a.weaknesses = worstOfEach(s.found)
	return a
}

// markShown raises the risk of each weakness on a sure path to root.
func (s *search) markShown(reached []*node) {
	sources := map[*node][]*node{}
	for _, from := range reached {
		for _, e := range from.edges {
			if e.sure {
				sources[e.to] = append(sources[e.to], from)
			}
		}
	}
	for _, from := range reached {
		// A step counts only if the rest of the way does not lead back through where it began.
		leadsToRoot := map[*node]bool{s.root: true}
		for queue := []*node{s.root}; len(queue) > 0; queue = queue[1:] {
			for _, n := range sources[queue[0]] {
				if n != from && !leadsToRoot[n] {
					leadsToRoot[n] = true
					queue = append(queue, n)
				}
			}
		}
		for _, e := range from.edges {
			for _, i := range e.through {
				if e.sure && leadsToRoot[e.to] {
					s.found[i].Risk = Shown
				}
			}
		}
	}
}

func worstOfEach(all []Weakness) (worst []Weakness) {
	type identity struct {
		Kind
		edit.Location
		key string
	}
	position := map[identity]int{}
	for _, w := range all {
		if w.Kind == 0 { // a doubt that no rule reports
			continue
		}
		id := identity{w.Kind, w.At, w.Key}
		if i, seen := position[id]; !seen {
			position[id] = len(worst)
			worst = append(worst, w)
		} else if w.Risk > worst[i].Risk {
			worst[i] = w
		}
	}
	return worst
}

// barrier says what in the launch keeps setuid programs from gaining anything, or "".
func (s *search) barrier() string {
	if s.NoNewPrivileges {
		return "the launch sets no-new-privileges"
	}
	return ""
}

// switchBarrier is like barrier for su, sudo and doas, which also have to set their groups.
func (s *search) switchBarrier() string {
	if !s.NoNewPrivileges && !s.Holds("SETGID") {
		return "the launch drops the capability SETGID"
	}
	return s.barrier()
}

// behind returns a weakness as it stands behind a barrier, if there is one.
func (w Weakness) behind(barrier string) Weakness {
	if barrier != "" {
		w.Risk = Closed
		w.Message = w.Message + ", but " + barrier
	}
	return w
}

// closing returns a weakness for one opening on the way to name, with the repair that closes them all.
func (s *search) closing(n *node, o rootfs.Opening, name string, visibility rootfs.Visibility, effect string) Weakness {
	w := Weakness{At: edit.Location{Path: o.Path()}}
	if edits, stays := s.Tree.Close(n.credentials, name, s.Territory, visibility); stays == nil {
		w.Repair = &Repair{"gives it to root", effect, edits}
	} else {
		w.Advice = fmt.Sprintf("the agent needs %s, so move %s out of it", stays.Path(), name)
	}
	return w
}

// closeAll returns the edits that close every path, or false if one has to stay open.
func (s *search) closeAll(n *node, patterns []string) (all []edit.Edit, ok bool) {
	for _, pattern := range slices.Compact(slices.Sorted(slices.Values(patterns))) {
		for _, name := range s.Tree.Sources(pattern) {
			// The next check shows what is still open to the other identities.
			identities := n.identities()
			i := slices.IndexFunc(identities, func(identity reachedIdentity) bool { return len(s.openings(identity.node, name)) > 0 })
			if i < 0 {
				continue
			}
			edits, stays := s.Tree.Close(identities[i].credentials, name, s.Territory, rootfs.StaysReadable)
			if stays != nil {
				return nil, false
			}
			all = append(all, edits...)
		}
	}
	return all, true
}
