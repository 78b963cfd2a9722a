package privilege

import (
	"slices"

	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege/startup"
)

// tryHandover covers an entrypoint that gives up root only in part, or only on some branches. A branch
// that only the launch can choose gives nothing until a launch is seen to ask for it.
func (s *search) tryHandover(n *node) {
	if !s.drops() {
		return
	}
	for _, site := range s.startup.PlainHandovers(s.access) {
		if w, keeps := s.keepsRoot(site, "given a file that "+n.String()+" can change"); keeps {
			s.link(n, s.root, false, step(w.At, w.Message), w)
		}
	}
	for _, site := range s.Handover.ByRequest {
		if w, keeps := s.keepsRoot(site, "if the launch asks for that with a command, a variable or a mount"); keeps {
			w.Risk = Closed
			w.Advice = "check the launch too, which shows whether it does"
			s.note(w)
		}
	}
}

func (s *search) keepsRoot(site shell.Site, when string) (w Weakness, keeps bool) {
	id, _ := s.startup.IdentityAt(site)
	w = Weakness{Kind: KeepsRoot, Risk: Standing, At: site.At, Advice: "hand over with " + startup.DropLine(s.Agent)}
	place := startup.Run{Command: startup.Command{Name: "the entrypoint"}}.Place(site.At)
	switch {
	case site.User.MayBeRoot():
		w.Message = place + " leaves the container to root, " + when
		w.Advice = "drop on that branch too, with " + startup.DropLine(s.Agent)
	case site.Extra.Capabilities:
		w.Message = place + " drops root, but keeps capabilities"
	case slices.Contains(id.GIDs, 0) && !slices.Contains(s.identityOf(id.UID).GIDs, 0):
		w.Message = place + " drops root, but keeps its group"
	default:
		return w, false
	}
	return w, true
}
