package lint

// A Rule is one check, with its documentation.
type Rule struct {
	// ID is lower case with hyphens, and never changes.
	ID string
	// Summary is one line that says what is found.
	Summary string
	// Doc says why that matters, and how severity is chosen. It is plain text with `code` spans.
	Doc string
	// Repair says what the rule's fixes do. It is empty if there are none.
	Repair string
	// Bad and Good are short examples: Dockerfile lines, or a run command.
	Bad, Good string
	// Severity is the worst that the rule reports.
	Severity Severity
	// Needs says what a target must have for the rule to run.
	Needs Need
	// Run reports findings. It does no I/O of its own, and may be called several times for one
	// target: once for each account that is judged, and again after files that it asked for are read.
	Run func(*Pass) error
}

// A Need is the part of a target that a rule judges.
type Need int

const (
	// NeedsImage rules run on an image, and on the image that a Dockerfile describes.
	NeedsImage Need = iota
	// NeedsLaunch rules run if the target has a launch, with or without its image.
	NeedsLaunch
	// NeedsNothing rules run on every target. That suits a rule about a launch setting which an
	// image's devcontainer label can ask for too.
	NeedsNothing
)
