package privilege

import (
	"slices"

	"github.com/imgharden/imgharden/lint/edit"
)

// Guards returns the places of the untried passwords that are the last on some way to root.
// Whether the earlier ones matter depends on those.
func (a *Analysis) Guards() (places []edit.Location) {
	s := a.search
	untried := func(step Step) bool { return s.Accounts.Untried(step.At) }
	for _, from := range s.nodes {
		for _, e := range from.edges {
			i := slices.IndexFunc(e.way, untried)
			if i < 0 || slices.Contains(places, e.way[i].At) {
				continue
			}
			_, onward := paths(e.to, false)
			if way, leads := onward[s.root]; leads && !slices.ContainsFunc(way, untried) {
				places = append(places, e.way[i].At)
			}
		}
	}
	return places
}
