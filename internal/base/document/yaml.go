package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// maxExpansion bounds the values and bytes that aliases may add to a file.
const maxExpansion = 4 << 20

// maxDepth is far beyond any real file. The libraries that read a file after this one take minutes
// for a depth of thousands.
const maxDepth = 100

// ParseYAML reads the documents of a YAML file, whose size the caller bounds. An empty document
// is null. Aliases and merge keys are resolved, and refused if they never end. No error quotes the file.
func ParseYAML(content []byte) ([]*Document, *SyntaxError) {
	file, invalid := decode(content, Syntax{BOM: true, UTF16: true, UTF16BE: true, yaml: true})
	if invalid != nil {
		return nil, invalid
	}
	file.blockTexts = map[string]bool{}
	var documents []*Document
	r := yamlReader{anchors: map[*yaml.Node]anchor{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(file.text)); ; {
		var parsed yaml.Node
		err := decoder.Decode(&parsed)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, yamlError(err)
		}
		if deepest := tooDeep(&parsed, maxDepth); deepest != nil {
			return nil, &SyntaxError{deepest.Line, fmt.Sprintf("values are nested more than %d deep", maxDepth)}
		}
		r.Document = new(*file)
		r.take(prologue)
		r.Node = r.read(parsed.Content[0], false)
		if r.err != nil {
			return nil, r.err
		}
		r.Line = parsed.Line
		documents = append(documents, r.Document)
	}
}

// tooDeep returns a node that lies more than depth levels below y, or nil.
func tooDeep(y *yaml.Node, depth int) *yaml.Node {
	if depth < 0 {
		return y
	}
	for _, child := range y.Content {
		if deepest := tooDeep(child, depth-1); deepest != nil {
			return deepest
		}
	}
	return nil
}

var (
	yamlPosition = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	quotedAnchor = regexp.MustCompile(`(?s)anchor '.*'`)
)

// yamlError takes the line from the message, since the library has it nowhere else.
func yamlError(err error) *SyntaxError {
	match := yamlPosition.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1])
	return &SyntaxError{line, quotedAnchor.ReplaceAllString(match[2], "anchor")}
}

// A yamlReader walks the library's tree and the text side by side, since the library does not say
// where a value ends. The text is known to be valid.
type yamlReader struct {
	*Document
	// offset is the end of the last token.
	offset  int
	anchors map[*yaml.Node]anchor
	// size counts the values and bytes so far with aliases written out, and expansion the aliases' share.
	size, expansion int
	err             *SyntaxError
}

type anchor struct {
	node *Node
	size int
}

const (
	breaks = "\r\n\u0085\u2028\u2029"
	blanks = " \t" + breaks
	blank  = `(?:[` + blanks + `]|$)`
	gap    = `(?:[` + blanks + `]|#[^` + breaks + `]*(?:[` + breaks + `]|$))*`
)

// token matches a pattern at the start of a text.
func token(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)`) }

var (
	prologue     = token(`\x{feff}*(?:` + gap + `(?:%.*|\.\.\.` + blank + `))*(?:` + gap + `---` + blank + `)?`)
	anchorName   = token(`[&*][\w-]+`)
	tagName      = token(`![^` + blanks + `]*`)
	bareTag      = token(`![` + blanks + `]`)
	quotedScalar = token(`"(?s:[^"\\]|\\.)*"|'(?:[^']|'')*'`)
	blockHeader  = token(`[|>][-+\d]*`)
	bracket      = token(`[][{}]`)
)

// take moves past a token if it comes next, and returns its span.
func (r *yamlReader) take(pattern *regexp.Regexp) Span {
	start := r.next()
	match := pattern.FindIndex(r.text[start:])
	if match == nil {
		return Span{r.offset, r.offset}
	}
	r.offset = start + match[1]
	return Span{start, r.offset}
}

// next returns where the next token starts, after any blanks and comments. It runs several times for
// each value, so a regular expression here would take most of the time of a deeply indented file.
func (r *yamlReader) next() int {
	for at := r.offset; ; {
		at = len(r.text) - len(bytes.TrimLeft(r.text[at:], blanks))
		if at == len(r.text) || r.text[at] != '#' {
			return at
		}
		at = r.lineEnd(at)
	}
}

func (r *yamlReader) lineEnd(from int) int {
	if i := bytes.IndexAny(r.text[from:], breaks); i >= 0 {
		return from + i
	}
	return len(r.text)
}

// indicator moves past a sign such as "-" if it comes next. Outside brackets a blank must follow it.
func (r *yamlReader) indicator(sign byte, flow bool) {
	at := r.next()
	if at == len(r.text) || r.text[at] != sign {
		return
	}
	after, size := utf8.DecodeRune(r.text[at+1:])
	if flow || size == 0 || strings.ContainsRune(blanks, after) {
		r.offset = at + 1
	}
}

func (r *yamlReader) read(y *yaml.Node, flow bool) *Node {
	n := &Node{doc: r.Document}
	sizeBefore := r.size
	r.size += 1 + len(y.Value)
	r.properties(y)
	switch y.Kind {
	case yaml.AliasNode:
		r.resolve(n, y)
	case yaml.ScalarNode:
		n.Kind = yamlKind(y)
		n.Text = y.Value
		n.value = r.scalar(y)
	default:
		r.collection(n, y, flow)
	}
	n.Line = y.Line
	n.ValueLine = y.Line
	if y.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(y.Tag, "!!") {
		n.Tag = y.Tag
	}
	if y.Anchor != "" {
		r.anchors[y] = anchor{n, r.size - sizeBefore}
	}
	return n
}

// properties moves past the node's anchor and tag, which come in either order.
func (r *yamlReader) properties(y *yaml.Node) {
	tag := bareTag
	before := r.offset
	if y.Style&yaml.TaggedStyle != 0 {
		tag = tagName
	}
	r.take(tag)
	tagFirst := r.offset > before
	if y.Anchor != "" {
		r.take(anchorName)
	}
	if y.Anchor != "" && !tagFirst {
		r.take(tag)
	}
}

func (r *yamlReader) resolve(n *Node, y *yaml.Node) {
	target, complete := r.anchors[y.Alias]
	r.size += target.size
	r.expansion += target.size
	switch {
	case r.err != nil:
	case !complete:
		r.err = &SyntaxError{y.Line, "an anchor refers to itself"}
	case r.expansion > maxExpansion:
		r.err = &SyntaxError{y.Line, "its aliases expand without bound"}
	default:
		from := target.node
		from.aliased = true
		n.Kind = from.Kind
		n.Text = from.Text
		n.Tag = from.Tag
		n.children = from.children
		n.merged = from.merged
		n.byKey = from.byKey
	}
	n.alias = true
	n.value = r.take(anchorName)
}

func yamlKind(y *yaml.Node) Kind {
	switch y.ShortTag() {
	case "!!null":
		return Null
	case "!!bool":
		return Bool
	case "!!int", "!!float":
		return Number
	case "!!timestamp":
		return Other
	}
	return String
}

func (r *yamlReader) scalar(y *yaml.Node) Span {
	switch {
	case y.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		return r.take(quotedScalar)
	case y.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		r.blockTexts[y.Value] = true
		header := r.take(blockHeader)
		if strings.Trim(y.Value, blanks) == "" {
			return header
		}
		r.offset = r.lineEnd(r.offset)
		r.skipPlain(y.Value)
		r.offset = r.lineEnd(r.offset)
		return Span{header.Start, r.offset}
	case y.Value == "":
		return Span{r.offset, r.offset}
	}
	start := r.next()
	r.offset = start
	r.skipPlain(y.Value)
	return Span{start, r.offset}
}

// skipPlain moves past unquoted text, which differs from its value only in its blanks.
func (r *yamlReader) skipPlain(value string) {
	for _, c := range value {
		if !strings.ContainsRune(blanks, c) {
			rest := bytes.TrimLeft(r.text[r.offset:], blanks)
			r.offset = min(len(r.text)-len(rest)+utf8.RuneLen(c), len(r.text))
		}
	}
}

func (r *yamlReader) collection(n *Node, y *yaml.Node, flow bool) {
	n.Kind = List
	n.value.Start = r.next()
	if y.Kind == yaml.MappingNode {
		n.Kind = Object
	}
	// The pair in [a: b] is an object without braces.
	startsWithKey := len(y.Content) > 0 && y.Content[0].Line == y.Line && y.Content[0].Column == y.Column
	n.block = y.Style&yaml.FlowStyle == 0 || startsWithKey || bytes.HasPrefix(r.text[n.value.Start:], []byte("?"))
	if !n.block {
		flow = true
		r.take(bracket)
	}
	for i := 0; i < len(y.Content); i++ {
		start := r.next()
		if n.Kind == Object {
			r.member(n, y.Content[i], y.Content[i+1], flow).entryStart = start
			i++
		} else {
			if n.block {
				r.indicator('-', false)
			}
			n.add(r.read(y.Content[i], flow)).entryStart = start
		}
		if !n.block {
			r.indicator(',', true)
		}
	}
	if !n.block {
		r.take(bracket)
	}
	n.value.End = r.offset
	n.merge()
}

func (r *yamlReader) member(object *Node, key, value *yaml.Node, flow bool) *Node {
	r.indicator('?', flow)
	name := r.read(key, flow)
	r.indicator(':', flow)
	n := r.read(value, flow)
	n.Key = name.Text
	n.key = name.value
	n.Line = name.Line
	n.merges = key.Tag == "!!merge"
	return object.add(n)
}

// merge adds the members that "<<" names, unless an earlier one or the object itself has the key.
func (n *Node) merge() {
	for _, child := range n.children {
		if !child.merges || !child.Is(List, Object) {
			continue
		}
		delete(n.byKey, child.Key)
		sources := []*Node{child}
		if child.Kind == List {
			sources = child.children
		}
		for _, source := range sources {
			for _, member := range source.Children() {
				if source.Kind == Object && n.byKey[member.Key] == nil {
					n.byKey[member.Key] = member
					n.merged = append(n.merged, member)
				}
			}
		}
	}
}
