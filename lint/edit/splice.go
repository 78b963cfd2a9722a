package edit

import (
	"cmp"
	"slices"
)

// Apply returns content with the splices made. It leaves out any splice that lies outside
// content, or that overlaps an earlier one in a way that cannot be merged.
func Apply(content []byte, splices []Splice) []byte {
	ordered := slices.Clone(splices)
	slices.SortStableFunc(ordered, func(a, b Splice) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End))
	})
	var (
		result []byte
		done   int // content[:done] is dealt with
		last   Splice
		// sameStart is the first splice that starts where the present one does.
		sameStart int
	)
	for i, s := range ordered {
		if s.Start != ordered[sameStart].Start {
			sameStart = i
		}
		switch {
		case s.Start < 0 || s.End < s.Start || s.End > len(content), slices.Contains(ordered[sameStart:i], s):
		case s.Start >= done:
			result = append(append(result, content[done:s.Start]...), s.Text...)
			done = s.End
			last = s
		case s.Text == "" && last.Text == "":
			done = max(done, s.End)
		}
	}
	return append(result, content[done:]...)
}
