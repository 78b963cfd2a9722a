package limit

import (
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/base/fault"
)

func TestHintRaisesTheLimit(t *testing.T) {
	for _, name := range Names() {
		var defaults Set
		used := defaults.Of(name) + 1
		_, flag, _ := strings.Cut(fault.Hint(defaults.Check(name, used)), "--limit ")
		key, text, _ := strings.Cut(flag, "=")
		parsed, value, err := Parse(key, text)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if err := (Set{parsed: value}).Check(name, used); err != nil {
			t.Errorf("%s: still %v", flag, err)
		}
	}
}

func TestParseRejects(t *testing.T) {
	for _, pair := range [][2]string{{"layer", "1"}, {"layers", "0"}, {"layers", "many"}, {"file-size", "-1"}} {
		if _, _, err := Parse(pair[0], pair[1]); fault.Hint(err) == "" {
			t.Errorf("Parse(%q) = %v, want an error with a hint", pair, err)
		}
	}
}
