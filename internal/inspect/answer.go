package inspect

import (
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Certainty answers a verdict's question. A greater one is worse.
type Certainty int

// The certainties. The zero value is not No, so that a forgotten case cannot read as clean.
const (
	No Certainty = iota - 1
	Unknown
	Yes
)

// An Answer is a verdict with the path behind a Yes, or the reason for any other.
type Answer struct {
	Certainty
	Reason string
	// Steps is what Reason spells, if that is a path. Local says that they are in the launch, and not in the image.
	Steps privilege.Path
	Local bool
}

func (c Certainty) because(reason string) Answer { return Answer{Certainty: c, Reason: reason} }

// at returns an answer that one setting of the launch gives.
func (c Certainty) at(place edit.Location, what string) Answer {
	return Answer{c, placed(place, what), privilege.Path{{What: what, At: place}}, true}
}

// worse returns a unless b is worse.
func worse(a, b Answer) Answer {
	if b.Certainty > a.Certainty {
		return b
	}
	return a
}
