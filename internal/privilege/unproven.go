package privilege

import (
	"regexp"
	"slices"
)

// lineNumber is left out of a key, which has to survive a rebuild.
var lineNumber = regexp.MustCompile(`:\d+`)

// noteUnproven records each step that may lead to root and that no other weakness stands for,
// so that an unknown verdict never passes a gate in silence.
func (s *search) noteUnproven(reachable []*node) {
	counts := func(i int) bool { return s.found[i].Kind != 0 && s.found[i].Risk > Closed }
	for _, from := range reachable {
		for _, e := range from.edges {
			if e.sure || slices.ContainsFunc(e.through, counts) || len(e.way) == 0 {
				continue
			}
			last := e.way[len(e.way)-1]
			if _, onward := paths(e.to, false); e.to != s.root && onward[s.root] == nil {
				continue
			}
			explained := slices.ContainsFunc(s.found, func(w Weakness) bool {
				return w.At == last.At && w.At.Path != "" && w.Kind != 0 && w.Kind != Unproven && w.Risk > Closed
			})
			if !explained {
				key := lineNumber.ReplaceAllString(last.What, "")
				s.note(Weakness{Kind: Unproven, Risk: Possible, At: last.At, Message: last.What, Key: key})
			}
		}
	}
}
