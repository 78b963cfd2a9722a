package edit

import "testing"

func TestApply(t *testing.T) {
	at := func(start, end int, text string) Splice { return Splice{Start: start, End: end, Text: text} }
	for name, c := range map[string]struct {
		splices []Splice
		want    string
	}{
		"order does not matter":         {[]Splice{at(4, 5, "E"), at(0, 1, "A")}, "AbcdEf"},
		"equal insertions count once":   {[]Splice{at(6, 6, "g"), at(6, 6, "h"), at(6, 6, "g")}, "abcdefgh"},
		"overlapping deletions merge":   {[]Splice{at(1, 3, ""), at(2, 5, "")}, "af"},
		"a conflicting change waits":    {[]Splice{at(1, 3, "X"), at(2, 5, "Y")}, "aXdef"},
		"a splice past the end is left": {[]Splice{at(5, 7, "")}, "abcdef"},
	} {
		if got := string(Apply([]byte("abcdef"), c.splices)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
