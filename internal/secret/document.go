package secret

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
)

// ScanJSON finds the secrets in a raw image config, manifest, index or attestation. It reads every
// key and string, duplicates and unknown fields too. Text that is not JSON is scanned as it is.
func ScanJSON(raw []byte) []Field {
	var fields []Field
	_, texts := readDocument(raw)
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
			fields = append(fields, Field{Name: name, Variable: shortened(Mask(t.variable())), Hit: hit})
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
		root, texts := readDocument(raw)
		if root == nil {
			return nil, nil, errors.New("the document is not valid JSON")
		}
		r := redaction{chosen: chosen, doomed: map[*document.Node]bool{}}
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

// hasKey compares a key as encoding/json does, and so an engine.
func hasKey(n *document.Node, keys ...string) bool {
	return n != nil && slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(n.Key, key) })
}

func isItem(n *document.Node) bool  { return n.Parent.Is(document.List) }
func isEnv(n *document.Node) bool   { return hasKey(n.Parent, "Env") }
func isLabel(n *document.Node) bool { return hasKey(n.Parent, "Labels", "annotations") }

// steps returns the way from the root, cut off at a depth that no real document has.
func (t *text) steps() (steps []*document.Node) {
	for n := t.node; n.Parent != nil; n = n.Parent {
		steps = append(steps, n)
	}
	slices.Reverse(steps)
	return steps[:min(len(steps), 12)]
}

func (t *text) command() string {
	if steps := t.steps(); len(steps) > 1 && hasKey(steps[0], "config") {
		for _, name := range []string{"Entrypoint", "Cmd", "Healthcheck", "OnBuild", "Shell"} {
			if hasKey(steps[1], name) {
				return name
			}
		}
	}
	return ""
}

// A text is one key or string of a document.
type text struct {
	// node is nil if the document does not parse.
	node    *document.Node
	isKey   bool
	content []byte
	found   []finding
}

// variable returns the masked name in an Env entry, and nothing for any other text.
func (t *text) variable() string {
	if t.node == nil || !isEnv(t.node) || !isItem(t.node) {
		return ""
	}
	name, _, _ := strings.Cut(redact(string(t.content), t.found), "=")
	return name
}

func (t *text) fieldName() string {
	if t.node == nil {
		return "document"
	}
	var name strings.Builder
	for i, step := range t.steps() {
		key := step.Key
		if step == t.node && t.isKey {
			key = redact(key, t.found)
		}
		switch {
		case i == 0 && hasKey(step, "config") && step != t.node, i == 2 && hasKey(step, "created_by"):
		case step == t.node && isEnv(step) && isItem(step):
			name.WriteString(" " + t.variable())
		case isLabel(step):
			name.WriteString(" " + key)
		case isItem(step):
			fmt.Fprintf(&name, "[%d]", step.Index)
		default:
			name.WriteString("." + key)
		}
	}
	return shortened(Mask(strings.TrimPrefix(name.String(), ".")))
}

// readDocument finds the secrets of every key and string. The root is nil if raw is not JSON.
func readDocument(raw []byte) (root *document.Node, texts []*text) {
	f := finders.Get().(*finder)
	defer finders.Put(f)
	// A comment is no key or string, so a document with one is scanned as text.
	parsed, invalid := document.ParseValue(raw, document.Syntax{BOM: true})
	if invalid != nil {
		return nil, []*text{{content: raw, found: f.find(raw, place{reading: settings})}}
	}
	d := documentSearch{finder: f}
	d.read(parsed.Node, "")
	d.addRepeats()
	return parsed.Node, d.texts
}

type documentSearch struct {
	finder *finder
	texts  []*text
}

// read visits a value. name is the key or the flag before it.
func (d *documentSearch) read(n *document.Node, name string) {
	if n.Is(document.String) {
		d.search(&text{node: n, content: []byte(n.Text)}, name)
	}
	flag := ""
	for _, child := range n.Written() {
		if !isItem(child) {
			d.search(&text{node: child, isKey: true, content: []byte(child.Key)}, "")
			d.read(child, child.Key)
			continue
		}
		d.read(child, flag)
		flag = ""
		if child.Is(document.String) && strings.HasPrefix(child.Text, "-") {
			flag = child.Text
		}
	}
}

func (d *documentSearch) search(t *text, name string) {
	content := t.content
	s := search{finder: d.finder, text: content, place: place{reading: settings, syntax: commandSyntax}}
	value := span{0, len(content)}
	if variable, _, ok := bytes.Cut(content, []byte("=")); ok && isEnv(t.node) && isItem(t.node) {
		name = string(variable)
		value.start = len(variable) + 1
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
	if isEnv(t.node) && isItem(t.node) {
		s.plainPassword(name, value)
	} else if hasKey(t.node, "created_by") && !t.isKey {
		s.buildArguments()
	}
	t.found = s.run(span{0, len(content)})
	d.texts = append(d.texts, t)
}

// addRepeats finds the values that their context gave away where they stand without it. A weak
// password can be an ordinary word, so it counts only as a word of the history or a whole value.
func (d *documentSearch) addRepeats() {
	const maxValues = 256
	var known []identity
	for _, t := range d.texts {
		for _, f := range t.found {
			if f.value != "" && f.low == "" && !f.weak && len(known) < maxValues && !slices.Contains(known, f.identity) {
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
	before := byteAt(t.content, at.start-1)
	after := byteAt(t.content, at.end)
	if isEnv(t.node) {
		variable, _, _ := bytes.Cut(t.content, []byte("="))
		return at == span{len(variable) + 1, len(t.content)} && meaningOf(variable) != harmless
	}
	return hasKey(t.node, "created_by") && !t.isKey && !urlSafe[before] && !urlSafe[after]
}

// A redaction collects the changes to a document.
type redaction struct {
	chosen func(id string) bool
	edits  []edit
	doomed map[*document.Node]bool
}

// add plans the removal of a text's secrets, and says whether it has any.
func (r *redaction) add(t *text) bool {
	serious := slices.DeleteFunc(slices.Clone(t.found), func(f finding) bool {
		return f.low != "" || !r.chosen(Field{Name: t.fieldName(), Hit: Hit{Kind: f.id, Tag: f.tag()}}.ID())
	})
	if len(serious) == 0 {
		return false
	}
	var content string
	switch {
	case isLabel(t.node) && hasKey(t.node, "devcontainer.metadata") && !t.isKey && json.Valid(t.content):
		// This label also names the agent's account, which must not change.
		plan(t.content, place{syntax: jsonSyntax, whole: true}, serious)
		var edits []edit
		for _, f := range serious {
			edits = append(edits, f.edits...)
		}
		content = string(applied(t.content, edits))
	case isEnv(t.node), isLabel(t.node):
		r.doomed[t.node] = true
		return true
	default:
		content = redact(string(t.content), serious)
	}
	at := t.node.Span()
	if t.isKey {
		at = t.node.KeySpan()
	}
	r.edits = append(r.edits, edit{spanOf(at), t.node.Quote(content)})
	return true
}

func (r *redaction) removeEntries(container *document.Node) {
	for _, entry := range container.Written() {
		r.removeEntries(entry)
	}
	for _, cut := range container.Cuts(r.doomed) {
		r.edits = append(r.edits, edit{span: spanOf(cut)})
	}
}

// applied makes the edits, but for those that start inside another.
func applied(text []byte, edits []edit) (result []byte) {
	slices.SortFunc(edits, func(a, b edit) int { return compareSpans(a.span, b.span) })
	done := 0
	for _, e := range edits {
		if e.start >= done {
			result = append(append(result, text[done:e.start]...), e.text...)
			done = e.end
		}
	}
	return append(result, text[done:]...)
}
