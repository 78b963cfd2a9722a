package document

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
	"github.com/imgharden/imgharden/lint/edit"
)

var (
	lenientJSON = Syntax{Comments: true, TrailingCommas: true, Blank: true, BOM: true, UTF16: true}
	newTOML     = Syntax{TOML: TOML11, BOM: true}
)

type fataler interface {
	Fatalf(format string, args ...any)
}

func patched(t fataler, text string, syntax Syntax, changes ...Change) string {
	d, invalid := Parse([]byte(text), syntax)
	if invalid != nil {
		t.Fatalf("%q: %v", text, invalid)
	}
	splices, err := d.Patch(changes)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return string(edit.Apply([]byte(text), splices))
}

func wide(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String("\ufeff" + text)
	return encoded
}

func TestPatchJSON(t *testing.T) {
	for before, want := range map[string]string{
		``:                                  "{\n  \"p\": {\n    \"d\": [\n      \"x\"\n    ]\n  },\n  \"b\": true\n}\n",
		`{}`:                                `{"p": {"d": ["x"]}, "b": true}`,
		`{"b":false,"p":{"d":[]}}`:          `{"b":true,"p":{"d":["x"]}}`,
		`{"p":null}`:                        `{"p":{"d": ["x"]}, "b": true}`,
		`{"p":{"d":"a"},"b":1}`:             `{"p":{"d":["a", "x"]},"b":true}`,
		`{"p":{"d":["a"]},"b":0,"p":{}}`:    `{"p":{"d":["a"]},"b":true,"p":{"d": ["x"]}}`,
		"\ufeff{\r\n\t\"b\": 1 // why\r\n}": "\ufeff{\r\n\t\"b\": true, // why\r\n\t\"p\": {\"d\": [\"x\"]}\r\n}",
		`{"u":"//","b":/* } */1,"p":{}}`:    `{"u":"//","b":/* } */true,"p":{"d": ["x"]}}`,
		wide(`{"é😀":1,"p":{"d":[]},"b":0}`): wide(`{"é😀":1,"p":{"d":["x"]},"b":true}`),
	} {
		if got := patched(t, before, lenientJSON, Add([]string{"x"}, "p", "d"), Set("true", "b")); got != want {
			t.Errorf("%q became %q, want %q", before, got, want)
		}
	}
}

func TestPatchRefusesToGuess(t *testing.T) {
	d, _ := Parse([]byte("{\n\"p\": []}"), Syntax{})
	if _, err := d.Patch([]Change{Add([]string{"x"}, "p", "d")}); err == nil || err.Error() != `line 2: "p" has the wrong type` {
		t.Errorf("got %v", err)
	}
}

func TestPatchTOML(t *testing.T) {
	for before, want := range map[string]string{
		"":                                   "k = []\n",
		"a = 1 # one":                        "a = 1 # one\nk = []\n",
		"\ufeff# t\r\n[t]\r\nk = 1\r\n":      "\ufeffk = []\r\n# t\r\n[t]\r\nk = 1\r\n",
		"k = [\n 1,\n]\n[t]\n":               "# k = [\n#  1,\n# ]\nk = []\n[t]\n",
		"[k.a]\nb = '''\n[t]'''\n[t]\nc = 1": "k = []\n# [k.a]\n# b = '''\n# [t]'''\n[t]\nc = 1",
		"\"k\".a = 1\nb = 2\n":               "# \"k\".a = 1\nb = 2\nk = []\n",
	} {
		if got := patched(t, before, newTOML, Set("[]", "k")); got != want {
			t.Errorf("%q became %q, want %q", before, got, want)
		}
	}
}

func TestPatchInATOMLTable(t *testing.T) {
	for before, want := range map[string]string{
		"":                      "t.k = false\n",
		"t.a = 1\n[u]\n":        "t.a = 1\nt.k = false\n[u]\n",
		"[t] # c\r\na = 1\r\n":  "[t] # c\r\nk = false\r\na = 1\r\n",
		"[t]":                   "[t]\nk = false\n",
		"[t]\nk = true # c\n":   "[t]\nk = false # c\n",
		"t = {}":                "t = {k = false}",
		"t = {a = 1}":           "t = {k = false, a = 1}",
		"t = {a = 1, k = true}": "t = {a = 1, k = false}",
		"[t.a]\n":               "t.k = false\n[t.a]\n",
	} {
		if got := patched(t, before, newTOML, Set("false", "t", "k")); got != want {
			t.Errorf("%q became %q, want %q", before, got, want)
		}
	}
}

func TestTOML05(t *testing.T) {
	for text, line := range map[string]int{
		"a = {b = [\n1], c = {}}\nd = '\\e'\ne = \"\\\\e\"\nf = 2000-01-01T10:00:00+01:00\ng = [[1], ['a']]": 0,
		"\na = {b = 1,}": 2, "a = {\nb = 1}": 1, "a = {b = 1\n}": 1, "a = [1,\n2.0]": 2, `a = "\e"`: 1, `"\x41" = 1`: 1, "a = 10:00": 1,
	} {
		if _, invalid := Parse([]byte(text), newTOML); invalid != nil {
			t.Errorf("%q as TOML 1.1: %v", text, invalid)
		}
		_, invalid := Parse([]byte(text), Syntax{TOML: TOML05})
		if (invalid == nil) != (line == 0) || invalid != nil && invalid.Line != line {
			t.Errorf("%q: got %v, want an error on line %d", text, invalid, line)
		}
	}
}

func TestHostileNesting(t *testing.T) {
	for _, text := range []string{
		strings.Repeat("[", maxSize), "a=" + strings.Repeat("[", maxSize-2), "a=" + strings.Repeat("{a=", maxSize/4), "{}" + strings.Repeat(" ", maxSize),
	} {
		for _, syntax := range []Syntax{lenientJSON, newTOML} {
			if _, invalid := Parse([]byte(text), syntax); invalid == nil {
				t.Errorf("%.10s... parses", text)
			}
		}
	}
}

func plain(n *Node) any {
	switch n.Kind {
	case Object:
		members := map[string]any{}
		for _, member := range n.Children() {
			members[member.Key] = plain(member)
		}
		return members
	case List:
		items := []any{}
		for _, item := range n.Children() {
			items = append(items, plain(item))
		}
		return items
	case Bool:
		return n.Equals(true)
	case Number:
		number, _ := strconv.Atoi(n.Text)
		return number
	default:
		return n.Text
	}
}

func objects(depth int) *rapid.Generator[map[string]any] {
	values := []*rapid.Generator[any]{rapid.Bool().AsAny(), rapid.Int().AsAny(), rapid.StringMatching(`[a"'\\/*#,\]\n é]{0,6}`).AsAny()}
	if depth > 0 {
		values = append(values, objects(depth-1).AsAny(), rapid.SliceOfN(rapid.OneOf(values[2], objects(depth-1).AsAny()), 0, 3).AsAny(),
			rapid.SliceOfN(objects(depth-1).AsAny(), 1, 2).AsAny())
	}
	return rapid.MapOfN(rapid.StringMatching(`[ak. ]{1,2}`), rapid.OneOf(values...), 0, 4)
}

func TestSetChangesOneKeyAndNoOther(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		want := objects(2).Draw(t, "object")
		compact, _ := json.Marshal(want)
		spread, _ := json.MarshalIndent(want, "", "\t")
		tables, err := toml.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		want["k"] = []any{"x"}
		for text, syntax := range map[string]Syntax{string(compact): {}, wide(string(spread)): lenientJSON, string(tables): newTOML} {
			after := patched(t, text, syntax, Set(ListOf("x"), "k"))
			d, invalid := Parse([]byte(after), syntax)
			if invalid != nil {
				t.Fatalf("%q became %q: %v", text, after, invalid)
			}
			if diff := cmp.Diff(want, plain(d.Node)); diff != "" {
				t.Fatalf("%q became %q:\n%s", text, after, diff)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"{\"k\": [1, {}], // c\n\"a\": null}", wide(`{"k": 1}`), "k.a = 1\n[[b]]\nc = {d = [1]}\n[b.e]\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, syntax := range []Syntax{{Comments: true, Blank: true, BOM: true, UTF16: true}, newTOML, {TOML: TOML05}} {
			if _, invalid := Parse([]byte(text), syntax); invalid != nil {
				continue
			}
			after := patched(t, text, syntax, Set("true", "k"))
			if d, invalid := Parse([]byte(after), syntax); invalid != nil || !d.Get("k").Equals(true) {
				t.Fatalf("%q became %q: %v", text, after, invalid)
			}
		}
	})
}
