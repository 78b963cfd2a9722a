package pam

import (
	"iter"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

// A password is what the caller has to offer.
type password int

const (
	wrong password = iota
	right
	empty // the account has none
)

// A run takes a stack through one attempt.
type run struct {
	*Config
	Attempt
	password password
	// muted holds the lines that are taken to be gone.
	muted []*line
}

// An impression is PAM's opinion so far.
type impression int

const (
	undecided impression = iota
	passing
	// spoiled is a failure that a control called ok. It no longer passes, but "done" still ends the stack.
	spoiled
	failing
)

// A trace is one way through a stack.
type trace struct {
	impression impression
	// decisive holds the steps that had an effect, and guessed those whose status was assumed.
	decisive, guessed []*step
}

// passage returns the way through the stack that assumes the least, if there is any.
func (r run) passage(s stack) (trace, bool) {
	end, ok := r.walk(s, trace{})[passing]
	return end, ok
}

func (r run) canPass(s stack) bool {
	_, ok := r.passage(s)
	return ok
}

// traces keeps one trace per impression, since nothing else bears on the rest of a stack.
type traces map[impression]trace

func (all traces) add(t trace) {
	if known, ok := all[t.impression]; !ok || len(t.guessed) < len(known.guessed) {
		all[t.impression] = t
	}
}

func (all traces) inOrder() iter.Seq[trace] {
	return func(yield func(trace) bool) {
		for i := undecided; i <= failing; i++ {
			if t, ok := all[i]; ok && !yield(t) {
				return
			}
		}
	}
}

// walk returns the ways in which a stack or a substack can end.
func (r run) walk(s stack, start trace) traces {
	before := make([]traces, len(s)+1)
	for i := range before {
		before[i] = traces{}
	}
	before[0].add(start)
	for i, this := range s {
		for t := range before[i].inOrder() {
			if this.substack == nil {
				r.take(this, t, start.impression, before[i+1:])
				continue
			}
			for end := range r.walk(this.substack, t).inOrder() {
				before[i+1].add(end)
			}
		}
	}
	return before[len(s)]
}

// take adds what can come of one module to the traces before the later steps, the last of which is the end.
func (r run) take(s *step, t trace, initial impression, later []traces) {
	if slices.Contains(r.muted, s.line) {
		later[0].add(t)
		return
	}
	statuses := []status{r.call(s)}
	if statuses[0] == unknown {
		// Where failure changes nothing, as for an optional module, it is taken without a doubt.
		if s.control.of(authError) == doIgnore {
			later[0].add(t)
		}
		statuses = guesses(s.control)
		t.guessed = append(slices.Clip(t.guessed), s)
	}
	for _, result := range statuses {
		next := t
		skip := 0
		a := s.control.of(result)
		if a != doIgnore {
			next.decisive = append(slices.Clip(t.decisive), s)
		}
		next.impression = t.impression.after(a, result, initial)
		switch {
		case a == doDie, a == doDone && next.impression != failing:
			skip = len(later) - 1
		case int(a) >= len(later):
			skip = len(later) - 1
			next.impression = failing
		case a > 0:
			skip = int(a)
		}
		later[skip].add(next)
	}
}

func (i impression) after(a action, result status, initial impression) impression {
	switch {
	case a == doReset:
		return initial
	case a == doBad, a == doDie:
		return failing
	case a != doOK && a != doDone, i > passing:
		return i
	case result == success:
		return passing
	}
	return spoiled
}

// guesses returns a status for each thing that a control can do.
func guesses(c control) []status {
	statuses := []status{success, "default"}
	for s := range c {
		statuses = append(statuses, s)
	}
	slices.Sort(statuses)
	return slices.Compact(statuses)
}

// findBypass blames one line after the other, until the stack needs a password.
func (r run) findBypass(s stack, result *Result) {
	for {
		t, ok := r.passage(s)
		if !ok {
			return
		}
		for _, guessed := range t.guessed {
			result.Doubts.Add(guessed.at, "%s cannot be judged, and may let a caller of %s through", guessed.module, r.Service)
		}
		if len(t.guessed) > 0 {
			return
		}
		culprit := r.blame(s, t)
		if result.Outcome != Bypassed {
			result.Outcome = Bypassed
			result.At = culprit.at
			result.Text = culprit.text()
		}
		r.muted = append(r.muted, culprit.line)
		result.repair = append(result.repair, removal(s, culprit))
	}
}

// blame prefers a line without which a password is needed and still works, then one that closes the way.
func (r run) blame(s stack, t trace) *step {
	culprit := t.decisive[len(t.decisive)-1]
	best := 0
	for _, suspect := range t.decisive {
		without := r
		without.muted = append(slices.Clip(r.muted), suspect.line)
		if without.canPass(s) {
			continue
		}
		score := 1
		without.password = right
		if without.canPass(s) {
			score++
		}
		if score > best {
			culprit = suspect
			best = score
		}
	}
	return culprit
}

// removal leaves a line that does nothing where a jump counts on there being one.
func removal(s stack, culprit *step) edit.Edit {
	splice := edit.Splice{Path: culprit.at.Path, Start: culprit.start, End: culprit.end}
	if s.jumpsOver(culprit.line) {
		splice.Text = strings.Join(culprit.head, " ") + " optional pam_deny.so\n"
	}
	return splice
}

func (s stack) jumpsOver(l *line) bool {
	reach := -1
	for i, this := range s {
		if this.line == l && i <= reach || this.substack.jumpsOver(l) {
			return true
		}
		for _, a := range this.control {
			if a > 0 {
				reach = max(reach, i+int(a))
			}
		}
	}
	return false
}
