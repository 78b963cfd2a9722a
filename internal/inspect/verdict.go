package inspect

import (
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Question is one part of a verdict.
type Question int

// Can the agent become root, change its policy, or have the host run something?
const (
	Root Question = iota
	Policy
	Host
)

// A Certainty answers a question. A greater one is worse.
type Certainty int

// The certainties. The zero value is not No, so that a forgotten case cannot read as clean.
const (
	No Certainty = iota - 1
	Unknown
	Yes
)

// yesIf returns Yes for what is certain, and else Unknown.
func yesIf(certain bool) Certainty {
	if certain {
		return Yes
	}
	return Unknown
}

// An Answer is a certainty with the path behind a Yes, or the reason for any other.
type Answer struct {
	Certainty
	Reason string
	// Steps is what Reason spells, if that is a path. Local says that they are in the launch, and not in the image.
	Steps privilege.Path
	Local bool

	// needsRoot makes the answer no more certain than that to [Root].
	needsRoot bool
}

// Answers are what one fact says. A question that it does not bear on is left out.
type Answers map[Question]Answer

func (c Certainty) because(reason string) Answer { return Answer{Certainty: c, Reason: reason} }

// at returns an answer that one setting of the launch gives.
func (c Certainty) at(place edit.Location, what string) Answer {
	return Answer{Certainty: c, Reason: placed(place, what), Steps: privilege.Path{{What: what, At: place}}, Local: true}
}

func (a Answer) ifRoot() Answer {
	a.needsRoot = true
	return a
}

func (a Answer) to(questions ...Question) Answers {
	answers := Answers{}
	for _, q := range questions {
		answers[q] = a
	}
	return answers
}

func (a Answers) of(q Question) Answer {
	if answer, ok := a[q]; ok {
		return answer
	}
	return Answer{Certainty: No}
}

// worse returns a unless b is worse.
func worse(a, b Answer) Answer {
	if b.Certainty > a.Certainty {
		return b
	}
	return a
}

// Answer returns the worst answer that any fact gives.
func (s *Subject) Answer(q Question) Answer {
	answer, _ := worst(s.Facts(), q)
	return answer
}

// worst also returns the fact that gives the answer. Of several, a No takes the last and any other the first.
func worst(facts []Fact, q Question) (Answer, Fact) {
	answer := Answer{Certainty: No}
	var cause Fact
	for _, f := range facts {
		if a, ok := f.Answers[q]; ok && (a.Certainty > answer.Certainty || answer.Certainty == No) {
			answer = a
			cause = f
		}
	}
	return answer, cause
}
