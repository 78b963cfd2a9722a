package secret

import (
	"encoding/base64"
	"encoding/binary"
	"math/rand/v2"
	"testing"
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
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(alphabet string, n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	for range 5000 {
		text, needed := pick(lowercase+digits, random.IntN(24)), 15
		if random.IntN(2) == 0 {
			text, needed = encodeWide(text, binary.LittleEndian), 18
		}
		run := []byte(pick(standardAlphabet+"-._", random.IntN(30)) + base64.RawStdEncoding.EncodeToString([]byte(text)))
		got := encodedText(run)
		if want := firstStretch(run); got != want || got < 0 && len(text) >= needed {
			t.Fatalf("%s: got %d, want %d, for %q", run, got, want, text)
		}
	}
}
