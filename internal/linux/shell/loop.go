package shell

import (
	"maps"
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

func (p process) whileClause(clause *syntax.WhileClause) {
	enters := statusOf(!clause.Until)
	body := func(p process) status { return p.statements(clause.Do) }
	p.loop(func(p process) {
		condition := p
		condition.tested = true
		if condition.statements(clause.Cond) != enters.not() {
			p.either(skip, knowing(clause.Cond, enters, body))
		}
	})
}

func (p process) forClause(clause *syntax.ForClause) {
	iteration, ok := clause.Loop.(*syntax.WordIter)
	if !ok {
		p.arithmetic(clause.Loop)
		p.loop(func(p process) { p.statements(clause.Do) })
		return
	}
	lists := p.get(argsVar)
	if iteration.InPos.IsValid() {
		lists = p.fields(iteration.Items)
	}
	if len(lists) == 1 && !slices.ContainsFunc(lists[0], func(v Value) bool { return !v.Known() }) {
		p.unroll(iteration.Name.Value, lists[0], clause.Do)
		return
	}
	var items options
	for _, item := range lists.words() {
		item.Many = false
		if !slices.ContainsFunc(items, func(seen []Value) bool { return seen[0] == item }) {
			items = append(items, []Value{item})
		}
	}
	s := sieve{name: iteration.Name.Value, leaks: !overArguments(iteration)}
	p.loop(func(p process) {
		p.forEach(items, func(p process, item []Value) status {
			p.set(s.name, one(item...))
			s.round(p, clause.Do)
			return undecided
		})
	})
	s.apply(p)
}

// unroll follows a body once for each word of a list that is known.
func (p process) unroll(name string, items []Value, body []*syntax.Stmt) {
	var left []*state
	p.last = false
	for _, item := range items {
		var jumps []*state
		p.breaks = &jumps
		breaks := p.loopsLeft
		p.set(name, one(item))
		p.statements(body)
		if p.loopsLeft != breaks {
			left = append(left, jumps...)
		}
		p.merge(append(jumps, p.state))
	}
	p.merge(append(left, p.state))
}

// loop follows a body until it changes nothing more. A variable that keeps changing loses its detail.
func (p process) loop(body func(process)) {
	const exactRounds, maxRounds = 1, 6
	for round := range maxRounds {
		before := p.fork()
		ends := []*state{before.state}
		inner := p.fork()
		inner.breaks = &ends
		inner.last = false
		body(inner)
		p.merge(append(ends, inner.state))
		settled := true
		for name, value := range maps.Clone(p.vars) {
			if old := before.get(name); !covers(old, value) {
				settled = false
				if name == "PATH" {
					p.vars[name] = value.eachText(withoutRepeats)
				} else if round >= exactRounds && !isFact(name) {
					p.vars[name] = old.or(value.widen())
				}
			}
		}
		if settled {
			return
		}
	}
}

// covers reports whether each option of value is among old, or is no worse than an unknown one there.
func covers(old, value options) bool {
	return !slices.ContainsFunc(value, func(words []Value) bool {
		return !slices.ContainsFunc(old, func(seen []Value) bool {
			blurred := one(words...).blur()
			isWider := len(seen) == 1 && seen[0].Text == hole && seen[0].Origin >= blurred.Origin && seen[0].Shape <= blurred.Shape
			return isWider || slices.Equal(seen, words)
		})
	})
}

// A sieve watches a loop over "$@". If each round that comes to its end has tested the loop's
// variable, then after the loop all arguments have passed that test.
type sieve struct {
	name string
	// passed holds what the variable is at the end of a round.
	passed options
	// leaks says that the loop may stop early, or changes what it tests.
	leaks bool
}

// round follows the body once.
func (s *sieve) round(p process, body []*syntax.Stmt) {
	args := p.get(argsVar)
	sets := p.sets[s.name]
	jumps := len(*p.breaks)
	breaks := p.loopsLeft
	p.statements(body)
	s.leaks = s.leaks || p.sets[s.name] != sets || p.loopsLeft != breaks
	for _, end := range append(slices.Clone((*p.breaks)[jumps:]), p.state) {
		p.state = end
		if !end.ended {
			s.passed = s.passed.or(p.get(s.name))
			s.leaks = s.leaks || !slices.EqualFunc(args, p.get(argsVar), slices.Equal)
		}
	}
}

// apply narrows the arguments of which nothing was known.
func (s *sieve) apply(p process) {
	if s.leaks || len(s.passed) == 0 {
		return
	}
	passed := s.passed.words()
	p.vars[argsVar] = p.get(argsVar).each(func(words []Value) options {
		switch {
		case len(words) != 1 || !words[0].Many:
			return one(words...)
		case slices.ContainsFunc(passed, func(v Value) bool { return !v.Known() }):
			rest := argv.Blur(passed...)
			rest.Origin = min(rest.Origin, words[0].Origin)
			rest.Many = true
			return one(rest)
		}
		// Each word may come first or later, and with any of the others.
		lists := one().or(one(passed...))
		for _, word := range passed {
			lists = lists.or(one(word, word))
		}
		return lists
	})
}

// overArguments reports whether a loop takes each argument as it is.
func overArguments(iteration *syntax.WordIter) bool {
	if !iteration.InPos.IsValid() {
		return true
	}
	if len(iteration.Items) != 1 {
		return false
	}
	name, _ := soleVariable(iteration.Items[0].Parts)
	_, quoted := iteration.Items[0].Parts[0].(*syntax.DblQuoted)
	return name == argsVar && quoted
}
