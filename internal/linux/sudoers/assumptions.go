package sudoers

import "strings"

// A set of assumptions is one way to settle what an image leaves open, such as the host name. It settles each
// question when it is first asked, so that only the questions that matter multiply the sets.
type assumptions struct {
	// script holds the answers to the first questions. The answer to any later one is no.
	script  []bool
	answers map[question]bool
	asked   []question

	shortHost, longHost string
}

// A question is a statement that may be true when the container runs.
type question struct {
	kind    questionKind
	subject string
}

// A questionKind is the statement without its subject.
type questionKind string

const (
	hostIs       questionKind = "the host name is "
	hostMatches  questionKind = "the host name matches "
	hostAddress  questionKind = "the container has an address in "
	hasGroup     questionKind = "the process has the group "
	inTime       questionKind = "the time is right for "
	inOtherGroup questionKind = "a source outside the image confirms "
	sudoIs       questionKind = "the installed sudo "
)

const maxAssumptionSets = 512

// explore runs visit under every set of assumptions, those with the fewest answers of yes first.
// It reports false if there are too many.
func explore(visit func(*assumptions)) (complete bool) {
	complete = true
	scripts := [][]bool{nil}
	for i := 0; i < len(scripts); i++ {
		w := &assumptions{script: scripts[i], answers: map[question]bool{}}
		visit(w)
		for n := len(w.script); n < len(w.asked) && complete; n++ {
			script := make([]bool, n+1)
			copy(script, w.script)
			script[n] = true
			complete = len(scripts) < maxAssumptionSets
			scripts = append(scripts, script)
		}
	}
	return complete
}

func (w *assumptions) ask(kind questionKind, subject string) bool {
	q := question{kind, subject}
	answer, known := w.answers[q]
	if !known {
		answer = len(w.asked) < len(w.script) && w.script[len(w.asked)]
		w.answers[q] = answer
		w.asked = append(w.asked, q)
	}
	return answer
}

// condition says what is assumed, and whether any of it is beyond a launch's control.
func (w *assumptions) condition() (text string, needsDirectory bool) {
	var parts []string
	for _, q := range w.asked {
		if w.answers[q] {
			parts = append(parts, string(q.kind)+q.subject)
			needsDirectory = needsDirectory || q.kind == inOtherGroup
		}
	}
	return strings.Join(parts, " and "), needsDirectory
}
