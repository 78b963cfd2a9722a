package sudoers

import (
	"maps"
	"slices"
)

// A ruleset is what sudo makes of one file and all that it includes.
type ruleset struct {
	policy *Policy
	// first is the path of the file that sudo starts from.
	first string
	// entries holds the user specifications and the Defaults, in the order in which they apply.
	entries  []placed
	aliases  map[aliasKey]*alias
	expanded map[*alias][]leaf
}

// A placed entry applies on one host, or on all if host is empty.
type placed struct {
	*entry
	host string
}

func newRuleset(p *Policy) *ruleset {
	return &ruleset{policy: p, aliases: map[aliasKey]*alias{}, expanded: map[*alias][]leaf{}}
}

// with returns a set in which the aliases of another file are defined too.
func (set *ruleset) with(s *source) *ruleset {
	extended := newRuleset(set.policy)
	if set.policy.spend(len(set.aliases)) {
		extended.entries = set.entries
		extended.aliases = maps.Clone(set.aliases)
	}
	for _, e := range s.entries {
		extended.define(e)
	}
	return extended
}

// define stops at a name that is taken, since that is a syntax error.
func (set *ruleset) define(e *entry) {
	for _, a := range e.aliases {
		if set.aliases[a.aliasKey] != nil {
			return
		}
		set.aliases[a.aliasKey] = a
	}
}

// arrange puts the entries in order. Only the last occurrence of an entry can matter, so walking
// backwards gives sudo's result for loops and repeated includes without sudo's exponential time.
func (set *ruleset) arrange(root *node) {
	type visit struct {
		*node
		depth int
	}
	visited := map[visit]bool{}
	seen := map[placed]bool{}
	var walk func(visit)
	walk = func(v visit) {
		if visited[v] || v.depth > sudoDepth {
			return
		}
		visited[v] = true
		for _, e := range slices.Backward(v.source.entries) {
			if !set.policy.spend(1 + len(v.includes[e])) {
				set.policy.Doubts.Add(e.at(), "the includes are too many to follow")
				return
			}
			if p := (placed{e, v.host}); !seen[p] && (e.users != nil || e.settings != nil) {
				set.entries = append(set.entries, p)
				seen[p] = true
			}
			for _, included := range slices.Backward(v.includes[e]) {
				walk(visit{included, v.depth + 1})
			}
		}
	}
	set.first = root.source.path
	walk(visit{root, 0})
	slices.Reverse(set.entries)
}

// A leaf is a command that a list allows or, if negated, denies.
type leaf struct {
	*command
	negated bool
}

func (set *ruleset) expand(s *spec) []leaf { return set.leaves([]member{s.command}) }

// leaves returns the commands of a list with its aliases expanded. Each occurs once, at its last place.
func (set *ruleset) leaves(members []member) []leaf {
	leaves, _ := set.flatten(members, map[*alias]bool{})
	return leaves
}

// flatten also reports whether it met a cycle, in which case its result depends on the way there.
func (set *ruleset) flatten(members []member, open map[*alias]bool) (leaves []leaf, cyclic bool) {
	const stepsPerLeaf = 10
	seen := map[*command]bool{}
	for _, m := range slices.Backward(members) {
		inner := []leaf{{command: m.command}}
		if m.command == nil {
			a := set.aliases[aliasKey{commandAlias, m.name}]
			var known, innerCyclic bool
			inner, known = set.expanded[a]
			if !known && a != nil && !open[a] && set.policy.spend(stepsPerLeaf*(1+len(open))) {
				open[a] = true
				inner, innerCyclic = set.flatten(a.members, open)
				if !innerCyclic {
					set.expanded[a] = inner
				}
				delete(open, a)
			}
			cyclic = cyclic || innerCyclic || open[a]
		}
		if !set.policy.spend(stepsPerLeaf * len(inner)) {
			break
		}
		for _, l := range slices.Backward(inner) {
			if !seen[l.command] {
				leaves = append(leaves, leaf{l.command, l.negated != m.negated})
				seen[l.command] = true
			}
		}
	}
	slices.Reverse(leaves)
	return leaves, cyclic
}
