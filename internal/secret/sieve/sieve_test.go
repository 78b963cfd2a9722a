package sieve

import (
	"bytes"
	"regexp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

// texts are made of pieces that sit on the sieve's edges.
var texts = rapid.Custom(func(t *rapid.T) []byte {
	piece := rapid.OneOf(
		rapid.SliceOfN(rapid.Byte(), 0, 40),
		rapid.SliceOfN(rapid.SampledFrom([]byte("aZ9+-./_~")), MinRun-2, 150),
		rapid.Map(rapid.IntRange(6, 40), func(n int) []byte { return bytes.Repeat([]byte("a\x00"), n) }),
		rapid.Map(rapid.SampledFrom(pairs[:]), func(pair [2]byte) []byte { return []byte{pair[0], ' ', pair[1]} }),
	)
	return bytes.Join(rapid.SliceOfN(piece, 0, 20).Draw(t, "pieces"), nil)
})

func TestVectorCodeEqualsPortableCode(t *testing.T) {
	var loaded Sieve
	compare := func(text []byte) bool {
		var portable Sieve
		portable.resize(len(text))
		portable.classify(text, 0)
		loaded.Load(text)
		return bytes.Equal(loaded.token, portable.token) && bytes.Equal(loaded.wide, portable.wide) && bytes.Equal(loaded.mark, portable.mark)
	}
	var everyPair []byte
	for i := range 1 << 16 {
		everyPair = append(everyPair, byte(i), byte(i>>8), byte(i>>8))
	}
	if !compare(everyPair) {
		t.Error("the bitmaps differ for some pair of bytes")
	}
	seeded.Check(t, func(t *rapid.T) {
		if !compare(texts.Draw(t, "text")) {
			t.Fatal("the bitmaps differ")
		}
	})
}

func TestPositions(t *testing.T) {
	run := regexp.MustCompile(`[\w+./~-]{20,}`)
	wideRun := regexp.MustCompile(`(?:[\w+./~-]\x00){16,}`)
	var s Sieve
	seeded.Check(t, func(t *rapid.T) {
		text := texts.Draw(t, "text")
		s.Load(text)

		var runs [][]int
		for start, end := range s.Runs() {
			runs = append(runs, []int{start, end})
		}
		if want := run.FindAllIndex(text, -1); !slices.EqualFunc(runs, want, slices.Equal) {
			t.Fatalf("runs %v, want %v", runs, want)
		}

		for _, want := range wideRun.FindAllIndex(text, -1) {
			if at := s.NextWide(want[0]); at < want[0] || at+16 > want[1] {
				t.Fatalf("wide text at %d, want it in %v", at, want)
			}
		}

		var marks []int
		for i := range len(text) - 2 {
			if slices.Contains(pairs[:], [2]byte{text[i], text[i+2]}) {
				marks = append(marks, i)
			}
		}
		if got := slices.Collect(s.Marks()); !slices.Equal(got, marks) {
			t.Fatalf("marks %v, want %v", got, marks)
		}
	})
}
