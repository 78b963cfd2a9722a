package config

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/secret"
)

// A parser fills a File from YAML nodes, which know their lines and keep values as they were typed.
type parser struct {
	file  *File
	rules []string
}

// errorAt reports a fault at a line of the file. An empty hint is none.
func (p parser) errorAt(line int, hint, format string, args ...any) error {
	place := p.file.Path
	if line > 0 {
		place += ":" + strconv.Itoa(line)
	}
	return fault.WithHint(fmt.Errorf("%s: %s", place, secret.Mask(fmt.Sprintf(format, args...))), "%s", hint)
}

// locate gives a line to the error, if any, of the package that knows a setting's values.
func (p parser) locate(n *document.Node, err error) error {
	if err == nil {
		return nil
	}
	return p.errorAt(n.ValueLine, fault.Hint(err), "%v", err)
}

// root returns the file's one document, or nil if there is none.
func (p parser) root(text []byte) (root *document.Node, err error) {
	documents, invalid := document.ParseYAML(text)
	if invalid != nil {
		return nil, p.syntaxError(text, invalid)
	}
	for _, d := range documents {
		switch {
		case d.Is(document.Null):
		case root != nil:
			return nil, p.errorAt(d.Line, "remove the line ---, and merge the two", "a second YAML document starts here")
		default:
			root = d.Node
		}
	}
	return root, nil
}

var (
	tabIndent = regexp.MustCompile(`(?m)^ *\t[ \t]*[^#\s]`)
	bareStar  = regexp.MustCompile(`(?m)[:-] +\*[*./]`)
)

func (p parser) syntaxError(text []byte, invalid *document.SyntaxError) error {
	lineOf := func(offset int) int { return bytes.Count(text[:offset], []byte("\n")) + 1 }
	if at := tabIndent.FindIndex(text); at != nil {
		return p.errorAt(lineOf(at[0]), "indent with spaces", "YAML allows no tab at the start of a line")
	}
	if at := bareStar.FindIndex(text); at != nil {
		return p.errorAt(lineOf(at[0]), `put the pattern in quotes, as in "**/testdata/**"`, "YAML reads a leading * as an alias")
	}
	const hint = `check the indentation and the aliases, and put a value that holds ": " in quotes`
	return p.errorAt(invalid.Line, hint, "not valid YAML: %s", invalid.Reason)
}

// each reads entries in order, and refuses a repeated name, since either value may be the one meant.
func (p parser) each(entries []*document.Node, read reader) error {
	first := map[string]int{}
	for _, e := range entries {
		if line, ok := first[e.Key]; ok {
			return p.errorAt(e.Line, "merge the two", "%s is already set on line %d", e.Key, line)
		}
		first[e.Key] = e.Line
		if err := read(e); err != nil {
			return err
		}
	}
	return nil
}

// scalar returns a value that must be one piece of text.
func (p parser) scalar(name string, n *document.Node) (string, error) {
	text := strings.TrimSpace(n.Text)
	switch {
	case n.Is(document.List, document.Object):
		return "", p.errorAt(n.ValueLine, "if it starts with [ or {, put it in quotes", "%s takes a single value", name)
	case n.Tag != "":
		return "", p.errorAt(n.ValueLine, "put the value in quotes", "YAML reads the ! in %s as a tag", name)
	case text == "" || n.Is(document.Null):
		return "", p.errorAt(n.ValueLine, "give it one, or remove the line", "%s has no value", name)
	}
	return text, nil
}

// items returns the members of a list, or of a comma-separated string.
func (p parser) items(e *document.Node) (items []*document.Node, err error) {
	if e.Is(document.Object) {
		return nil, p.errorAt(e.Line, fmt.Sprintf("write it like %s: [one, two]", e.Key), "%s takes a list", e.Key)
	}
	if e.Is(document.List) {
		for _, n := range e.Children() {
			text, err := p.scalar("an item of "+e.Key, n)
			if err != nil {
				return nil, err
			}
			items = append(items, textNode("", text, n.Line))
		}
		return items, nil
	}
	list, err := p.scalar(e.Key, e)
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		if text != "" {
			items = append(items, textNode("", text, e.ValueLine))
		}
	}
	return items, err
}

func textNode(key, text string, line int) *document.Node {
	return &document.Node{Kind: document.String, Key: key, Text: text, Line: line, ValueLine: line}
}

// pairs returns the entries of a mapping, or of a list of NAME=VALUE as the flag takes them.
func (p parser) pairs(e *document.Node) ([]*document.Node, error) {
	if e.Is(document.Object) {
		return e.Written(), nil
	}
	items, err := p.items(e)
	for i, item := range items {
		name, value, ok := strings.Cut(item.Text, "=")
		if !ok {
			return nil, p.errorAt(item.Line, fmt.Sprintf("write it like %s: {NAME: VALUE}", e.Key), "%s takes a name with each value", e.Key)
		}
		items[i] = textNode(strings.TrimSpace(name), value, item.Line)
	}
	return items, err
}
