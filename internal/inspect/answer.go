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

// A Break is a way in which a repaired image would no longer start as it did.
type Break struct {
	// Cause names the file and line, and what it needs.
	Cause string
	// Warning is set if start-up may well survive, so that the repair need not stop.
	Warning bool
}

// A ToolLine says which of one installed coding agent's tools are really off.
type ToolLine struct {
	Agent, Version, Program string
	Tools                   []ToolState
}

// A ToolState is the state of what one word of --deny stands for.
type ToolState struct {
	// State is "on", "off", "displaceable" (off, but the account can undo that) or "unknown".
	Word, State, Cause string
}
