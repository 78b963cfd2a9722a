package report

import (
	"bytes"
	"slices"
	"strings"
)

// PredicateType names the JSON report as the predicate of an in-toto Statement.
const PredicateType = "https://github.com/imgharden/imgharden/report/v1"

// A statement follows version 1 of the in-toto attestation framework.
type statement struct {
	Type          string     `json:"_type"`
	Subject       []subject  `json:"subject"`
	PredicateType string     `json:"predicateType"`
	Predicate     jsonReport `json:"predicate"`
}

type subject struct {
	Name   string            `json:"name"`
	Digest map[string]string `json:"digest"`
}

// writeInToto puts an index before its images, since a tag names the index. A run that judged no image by itself
// gives no subject, which no verifier takes for a statement about one.
func writeInToto(out *bytes.Buffer, run Run) error {
	doc := statement{"https://in-toto.io/Statement/v1", []subject{}, PredicateType, jsonOf(run)}
	add := func(name, digest string) {
		algorithm, sum, ok := strings.Cut(digest, ":")
		if ok && !slices.ContainsFunc(doc.Subject, func(s subject) bool { return s.Digest[algorithm] == sum }) {
			doc.Subject = append(doc.Subject, subject{name, map[string]string{algorithm: sum}})
		}
	}
	for _, part := range run.fixes() {
		add(part.Fix.Output, part.Fix.Digest)
	}
	for _, t := range run.Report.Targets {
		if t.Verdict.Launched { // A launch may close what is open in its image.
			continue
		}
		if t.WholeIndex {
			add(t.Target, t.IndexDigest)
		}
		add(t.Target, t.Digest)
	}
	return encodeJSON(out, doc)
}
