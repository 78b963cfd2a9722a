package main

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

var targetNames = rapid.SliceOfNDistinct(rapid.StringMatching(`[a-c./]([a-c:@#]| [a-c]){0,4}`), 1, 20, rapid.ID)

func TestAListReadsAlikeHoweverItIsSaved(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		oneOf := func(texts ...string) string { return rapid.SampledFrom(texts).Draw(t, "text") }
		want := targetNames.Draw(t, "names")
		newline := oneOf("\n", "\r\n", "\r")
		var lines []string
		for _, name := range want {
			lines = append(lines, oneOf("", " \t", newline, "# a"+newline)+name+oneOf("", " ", "\t# b # c"))
		}
		text := oneOf("", "\ufeff") + strings.Join(lines, newline) + oneOf("", newline)
		got, err := parseList([]byte(text))
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q and %v from %q", got, err, text)
		}
	})
}

func TestEachTargetIsInOneShard(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		names := targetNames.Draw(t, "names")
		count := rapid.IntRange(1, 25).Draw(t, "count")
		var dealt []string
		for index := range count {
			own := shard{index, count}.of(rapid.Permutation(names).Draw(t, "order"))
			if extra := len(own) - len(names)/count; extra != 0 && extra != 1 {
				t.Fatalf("shard %d has %d targets", index, len(own))
			}
			dealt = append(dealt, own...)
		}
		if !slices.Equal(slices.Sorted(slices.Values(dealt)), slices.Sorted(slices.Values(names))) {
			t.Fatalf("the shards hold %q", dealt)
		}
	})
}

func FuzzParseList(f *testing.F) {
	f.Add([]byte("\ufeff# all\r\na:1 # b\n\n./c#d"))
	f.Fuzz(func(t *testing.T, content []byte) {
		names, err := parseList(content)
		isBroken := func(name string) bool { return name == "" || strings.ContainsAny(name, "\r\n\x00") }
		if (err == nil) == (len(names) == 0) || slices.ContainsFunc(names, isBroken) {
			t.Errorf("got %q and %v", names, err)
		}
	})
}
