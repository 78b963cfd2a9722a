package suggest

import "testing"

func TestHint(t *testing.T) {
	choices := []string{"critical", "high", "medium"}
	for word, want := range map[string]string{
		"hihg":     `did you mean "high"?`,
		"CRITICAL": `did you mean "critical"?`,
		"banana":   "use one of: critical, high, medium",
	} {
		if got := Hint(word, choices); got != want {
			t.Errorf("Hint(%q) = %q, want %q", word, got, want)
		}
	}
}
