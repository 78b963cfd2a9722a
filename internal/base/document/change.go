package document

import (
	"bytes"
	"encoding/json"
	"fmt"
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
	node    *Node
}

// Set gives nested keys a value, written as a literal. In TOML it takes one key, and turns what
// the file said about that key into comments.
func Set(literal string, key ...string) Change { return Change{key: key, literal: literal} }

// Unset turns what a TOML file says about a key into comments.
func Unset(key string) Change { return Change{key: []string{key}} }

// Add puts strings at the end of the JSON list under nested keys.
func Add(items []string, key ...string) Change {
	return Change{key: key, literal: ListOf(items...), items: items}
}

// Replace writes a literal in place of a scalar.
func Replace(node *Node, literal string) Change { return Change{node: node, literal: literal} }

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
// that a change must add to has another type, since only its author knows what was meant.
func (d *Document) Patch(changes []Change) ([]edit.Splice, error) {
	var (
		splices []edit.Splice
		keyed   []Change
		tables  string
	)
	for _, c := range changes {
		switch {
		case c.node != nil:
			splices = append(splices, d.splice(c.node.start, c.node.end, c.literal))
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
		return []edit.Splice{d.splice(0, len(d.text), indented(objectOf(keyed), "")+"\n")}, nil
	}
	more, err := d.patchObject(d.Node, keyed)
	return append(splices, more...), err
}

func (d *Document) patchTOML(changes []Change) []edit.Splice {
	var (
		lines    string
		afterTop int
		splices  []edit.Splice
	)
	for _, c := range changes {
		if c.literal != "" {
			lines += c.key[0] + " = " + c.literal + "\n"
		}
	}
	for _, s := range d.statements {
		if s.inRoot {
			afterTop = min(d.lineEnd(s.end)+1, len(d.text))
		}
		if slices.ContainsFunc(changes, func(c Change) bool { return c.key[0] == s.top }) {
			for _, start := range d.lineStarts[d.line(s.start)-1 : d.line(s.end)] {
				splices = append(splices, d.splice(start, start, "# "))
			}
		}
	}
	return append(d.insertLines(afterTop, lines), splices...)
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

func indented(value, margin string) string {
	var out bytes.Buffer
	if json.Indent(&out, []byte(value), margin, "  ") != nil {
		return value
	}
	return out.String()
}

func (d *Document) patchObject(object *Node, changes []Change) ([]edit.Splice, error) {
	var (
		splices []edit.Splice
		members []string
	)
	keys, groups := byFirstKey(changes)
	for _, key := range keys {
		old, group := object.Get(key), groups[key]
		nested, items := len(group[0].key) > 0, quoted(itemsOf(group))
		switch {
		case old == nil:
			members = append(members, strconv.Quote(key)+": "+valueOf(group))
		case old.Is(Null), !nested && items == nil:
			splices = append(splices, d.splice(old.start, old.end, valueOf(group)))
		case nested && old.Is(Object):
			more, err := d.patchObject(old, group)
			if err != nil {
				return nil, err
			}
			splices = append(splices, more...)
		case !nested && old.Is(List):
			splices = append(splices, d.extend(old, items)...)
		case !nested && old.Is(String):
			splices = append(splices, d.splice(old.start, old.start, "["), d.splice(old.end, old.end, ", "+strings.Join(items, ", ")+"]"))
		default:
			return nil, &SyntaxError{old.Line, strconv.Quote(key) + " has the wrong type"}
		}
	}
	return append(splices, d.extend(object, members)...), nil
}

// extend adds entries to a JSON list or object, laid out like those that it has.
func (d *Document) extend(container *Node, entries []string) []edit.Splice {
	if len(entries) == 0 {
		return nil
	}
	if len(container.children) == 0 {
		return []edit.Splice{d.splice(container.start+1, container.start+1, strings.Join(entries, ", "))}
	}
	last := container.children[len(container.children)-1]
	margin := d.text[d.lineStarts[d.line(last.keyStart)-1]:last.keyStart]
	if len(bytes.Trim(margin, " \t")) > 0 {
		return []edit.Splice{d.splice(last.end, last.end, ", "+strings.Join(entries, ", "))}
	}
	// A comment after the last entry stays beside it.
	end := len(bytes.TrimRight(d.text[:container.end-1], " \t\r\n"))
	lines := fmt.Sprintf("\n%s%s", margin, strings.Join(entries, ",\n"+string(margin)))
	return []edit.Splice{d.splice(last.end, last.end, ","), d.splice(end, end, lines)}
}
