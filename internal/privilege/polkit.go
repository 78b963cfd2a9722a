package privilege

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/polkit"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/lint/edit"
)

func startsInit(call shell.Call) bool { return call.Name == "init" || call.Name == "systemd" }

func startsSystemBus(call shell.Call) bool {
	return call.Name == "dbus-daemon" && !call.Has("session") || call.Name == "dbus-broker-launch" || startsInit(call)
}

// A polkitRequest is one identity's question to polkitd.
type polkitRequest struct {
	*search
	from *node
	// served says that the system bus is seen to start. It starts polkitd on demand.
	served bool
}

// tryPolkit covers pkexec, and systemd, which starts any unit for whomever polkit allows.
func (s *search) tryPolkit(n *node) {
	if s.Tree.Stat("/etc/polkit-1") == nil && s.Tree.Stat("/usr/share/polkit-1") == nil {
		return
	}
	calls := s.rootsCalls()
	hasPkexec := s.barrier() == "" && s.hasHelper(n, "pkexec")
	hasSystemd := slices.ContainsFunc(calls, startsInit)
	if !hasPkexec && !hasSystemd {
		return
	}
	if s.polkit == nil {
		s.polkit = polkit.Load(s.Tree, s.Packages.Unchanged)
	}
	r := polkitRequest{s, n, slices.ContainsFunc(calls, startsSystemBus)}
	for _, name := range s.polkit.Paths {
		s.tryServiceFile(n, s.root, name, r.served && hasPkexec, "tells polkit who may act as root")
	}
	if hasSystemd {
		r.try(polkit.ManageUnits, "start any unit of systemd's", false, nil)
	}
	if !hasPkexec {
		return
	}
	r.try(polkit.Exec, "run any command as root with pkexec", r.served, s.disarmPkexec())
	if !r.served {
		return
	}
	programs := s.polkit.Programs()
	for _, id := range slices.Sorted(maps.Keys(programs)) {
		r.try(id, "run "+programs[id]+" as root with pkexec", false, s.disarmPkexec())
	}
	// Who counts as an administrator, and who is asked for their own password, is not followed.
	if p := s.Accounts.Password(n.User); p.Strength >= account.Unjudged {
		w := passwordWeakness(n.Name, p)
		s.link(n, s.root, false, step(w.At, "pkexec may ask for the caller's password, and "+w.Message), w)
	}
}

// try links the caller to root through each grant of an action. The power completes "lets the agent ...".
func (r polkitRequest) try(action, power string, givesRoot bool, repair *Repair) {
	who := polkit.Subject{User: r.from.Name}
	for _, gid := range slices.Concat(r.from.GIDs, r.Accounts.Login(r.from.User).GIDs) {
		who.Groups = append(who.Groups, r.groupName(gid))
	}
	for _, g := range r.polkit.Grants(action, who) {
		w := Weakness{Kind: PolkitGrant, Risk: Standing, At: g.At, Key: action, Repair: repair}
		w.Message = fmt.Sprintf("polkit lets %s %s", r.from, power)
		if !g.Sure {
			if !r.served && r.Packages.Unchanged(g.At.Path) {
				continue // a stock rule that nothing is seen to consult
			}
			w.Risk = Possible
			w.Message = fmt.Sprintf("polkit has a rule that cannot be judged, and may let %s %s", r.from, power)
		}
		if !r.served {
			w.Message += ", once the system bus is started"
		}
		if repair == nil {
			w.Advice = "limit the rule to the actions and accounts that need it"
		}
		r.link(r.from, r.root, g.Sure && givesRoot, step(w.At, w.Message), w)
	}
}

// disarmPkexec leaves the rules alone, since one rule may serve other actions too.
func (s *search) disarmPkexec() *Repair {
	repair := &Repair{Summary: "clears the setuid bit of pkexec", Effect: "use pkexec"}
	for _, f := range s.privileged {
		if s.servesAs(f, "pkexec") {
			repair.Edits = append(repair.Edits, edit.Chmod{Path: f.Path(), Clear: fs.ModeSetuid})
		}
	}
	return repair
}
