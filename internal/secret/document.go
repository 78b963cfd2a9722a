package secret

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// ScanJSON finds the secrets in a raw image config, manifest, index or attestation. It reads every
// key and string, duplicates and unknown fields too. Text that is not JSON is scanned as it is.
func ScanJSON(raw []byte) []Field {
	var fields []Field
	_, texts, _ := readDocument(raw)
	for _, t := range texts {
		if len(t.found) == 0 {
			continue
		}
		var c collector
		for _, f := range t.found {
			f.edits = nil
			c.add(f, origin{})
		}
		name := t.fieldName()
		for _, hit := range c.result().Hits {
			fields = append(fields, Field{name, hit})
		}
	}
	// Like a file's, a document's hits are bounded, and the low ones give way.
	if len(fields) > maxHits {
		slices.SortStableFunc(fields, func(a, b Field) int { return strings.Compare(a.Hit.Low, b.Hit.Low) })
		fields = fields[:maxHits]
	}
	return fields
}

// RedactJSON returns raw without the chosen secrets above low that [ScanJSON] finds. An Env entry, a
// label or an annotation goes whole, and in any other string the secret is replaced. All other
// bytes stay. changedCommands names those of Entrypoint, Cmd, Healthcheck, OnBuild and Shell that changed.
func RedactJSON(raw []byte, chosen func(id string) bool) (clean []byte, changedCommands []string, err error) {
	// A replacement can give the text around it a new meaning.
	const maxRounds = 8
	for range maxRounds {
		root, texts, ok := readDocument(raw)
		if !ok {
			return nil, nil, errors.New("the document is not valid JSON")
		}
		r := redaction{raw: raw, chosen: chosen, doomed: map[*hujson.Value]bool{}}
		for _, t := range texts {
			if r.add(t) && t.command() != "" && !slices.Contains(changedCommands, t.command()) {
				changedCommands = append(changedCommands, t.command())
			}
		}
		if len(r.edits)+len(r.doomed) == 0 {
			return raw, changedCommands, nil
		}
		r.removeEntries(root)
		raw = applied(raw, r.edits)
	}
	return nil, nil, errors.New("the document still holds a secret after its redaction")
}

// A node is a value's place in a document.
type node struct {
	parent *node
	item
	index int
}

// is compares a key as encoding/json does, and so an engine.
func (n *node) is(keys ...string) bool {
	return n != nil && n.name != nil && slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(n.key(), key) })
}

func (n *node) isEnv() bool   { return n.parent.is("Env") }
func (n *node) isLabel() bool { return n.parent.is("Labels", "annotations") }

// steps returns the way from the root, cut off at a depth that no real document has.
func (n *node) steps() (steps []*node) {
	for ; n.parent != nil; n = n.parent {
		steps = append(steps, n)
	}
	slices.Reverse(steps)
	return steps[:min(len(steps), 12)]
}

func (n *node) command() string {
	if steps := n.steps(); len(steps) > 1 && steps[0].is("config") {
		for _, name := range []string{"Entrypoint", "Cmd", "Healthcheck", "OnBuild", "Shell"} {
			if steps[1].is(name) {
				return name
			}
		}
	}
	return ""
}

// A text is one key or string of a document.
type text struct {
	*node
	literal *hujson.Value
	content []byte
	found   []finding
}

func (t *text) fieldName() string {
	if t.literal == nil {
		return "document"
	}
	var name strings.Builder
	for i, step := range t.steps() {
		key := step.key()
		if step == t.node && t.literal == step.name {
			key = redact(key, t.found)
		}
		switch {
		case i == 0 && step.is("config") && step != t.node, i == 2 && step.is("created_by"):
		case step == t.node && step.isEnv() && step.name == nil:
			variable, _, _ := strings.Cut(redact(string(t.content), t.found), "=")
			name.WriteString(" " + variable)
		case step.isLabel():
			name.WriteString(" " + key)
		case step.name == nil:
			fmt.Fprintf(&name, "[%d]", step.index)
		default:
			name.WriteString("." + key)
		}
	}
	return shortened(Mask(strings.TrimPrefix(name.String(), ".")))
}

// readDocument finds the secrets of every key and string.
func readDocument(raw []byte) (root *hujson.Value, texts []*text, ok bool) {
	f := finders.Get().(*finder)
	defer finders.Put(f)
	value, ok := parseJSON(raw)
	if !ok {
		return nil, []*text{{content: raw, found: f.find(raw, place{reading: settings})}}, false
	}
	d := document{finder: f}
	d.read(&node{item: item{value: &value}}, "")
	d.addRepeats()
	return &value, d.texts, true
}

type document struct {
	finder *finder
	texts  []*text
}

// read visits a value. name is the key or the flag before it.
func (d *document) read(n *node, name string) {
	if n.value.Value.Kind() == '"' {
		d.search(n, n.value, name)
	}
	flag := ""
	for i, it := range itemsOf(n.value) {
		child := &node{n, it, i}
		if it.name != nil {
			d.search(child, it.name, "")
			d.read(child, it.key())
			continue
		}
		d.read(child, flag)
		flag = ""
		if it.value.Value.Kind() == '"' && hasAt(it.value.Value.(hujson.Literal), 1, "-") {
			flag = it.value.Value.(hujson.Literal).String()
		}
	}
}

func (d *document) search(n *node, literal *hujson.Value, name string) {
	content := []byte(literal.Value.(hujson.Literal).String())
	s := search{finder: d.finder, text: content, place: place{reading: settings, syntax: commandSyntax}}
	value := span{0, len(content)}
	if variable, _, ok := bytes.Cut(content, []byte("=")); ok && n.isEnv() && n.name == nil {
		name, value.start = string(variable), len(variable)+1
		if name == "OPENCODE_AUTH_CONTENT" {
			s.place.reading = logins // it holds the whole login file
		}
	}
	for _, scheme := range schemes {
		if hasAt(content, value.start, scheme) {
			value.start += len(scheme)
		}
	}
	if value.size() >= minPassword && len(name) <= 2*maxName {
		if m := meaningOf([]byte(name[strings.LastIndexByte(name, ':')+1:])); m != harmless {
			s.judge(m, value, false)
		}
	}
	d.texts = append(d.texts, &text{n, literal, content, s.run(span{0, len(content)})})
}

// addRepeats finds the values that their context gave away where they stand without it. A weak
// password can be an ordinary word, so it counts only as a word of the history or a whole value.
func (d *document) addRepeats() {
	const maxValues = 256
	var known []identity
	for _, t := range d.texts {
		for _, f := range t.found {
			if f.value != "" && f.low == "" && len(known) < maxValues && !slices.Contains(known, f.identity) {
				known = append(known, f.identity)
			}
		}
	}
	for _, id := range known {
		random := isRandom([]byte(id.value), minPassword)
		for _, t := range d.texts {
			s := search{text: t.content, found: t.found}
			for _, at := range occurrences(t.content, id.value) {
				if random || t.isWeakRepeat(at) {
					s.add(id, at)
				}
			}
			if len(s.found) > len(t.found) {
				t.found = s.merged()
			}
		}
	}
}

func (t *text) isWeakRepeat(at span) bool {
	before, after := byteAt(t.content, at.start-1), byteAt(t.content, at.end)
	if t.isEnv() {
		variable, _, _ := bytes.Cut(t.content, []byte("="))
		return at == span{len(variable) + 1, len(t.content)} && meaningOf(variable) != harmless
	}
	return t.is("created_by") && t.literal == t.value && !urlSafe[before] && !urlSafe[after]
}

// A redaction collects the changes to a document.
type redaction struct {
	raw    []byte
	chosen func(id string) bool
	edits  []edit
	doomed map[*hujson.Value]bool
}

// add plans the removal of a text's secrets, and says whether it has any.
func (r *redaction) add(t *text) bool {
	serious := slices.DeleteFunc(slices.Clone(t.found), func(f finding) bool {
		return f.low != "" || !r.chosen(Field{t.fieldName(), Hit{Kind: f.id, Tag: f.tag()}}.ID())
	})
	if len(serious) == 0 {
		return false
	}
	var content string
	switch {
	case t.isLabel() && t.is("devcontainer.metadata") && t.literal == t.value && json.Valid(t.content):
		// This label also names the agent's account, which must not change.
		plan(t.content, place{syntax: jsonSyntax, whole: true}, serious)
		var edits []edit
		for _, f := range serious {
			edits = append(edits, f.edits...)
		}
		content = string(applied(t.content, edits))
	case t.isEnv(), t.isLabel():
		r.doomed[t.value] = true
		return true
	default:
		content = redact(string(t.content), serious)
	}
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(content) // a string always encodes
	r.edits = append(r.edits, edit{span{t.literal.StartOffset, t.literal.EndOffset}, strings.TrimSuffix(quoted.String(), "\n")})
	return true
}

func (r *redaction) removeEntries(container *hujson.Value) {
	items := itemsOf(container)
	doomed := make([]bool, len(items))
	for i, it := range items {
		doomed[i] = r.doomed[it.value]
		r.removeEntries(it.value)
	}
	for _, at := range removal(r.raw, items, doomed) {
		r.edits = append(r.edits, edit{span: at})
	}
}

// applied makes the edits, but for those that start inside another.
func applied(text []byte, edits []edit) (result []byte) {
	slices.SortFunc(edits, func(a, b edit) int { return compareSpans(a.span, b.span) })
	done := 0
	for _, e := range edits {
		if e.start >= done {
			result, done = append(append(result, text[done:e.start]...), e.text...), e.end
		}
	}
	return append(result, text[done:]...)
}
