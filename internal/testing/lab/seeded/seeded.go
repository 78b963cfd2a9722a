// Package seeded runs property tests on the same cases each time. RAPID_SEED and RAPID_CHECKS choose others.
package seeded

import (
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func init() {
	if os.Getenv("RAPID_SEED") == "" {
		must.Do(flag.Set("rapid.seed", "1"))
	}
}

// Check is [rapid.Check] with a fixed seed.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}
