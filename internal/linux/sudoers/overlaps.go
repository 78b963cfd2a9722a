package sudoers

import (
	"path"
	"slices"
	"strings"
)

// overlaps sorts candidates so that each is compared only with those that can match the same request.
// Most commands name one program with fixed arguments, and comparing all pairs would be quadratic.
type overlaps struct {
	all     []candidate
	buckets map[bucket][]int
}

// A bucket holds the commands of one program and one list of arguments. An empty field stands for any.
type bucket struct{ program, args string }

func bucketOf(c Command) (b bucket) {
	if c.Kind != Program {
		return b
	}
	b.program = path.Base(c.Path)
	if args, fixed := c.FixedArgs(); fixed && !strings.Contains(c.Args, `\`) {
		b.args = strings.Join(args, " ")
	}
	return b
}

func newOverlaps(candidates []candidate) overlaps {
	r := overlaps{candidates, map[bucket][]int{}}
	for i, c := range candidates {
		b := bucketOf(c.Command)
		r.buckets[b] = append(r.buckets[b], i)
	}
	return r
}

// of returns those that may overlap, before and after the candidate at a position, in order.
func (r overlaps) of(position int) (earlier, later []candidate) {
	b := bucketOf(r.all[position].Command)
	if b.args == "" {
		return r.all[:position], r.all[position+1:]
	}
	positions := slices.Concat(r.buckets[b], r.buckets[bucket{program: b.program}], r.buckets[bucket{}])
	slices.Sort(positions)
	for _, i := range positions {
		if i < position {
			earlier = append(earlier, r.all[i])
		} else if i > position {
			later = append(later, r.all[i])
		}
	}
	return earlier, later
}
