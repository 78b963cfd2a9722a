package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
)

// A Severity says how bad a finding is. A greater one is worse.
type Severity int

const (
	// Low is advice.
	Low Severity = iota + 1
	// Medium is a privilege of another account, or one that cannot be judged.
	Medium
	// High is a secret, or a privilege that the agent holds.
	High
	// Critical is a known path to root or to the policy.
	Critical
)

var severityNames = []string{"low", "medium", "high", "critical"}

func (s Severity) valid() bool { return s >= Low && s <= Critical }

func (s Severity) String() string {
	if !s.valid() {
		return fmt.Sprintf("Severity(%d)", int(s))
	}
	return severityNames[s-Low]
}

// MarshalText returns the name of the severity.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the name of a severity, in any case.
func (s *Severity) UnmarshalText(text []byte) error {
	i := slices.Index(severityNames, strings.ToLower(string(text)))
	if i < 0 {
		return fault.WithHint(fmt.Errorf("unknown level %q", text), "%s", suggest.Hint(string(text), severityNames))
	}
	*s = Low + Severity(i)
	return nil
}
