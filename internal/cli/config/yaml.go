package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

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
func (p parser) locate(n *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return p.errorAt(n.Line, fault.Hint(err), "%v", err)
}

// document returns the file's one document without aliases, or nil if there is none.
func (p parser) document(text []byte) (root *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, p.expandAliases(root)
		case err != nil:
			return nil, p.syntaxError(text, err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, p.errorAt(document.Line, "remove the line ---, and merge the two", "a second YAML document starts here")
		default:
			root = document.Content[0]
		}
	}
}

var (
	yamlError   = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	quotedInput = regexp.MustCompile(`(?s)anchor '.*'`)
	tabIndent   = regexp.MustCompile(`(?m)^ *\t[ \t]*[^#\s]`)
	bareStar    = regexp.MustCompile(`(?m)[:-] +\*[*./]`)
)

func (p parser) syntaxError(text []byte, err error) error {
	lineOf := func(offset int) int { return bytes.Count(text[:offset], []byte("\n")) + 1 }
	if at := tabIndent.FindIndex(text); at != nil {
		return p.errorAt(lineOf(at[0]), "indent with spaces", "YAML allows no tab at the start of a line")
	}
	if at := bareStar.FindIndex(text); at != nil {
		return p.errorAt(lineOf(at[0]), `put the pattern in quotes, as in "**/testdata/**"`, "YAML reads a leading * as an alias")
	}
	line, problem := 0, "it cannot be read"
	if match := yamlError.FindStringSubmatch(err.Error()); match != nil {
		line, _ = strconv.Atoi(match[1])
		problem = quotedInput.ReplaceAllString(match[2], "anchor")
	}
	return p.errorAt(line, `check the indentation, and put a value that holds ": " in quotes`, "not valid YAML: %s", problem)
}

// expandAliases puts each alias's value in its place, unless that would make the file endless or huge.
func (p parser) expandAliases(root *yaml.Node) error {
	if root == nil {
		return nil
	}
	budget := 4 * maxConfigSize
	for pending := []*yaml.Node{root}; len(pending) > 0; {
		n := pending[len(pending)-1]
		if n.Kind == yaml.AliasNode {
			line := n.Line
			*n = *n.Alias
			n.Line = line
		}
		budget -= len(n.Value) + len(n.Content)
		if budget < 0 {
			return p.errorAt(0, "write the values out", "its aliases expand without bound")
		}
		pending = append(pending[:len(pending)-1], n.Content...)
	}
	return nil
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// An entry is a key of a mapping, with its value.
type entry struct {
	name  string
	line  int
	value *yaml.Node
}

func entriesOf(mapping *yaml.Node) []entry {
	entries := make([]entry, len(mapping.Content)/2)
	for i := range entries {
		key := mapping.Content[2*i]
		entries[i] = entry{key.Value, key.Line, mapping.Content[2*i+1]}
	}
	return entries
}

// each reads entries in order, and refuses a repeated name, since either value may be the one meant.
func (p parser) each(entries []entry, read func(entry) error) error {
	first := map[string]int{}
	for _, e := range entries {
		if line, ok := first[e.name]; ok {
			return p.errorAt(e.line, "merge the two", "%s is already set on line %d", e.name, line)
		}
		first[e.name] = e.line
		if err := read(e); err != nil {
			return err
		}
	}
	return nil
}

// scalar returns a value that must be one piece of text.
func (p parser) scalar(name string, n *yaml.Node) (string, error) {
	text := strings.TrimSpace(n.Value)
	switch {
	case n.Kind != yaml.ScalarNode:
		return "", p.errorAt(n.Line, "if it starts with [ or {, put it in quotes", "%s takes a single value", name)
	case !strings.HasPrefix(n.ShortTag(), "!!"):
		return "", p.errorAt(n.Line, "put the value in quotes", "YAML reads the ! in %s as a tag", name)
	case text == "" || isNull(n):
		return "", p.errorAt(n.Line, "give it one, or remove the line", "%s has no value", name)
	}
	return text, nil
}

// items returns the members of a list, or of a comma-separated string.
func (p parser) items(e entry) ([]*yaml.Node, error) {
	if e.value.Kind == yaml.MappingNode {
		return nil, p.errorAt(e.line, fmt.Sprintf("write it like %s: [one, two]", e.name), "%s takes a list", e.name)
	}
	var items []*yaml.Node
	if e.value.Kind == yaml.SequenceNode {
		for _, n := range e.value.Content {
			text, err := p.scalar("an item of "+e.name, n)
			if err != nil {
				return nil, err
			}
			items = append(items, textNode(text, n.Line))
		}
		return items, nil
	}
	list, err := p.scalar(e.name, e.value)
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		if text != "" {
			items = append(items, textNode(text, e.value.Line))
		}
	}
	return items, err
}

func textNode(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: line}
}

// pairs returns the entries of a mapping, or of a list of NAME=VALUE as the flag takes them.
func (p parser) pairs(e entry) ([]entry, error) {
	if e.value.Kind == yaml.MappingNode {
		return entriesOf(e.value), nil
	}
	items, err := p.items(e)
	var entries []entry
	for _, item := range items {
		name, value, ok := strings.Cut(item.Value, "=")
		if !ok {
			return nil, p.errorAt(item.Line, fmt.Sprintf("write it like %s: {NAME: VALUE}", e.name), "%s takes a name with each value", e.name)
		}
		entries = append(entries, entry{strings.TrimSpace(name), item.Line, textNode(value, item.Line)})
	}
	return entries, err
}
