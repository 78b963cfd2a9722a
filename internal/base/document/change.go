package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

// A Change is one thing to write into a document.
type Change struct {
	key     []string
	literal string
	items   []string
	// At most one of these is set.
	replaced, removed, extended *Node
}

// Set gives nested keys a value, written as a literal. In TOML it turns what the file said about
// a single key into comments, and takes two keys only for a value that is no list or table.
func Set(literal string, key ...string) Change { return Change{key: key, literal: literal} }

// Unset turns what a TOML file says about a key into comments.
func Unset(key string) Change { return Change{key: []string{key}} }

// Add puts strings at the end of the list under nested keys.
func Add(items []string, key ...string) Change {
	return Change{key: key, literal: ListOf(items...), items: items}
}

// Replace writes a literal in place of a value. A JSON literal also suits YAML. See also [Node.Quote].
func Replace(node *Node, literal string) Change { return Change{replaced: node, literal: literal} }

// Remove takes a member or item out of JSON or YAML, with its line if it has that to itself.
func Remove(node *Node) Change { return Change{removed: node} }

// Append puts an entry of one line, such as `"a": 1` or `1`, at the end of a JSON or YAML object or list.
func Append(container *Node, entry string) Change { return Change{extended: container, literal: entry} }

// AppendTable puts a TOML table, header and all, at the end of the file.
func AppendTable(text string) Change { return Change{literal: text} }

// ListOf returns the literal of a list of plain ASCII strings, which is the same in JSON and TOML.
func ListOf(items ...string) string { return "[" + strings.Join(quoted(items), ", ") + "]" }

func quoted(items []string) (literals []string) {
	for _, item := range items {
		literals = append(literals, strconv.Quote(item))
	}
	return literals
}

// Patch returns the splices that make the changes, without their Path. It fails where a value
// that a change must add to has another type, since only its author knows what was meant, and
// where the result would not parse, as when an alias loses its anchor.
func (d *Document) Patch(changes []Change) ([]edit.Splice, error) {
	var (
		splices []edit.Splice
		keyed   []Change
		tables  string
		removed = map[*Node]bool{}
		added   = map[*Node][]string{}
	)
	for _, c := range changes {
		switch {
		case c.replaced != nil:
			splices = append(splices, d.replace(c.replaced, c.literal))
		case c.removed != nil:
			removed[c.removed] = true
		case c.extended != nil:
			added[c.extended] = append(added[c.extended], c.literal)
		case c.key == nil:
			tables += "\n" + c.literal
		default:
			keyed = append(keyed, c)
		}
	}
	switch {
	case d.syntax.TOML != 0:
		if d.Blank() {
			tables = strings.TrimPrefix(tables, "\n")
		}
		return slices.Concat(d.patchTOML(keyed), splices, d.insertLines(len(d.text), tables)), nil
	case d.Blank():
		return []edit.Splice{d.splice(0, len(d.text), indented(objectOf(keyed))+"\n")}, nil
	}
	more, err := d.patchObject(d.Node, keyed, added)
	if err != nil {
		return nil, err
	}
	splices = slices.Concat(splices, more, d.rearrange(d.Node, removed, added))
	if len(added) > 0 {
		return nil, errNotWritten
	}
	if err := d.Accepts(edit.Apply(d.content, splices)); err != nil {
		return nil, err
	}
	return splices, nil
}

// Splices returns what makes changes that name their nodes, in any documents of one file. It does not
// parse the result, and so costs no more than the lists and objects that change; see [Document.Accepts].
func Splices(changes []Change) (splices []edit.Splice, err error) {
	removed := map[*Node]bool{}
	added := map[*Node][]string{}
	rearranged := map[*Node]bool{}
	for _, c := range changes {
		switch {
		case c.replaced != nil:
			splices = append(splices, c.replaced.doc.replace(c.replaced, c.literal))
		case c.removed != nil:
			removed[c.removed] = true
			rearranged[c.removed.Parent] = true
		case c.extended != nil:
			added[c.extended] = append(added[c.extended], c.literal)
			rearranged[c.extended] = true
		}
	}
	for n := range rearranged {
		above := n.Parent
		for above != nil && !rearranged[above] {
			above = above.Parent
		}
		if above == nil { // Else it is done with that one.
			splices = append(splices, n.doc.rearrange(n, removed, added)...)
		}
	}
	if len(added) > 0 {
		return nil, errNotWritten
	}
	slices.SortStableFunc(splices, func(a, b edit.Splice) int { return a.Start - b.Start })
	return splices, nil
}

var errNotWritten = errors.New("only a list or object that is written out can be added to")

// Content returns the bytes of the file.
func (d *Document) Content() []byte { return d.content }

// Accepts returns an error unless a changed file still parses, with the same text in its block scalars.
func (d *Document) Accepts(content []byte) error {
	if err := d.accepts(content); err != nil {
		return &SyntaxError{err.Line, "the change would break the file: " + err.Reason}
	}
	return nil
}

func (d *Document) accepts(content []byte) *SyntaxError {
	if !d.syntax.yaml {
		_, err := ParseValue(content, d.syntax)
		return err
	}
	documents, err := ParseYAML(content)
	if len(documents) > 0 {
		// A block scalar takes in the comments and blank lines that a change moves up to it.
		for text := range documents[0].blockTexts {
			if !d.blockTexts[text] {
				return &SyntaxError{d.Line, "the text after a | or > would change"}
			}
		}
	}
	return err
}

func (d *Document) patchTOML(changes []Change) []edit.Splice {
	var (
		lines    string
		afterTop int
		splices  []edit.Splice
	)
	for _, c := range changes {
		if within := d.setInTable(c); within != nil {
			splices = append(splices, within...)
		} else if c.literal != "" {
			lines += strings.Join(c.key, ".") + " = " + c.literal + "\n"
		}
	}
	for _, s := range d.statements {
		if s.inRoot {
			afterTop = min(d.lineEnd(s.end)+1, len(d.text))
		}
		if slices.ContainsFunc(changes, func(c Change) bool { return slices.Equal(c.key, []string{s.top}) }) {
			for _, start := range d.lineStarts[d.line(s.start)-1 : d.line(s.end)] {
				splices = append(splices, d.splice(start, start, "# "))
			}
		}
	}
	return append(d.insertLines(afterTop, lines), splices...)
}

// setInTable makes a change with two keys where its table is written out. TOML allows a dotted
// key at the top only for a table that is not.
func (d *Document) setInTable(c Change) []edit.Splice {
	if len(c.key) != 2 {
		return nil
	}
	table := d.Get(c.key[0])
	assignment := c.key[1] + " = " + c.literal
	if old := table.Get(c.key[1]); old != nil {
		return []edit.Splice{d.splice(old.value.Start, old.value.End, c.literal)}
	}
	if table.Is(Object) && table.value.End > 0 {
		if len(table.children) > 0 {
			assignment += ", "
		}
		return []edit.Splice{d.splice(table.value.Start+1, table.value.Start+1, assignment)}
	}
	for _, s := range d.statements {
		if table != nil && s.opened == table {
			return d.insertLines(min(d.lineEnd(s.end)+1, len(d.text)), assignment+"\n")
		}
	}
	return nil
}

func (d *Document) insertLines(offset int, lines string) []edit.Splice {
	if lines == "" {
		return nil
	}
	if offset > 0 && d.text[offset-1] != '\n' {
		lines = "\n" + lines
	}
	return []edit.Splice{d.splice(offset, offset, lines)}
}

// byFirstKey groups changes by their outermost key, which it takes off, and keeps their order.
func byFirstKey(changes []Change) (keys []string, groups map[string][]Change) {
	groups = map[string][]Change{}
	for _, c := range changes {
		key := c.key[0]
		if groups[key] == nil {
			keys = append(keys, key)
		}
		c.key = c.key[1:]
		groups[key] = append(groups[key], c)
	}
	return keys, groups
}

func itemsOf(changes []Change) (items []string) {
	for _, c := range changes {
		items = append(items, c.items...)
	}
	return items
}

// valueOf returns the JSON that changes to one key make out of nothing.
func valueOf(changes []Change) string {
	switch first := changes[0]; {
	case len(first.key) > 0:
		return objectOf(changes)
	case first.items != nil:
		return ListOf(itemsOf(changes)...)
	default:
		return first.literal
	}
}

func objectOf(changes []Change) string {
	keys, groups := byFirstKey(changes)
	for i, key := range keys {
		keys[i] = strconv.Quote(key) + ": " + valueOf(groups[key])
	}
	return "{" + strings.Join(keys, ", ") + "}"
}

func indented(value string) string {
	var out bytes.Buffer
	if json.Indent(&out, []byte(value), "", "  ") != nil {
		return value
	}
	return out.String()
}

// patchObject replaces the values that exist, and notes the entries that are to be added.
func (d *Document) patchObject(object *Node, changes []Change, added map[*Node][]string) ([]edit.Splice, error) {
	var splices []edit.Splice
	keys, groups := byFirstKey(changes)
	for _, key := range keys {
		old := object.Get(key)
		group := groups[key]
		nested := len(group[0].key) > 0
		items := quoted(itemsOf(group))
		switch {
		case old == nil:
			added[object] = append(added[object], object.Quote(key)+": "+valueOf(group))
		case old.Parent != object:
			return nil, &SyntaxError{old.Line, strconv.Quote(key) + " is shared through an anchor"}
		case old.Is(Null), !nested && items == nil:
			splices = append(splices, d.replace(old, valueOf(group)))
		case nested && old.Is(Object):
			more, err := d.patchObject(old, group, added)
			if err != nil {
				return nil, err
			}
			splices = append(splices, more...)
		case !nested && old.Is(List):
			added[old] = append(added[old], items...)
		case !nested && old.Is(String) && !d.syntax.yaml:
			start := old.value.Start
			end := old.value.End
			splices = append(splices, d.splice(start, start, "["), d.splice(end, end, ", "+strings.Join(items, ", ")+"]"))
		default:
			return nil, &SyntaxError{old.Line, strconv.Quote(key) + " has the wrong type"}
		}
	}
	return splices, nil
}
