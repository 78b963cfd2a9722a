package document

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
	"github.com/imgharden/imgharden/lint/edit"
)

func firstYAML(t fataler, text string) *Document {
	documents, invalid := ParseYAML([]byte(text))
	if invalid != nil || len(documents) == 0 {
		t.Fatalf("%q: %v", text, invalid)
	}
	return documents[0]
}

func (s Span) of(text string) string { return text[s.Start:s.End] }

var yamlSpans = map[string]string{
	"k: plain é # c":                        "plain é",
	"\ufeffé: 1\r\nk: two\r\n  lines\r\n":   "two\r\n  lines",
	"k: &a !t 'it''s' # '":                  "'it''s'",
	"k: !t &a \"a\\\"\n  b\"":               "\"a\\\"\n  b\"",
	"k: |- # c\n  # a\n\n  b \n# d\nz: 1":   "|- # c\n  # a\n\n  b ",
	"k: >\nz: 1":                            ">",
	"a: &x 1\nk: *x":                        "*x",
	"k: &x\n  &y a: 1 # c\n  b:\n# d\nz: 1": "&y a: 1 # c\n  b:",
	"k:\n- -1\n-\n- - a\nz:":                "- -1\n-\n- - a",
	"k: [a, {b, c: }, d: e, # ]\n ] # c":    "[a, {b, c: }, d: e, # ]\n ]",
	"{\"a\":1,k: a:b}":                      "a:b",
	"%YAML 1.1\n--- # c\n? [a]\n: b\nk: ?c": "?c",
	"a: --- b\rk: c\u0085z: 1":              "c",
	"k: # c\nz: 1":                          "",
}

func TestYAMLSpans(t *testing.T) {
	for text, want := range yamlSpans {
		k := firstYAML(t, text).Get("k")
		if k.Span().of(text) != want || k.KeySpan().of(text) != "k" {
			t.Errorf("%q: the key is %q and the value %q, want %q", text, k.KeySpan().of(text), k.Span().of(text), want)
		}
	}
}

func TestYAMLDocumentsAndMerges(t *testing.T) {
	const text = "a: &a {x: 1, y: 1}\nb: &b {<<: *a, z: 2}\nc:\n  y: 3\n  <<: [*b, {z: 4, w: 4}]\n---\n...\n---\n- !reset d\n"
	documents, invalid := ParseYAML([]byte(text))
	if invalid != nil || len(documents) != 3 {
		t.Fatal(documents, invalid)
	}
	c := documents[0].Get("c")
	if diff := cmp.Diff(map[string]any{"x": 1, "y": 3, "z": 2, "w": 4}, plain(c)); diff != "" {
		t.Error(diff)
	}
	if x := c.Get("x"); x.Line != 1 || !x.Shared() || c.Get("y").Shared() || len(c.Written()) != 2 {
		t.Errorf("x is %+v", x)
	}
	if d := documents[2].Children()[0]; !documents[1].Is(Null) || d.Span().of(text) != "d" || d.Tag != "!reset" {
		t.Errorf("d is %+v", d)
	}
}

func TestYAMLThatIsRefused(t *testing.T) {
	bomb := []byte("a0: &a0 [x, x]\n")
	for i := range 80 {
		bomb = fmt.Appendf(bomb, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		string(bomb): "expand without bound", "a: &a\n  b: *a": "line 2: an anchor refers to itself", "a: *hunter2": "unknown anchor referenced",
		strings.Repeat("[", maxSize): "max depth", strings.Repeat("- ", maxSize): "max depth", "a: 1\nb: c: d": "line 2: mapping",
	} {
		if _, invalid := ParseYAML([]byte(text)); invalid == nil || !strings.Contains(invalid.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, invalid, want)
		}
	}
}

func TestEditsKeepTheLayout(t *testing.T) {
	removeFirst := func(k *Node) Change { return Remove(k.Children()[0]) }
	replace := func(k *Node) Change { return Replace(k, k.Quote("x")) }
	add := func(k *Node) Change { return Append(k, "x") }
	for _, c := range []struct {
		change       func(k *Node) Change
		before, want string
	}{
		{Remove, "a: 1\r\n# c\r\nk:\r\n  - b\r\n\r\nz: 1\r\n", "a: 1\r\n# c\r\n\r\nz: 1\r\n"},
		{Remove, "k: 1 # c\nz: 1", "# c\nz: 1"},
		{Remove, "{ a: 1, k: 2 }", "{ a: 1 }"},
		{Remove, "{k: 1, z: 2}", "{z: 2}"},
		{Remove, "{\n  a: 1, # c\n  k: 2\n}", "{\n  a: 1 # c\n}"},
		{Remove, "k: &a 1\nz: *a", "the change would break the file"},
		{Remove, "a: |\n  run\nk:\n  - b\n  # - c\n", "the text after a | or > would change"},
		{removeFirst, "k:\n- a\nz: 1", "k:\n  []\nz: 1"},
		{removeFirst, "k:\n  - a: 1\n    b: 2\n  - c\n", "k:\n  - c\n"},
		{func(k *Node) Change { return removeFirst(k.Children()[0]) }, "k:\n- a: 1\n  b: 2\n", "k:\n- b: 2\n"},
		{replace, "k: &a 'b' # c", "k: &a 'x' # c"},
		{replace, `k: "b"`, `k: "x"`},
		{replace, "k:\nz: 1", "k: x\nz: 1"},
		{replace, "{k}", "{k: x}"},
		{add, "k:\r\n  - a # c\r\nz: 1", "k:\r\n  - a # c\r\n  - x\r\nz: 1"},
		{add, wide("k: [é]"), wide("k: [é, x]")},
		{add, "k: [\n  a,\n]", "k: [\n  a,\n  x\n]"},
		{add, "a: &a [1]\nk: *a", "only a list or object that is written out"},
	} {
		d := firstYAML(t, c.before)
		splices, err := d.Patch([]Change{c.change(d.Get("k"))})
		got := string(edit.Apply([]byte(c.before), splices))
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q became %q (%v), want %q", c.before, got, err, c.want)
		}
	}
}

// spelling draws an object as YAML or JSON in one of the ways that people save it, and returns its parser.
func spelling(t *rapid.T) (text string, parse func(string) *Document) {
	object := objects(2).Draw(t, "object")
	var tree yaml.Node
	if err := tree.Encode(object); err != nil {
		t.Skip("the library cannot read what it writes")
	}
	var restyle func(*yaml.Node)
	restyle = func(n *yaml.Node) {
		if n.Kind != yaml.ScalarNode && rapid.IntRange(0, 3).Draw(t, "flow") == 0 {
			n.Style = yaml.FlowStyle
		}
		for _, child := range n.Content {
			restyle(child)
		}
	}
	restyle(&tree)
	content, _ := yaml.Marshal(&tree)
	parse = func(text string) *Document { return firstYAML(t, text) }
	if rapid.Bool().Draw(t, "JSON") {
		content, _ = json.MarshalIndent(object, "", "\t")
		if rapid.Bool().Draw(t, "one line") {
			content, _ = json.Marshal(object)
		}
		content = []byte(strings.ReplaceAll(string(content), ",\n", ", // c,\n"))
		parse = func(text string) *Document {
			d, invalid := ParseValue([]byte(text), Syntax{Comments: true, BOM: true})
			if invalid != nil {
				t.Fatalf("%q: %v", text, invalid)
			}
			return d
		}
	}
	lineEnd := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")
	return rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark") + strings.ReplaceAll(string(content), "\n", lineEnd), parse
}

func TestASpanParsesToItsValue(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text, parse := spelling(t)
		d := parse(text)
		for n := range d.All() {
			if n.Parent.Is(Object) && parse(n.KeySpan().of(text)).Text != n.Key {
				t.Fatalf("%q: the key %q is at %q", text, n.Key, n.KeySpan().of(text))
			}
			if strings.Contains(n.Span().of(text), "|") {
				continue // What a block scalar means depends on the lines around it.
			}
			alone := strings.Repeat(" ", len(d.margin(n.value.Start))) + n.Span().of(text)
			if diff := cmp.Diff(plain(n), plain(parse(alone).Node)); diff != "" {
				t.Fatalf("%q in %q:\n%s", alone, text, diff)
			}
		}
	})
}

func TestTOMLSpans(t *testing.T) {
	const text = "\ufeff[t]\r\n'k' = \"v\" # c\r\n"
	d, _ := Parse([]byte(text), newTOML)
	k := d.Get("t", "k")
	var read struct{ K string }
	if err := toml.Unmarshal([]byte(k.KeySpan().of(text)+"="+k.Span().of(text)), &read); err != nil || read.K != "v" {
		t.Errorf("%v, %v", read, err)
	}
}

func TestEditsChangeOnlyTheirNodes(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text, parse := spelling(t)
		d := parse(text)
		var changes []Change
		var change func(n *Node) any
		change = func(n *Node) any {
			if n.Parent != nil && rapid.IntRange(0, 5).Draw(t, "replace") == 5 {
				changes = append(changes, Replace(n, n.Quote("no")))
				return "no"
			}
			if !n.Is(List, Object) {
				return plain(n)
			}
			members := map[string]any{}
			items := []any{}
			for _, child := range n.Children() {
				if rapid.IntRange(0, 3).Draw(t, "remove") == 3 {
					changes = append(changes, Remove(child))
					continue
				}
				members[child.Key] = change(child)
				items = append(items, members[child.Key])
			}
			if rapid.IntRange(0, 3).Draw(t, "add") == 3 {
				changes = append(changes, Append(n, map[Kind]string{Object: `"new": 1`, List: "1"}[n.Kind]))
				members["new"] = 1
				items = append(items, 1)
			}
			return map[Kind]any{Object: members, List: items}[n.Kind]
		}
		want := change(d.Node)
		splices, err := d.Patch(changes)
		after := string(edit.Apply([]byte(text), splices))
		if err != nil && strings.Contains(text, "+") {
			return // A block scalar that keeps its blank lines can stand in the way.
		}
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if diff := cmp.Diff(want, plain(parse(after).Node)); diff != "" {
			t.Fatalf("%q became %q:\n%s", text, after, diff)
		}
	})
}

// FuzzYAML checks that the reader keeps its place in the text, and that no edit panics.
func FuzzYAML(f *testing.F) {
	for text := range yamlSpans {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := ParseYAML([]byte(text))
		for _, d := range documents {
			for _, n := range slices.Collect(d.All()) {
				written := string(d.text[n.value.Start:n.value.End])
				if n.Is(Number, Bool) && !n.alias && !strings.Contains(text, "!") && written != n.Text {
					t.Fatalf("%q: %q is at %q", text, n.Text, written)
				}
				_, _ = d.Patch([]Change{Remove(n)})
				_, _ = d.Patch([]Change{Replace(n, "1"), Append(n, "a: 1")})
			}
		}
	})
}

// FuzzRemoveFromJSON checks that any one entry can be taken out, and that its siblings stay.
func FuzzRemoveFromJSON(f *testing.F) {
	f.Add("{\"a\": [1, 2 /* , */, ], // c,\r\n\"b\": {\"c\": null}\n}")
	f.Fuzz(func(t *testing.T, text string) {
		d, invalid := Parse([]byte(text), lenientJSON)
		if invalid != nil {
			return
		}
		for _, n := range d.Written() {
			splices, err := d.Patch([]Change{Remove(n)})
			if err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			after := edit.Apply([]byte(text), splices)
			if got, _ := Parse(after, lenientJSON); len(got.Written()) != len(d.Written())-1 {
				t.Fatalf("%q became %q", text, after)
			}
		}
	})
}
