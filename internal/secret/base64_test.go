package secret

import (
	"encoding/base64"
	"encoding/binary"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

// firstStretch is encodedText without the automata.
func firstStretch(run []byte) int {
	endsAt := func(end, steps, firstBit int) bool {
		for step := range steps {
			if end < steps || mismatches[run[end-steps+step]]>>(firstBit+step)&1 != 0 {
				return false
			}
		}
		return true
	}
	for end := range len(run) + 1 {
		if endsAt(end, asciiSteps, 0) || endsAt(end, wideSteps, wideHalf) {
			return end
		}
	}
	return -1
}

func TestEncodedTextIsFoundAtEveryOffset(t *testing.T) {
	texts := rapid.StringOfN(rapid.RuneFrom([]rune(lowercase+digits)), 0, 23, -1)
	leads := rapid.StringOfN(rapid.RuneFrom([]rune(standardAlphabet+"-._")), 29, 29, -1)
	seeded.Check(t, func(t *rapid.T) {
		plain := texts.Draw(t, "text")
		lead := leads.Draw(t, "lead")
		for needed, text := range map[int]string{15: plain, 18: encodeWide(plain, binary.LittleEndian)} {
			for offset := range len(lead) + 1 {
				run := []byte(lead[:offset] + base64.RawStdEncoding.EncodeToString([]byte(text)))
				got := encodedText(run)
				if want := firstStretch(run); got != want || got < 0 && len(text) >= needed {
					t.Fatalf("%s: got %d, want %d, for %q", run, got, want, text)
				}
			}
		}
	})
}
