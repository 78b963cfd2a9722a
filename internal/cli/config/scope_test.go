package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
)

func TestTheScopeOfAnImageInABaseline(t *testing.T) {
	for _, test := range []struct {
		stored, target, image string
		want                  bool
	}{
		{"base:1", "agent:1", "", true},
		{"agent:1 other:1", "agent:2", "", true},
		{"agent:1 other:1", "docker://docker.io/library/agent@sha256:00", "", true},
		{"agent:1 other:1", "compose.yaml#a", "agent:3", true},
		{"agent:1 other:1", "other:1", "", false},
		{"agent:1 agent:2", "third:1", "", false},
		{"localhost:5000/agent other:1", "localhost:5000/agent:2", "", true},
		{"localhost:5000/agent other:1", "localhost:5000/third", "", false},
		{"oci:./out:1 other:1", "oci:./out:2", "", true},
		{"compose.yaml", "compose.yaml", "agent:1", true},
		{"compose.yaml", "Dockerfile", "debian:12", false},
	} {
		// Only the first target has the finding.
		findings := `{"fingerprint": "f", "severity": "high"}`
		var targets []string
		for name := range strings.FieldsSeq(test.stored) {
			targets = append(targets, fmt.Sprintf(`{"target": %q, "findings": [%s]}`, name, findings))
			findings = ""
		}
		b := must.Get(parseBaseline("b.json", fmt.Appendf(nil, `{"schema": 1, "targets": [%s]}`, strings.Join(targets, ","))))
		f := lint.Finding{Fingerprint: "f", Severity: lint.High, Target: test.target, Image: test.image}
		if got := b.accepts(f); got != test.want {
			t.Errorf("a baseline of %s accepts it in %s: %t", test.stored, test.target, got)
		}
	}
}

func TestAnIgnoreNamesAnImageUnderAnyTag(t *testing.T) {
	a := acceptor("ignore: [{rule: secret, target: example.com/agent, reason: why}]", time.Time{})
	for target, want := range map[string]bool{"example.com/agent:1": true, "docker://example.com/agent": true, "example.com/agent2:1": false} {
		if got := a.Ignore(lint.Finding{Rule: "secret", Target: target}) != nil; got != want {
			t.Errorf("it holds in %s: %t", target, got)
		}
	}
}
