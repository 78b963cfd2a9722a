package report

import (
	"fmt"

	"github.com/imgharden/imgharden/lint"
)

func probeName(o lint.Observation) string { return join(" ", o.Probe, o.Subject) }

// contrast words an observation that fails, which may well be what the check predicted.
func contrast(o lint.Observation) string {
	switch o.Expected {
	case o.Seen:
		return fmt.Sprintf("%s: %s, as the check predicted", probeName(o), o.Seen)
	case string(lint.Unknown):
		return fmt.Sprintf("%s: %s", probeName(o), o.Seen)
	}
	return fmt.Sprintf("%s: expected %s, but saw %s", probeName(o), o.Expected, o.Seen)
}

// failedObservation names the first observation of a target that fails, or is empty.
func failedObservation(t lint.Result) string {
	for _, o := range t.Observed {
		if o.Fails {
			return "In the container, " + contrast(o) + "."
		}
	}
	return ""
}

// observed lists what verify saw. Of the probes that have many subjects, those that pass are only counted.
func (p *page) observed(t lint.Result) {
	label := "Observed"
	row := func(body span) {
		p.fact(label, body)
		label = ""
	}
	for _, group := range grouped(t.Observed, func(o lint.Observation) string { return o.Probe }) {
		passing := filtered(group, func(o lint.Observation) bool { return !o.Fails })
		if len(passing) == 1 {
			row(plain.of(probeName(passing[0]) + ": " + passing[0].Seen))
		} else if len(passing) > 1 {
			row(plain.of(fmt.Sprintf("%s: %d as expected", group[0].Probe, len(passing))))
		}
		for _, o := range filtered(group, func(o lint.Observation) bool { return o.Fails }) {
			row(bad.of(contrast(o)))
		}
	}
}
