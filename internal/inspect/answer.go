package inspect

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
}
