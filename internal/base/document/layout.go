package document

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

var (
	// plainText is what no YAML parser takes for anything but a string, unless it is a keyword.
	plainText = regexp.MustCompile(`^([A-Za-z/]|\.\.?/)[\w./=-]*(:[\w./=-]+)*$`)
	keyword   = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
	nextComma = regexp.MustCompile(`^(\s|(//|#).*\n|/\*([^*]|\*+[^*/])*\*+/)*,`)
)

// Quote returns the literal of a string that is to stand in or in place of the node, in the
// node's own quotes where they can hold it.
func (n *Node) Quote(text string) string {
	written := n.doc.text[n.value.Start:n.value.End]
	if n.doc.syntax.yaml && !bytes.HasPrefix(written, []byte(`"`)) && plainText.MatchString(text) {
		if bytes.HasPrefix(written, []byte("'")) {
			return "'" + text + "'"
		}
		if !keyword.MatchString(text) {
			return text
		}
	}
	var literal strings.Builder
	encoder := json.NewEncoder(&literal)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(literal.String(), "\n")
}

func (d *Document) replace(n *Node, literal string) edit.Splice {
	switch {
	case n.value.Start == n.value.End && n.value.End == n.key.End: // as in {a}
		literal = ": " + literal
	case n.value.Start == n.value.End:
		literal = " " + literal
	case n.block && n.Parent.Is(Object) && len(d.margin(n.value.Start)) <= len(d.margin(n.entryStart)):
		literal = "  " + literal // Only a dash may stand right below its key.
	}
	return d.splice(n.value.Start, n.value.End, literal)
}

// rearrange removes and adds the entries of n and of all below it. It deletes from added what it has done.
func (d *Document) rearrange(n *Node, removed map[*Node]bool, added map[*Node][]string) (splices []edit.Splice) {
	if n.alias || !n.Is(List, Object) {
		return nil
	}
	var last *Node
	for _, child := range n.children {
		if !removed[child] {
			last = child
			splices = append(splices, d.rearrange(child, removed, added)...)
		}
	}
	entries := added[n]
	delete(added, n)
	if n.block && last == nil { // Without brackets it would turn into null.
		return []edit.Splice{d.replace(n, n.Kind.bracketed(strings.Join(entries, ", ")))}
	}
	for _, cut := range d.widened(n, n.cuts(removed, len(entries) > 0)) {
		splices = append(splices, d.splice(cut.Start, cut.End, ""))
	}
	if len(entries) == 0 {
		return splices
	}
	return append(splices, d.extend(n, last, entries)...)
}

func (k Kind) bracketed(entries string) string {
	if k == List {
		return "[" + entries + "]"
	}
	return "{" + entries + "}"
}

// Cuts returns the least that takes the removed entries out of a JSON list or object: their own
// bytes and commas. It serves a caller that must overwrite them, and not shift what follows.
func (n *Node) Cuts(removed map[*Node]bool) []Span {
	cuts := n.cuts(removed, false)
	for i, cut := range cuts {
		cuts[i] = n.doc.inFile(cut)
	}
	return cuts
}

// cuts leaves the comma of the last entry that stays only if more are to follow it.
func (n *Node) cuts(removed map[*Node]bool, moreFollow bool) (cuts []Span) {
	last := -1
	for i, child := range n.children {
		if removed[child] {
			cuts = append(cuts, Span{child.entryStart, child.afterComma()})
		} else {
			last = i
		}
	}
	if last >= 0 && last < len(n.children)-1 && !n.block && !moreFollow {
		end := n.children[last].afterComma()
		cuts = append(cuts, Span{end - 1, end})
	}
	return cuts
}

// afterComma returns the end of the comma after an entry, or of the entry if it has none.
func (n *Node) afterComma() int { return n.value.End + len(nextComma.Find(n.doc.text[n.value.End:])) }

// widened joins the cuts that only blanks divide, and adds the blanks that they would leave behind.
func (d *Document) widened(container *Node, cuts []Span) (wide []Span) {
	slices.SortFunc(cuts, func(a, b Span) int { return a.Start - b.Start })
	for _, cut := range cuts {
		last := len(wide) - 1
		if last >= 0 && isBlank(d.text[wide[last].End:cut.Start]) {
			wide[last].End = cut.End
		} else {
			wide = append(wide, cut)
		}
	}
	for i, cut := range wide {
		margin := d.margin(cut.Start)
		lineEnd := d.lineEnd(cut.End)
		next := len(d.text) - len(bytes.TrimLeft(d.text[cut.End:], " \t\r\n"))
		switch {
		case isBlank(margin) && next >= lineEnd:
			wide[i] = Span{cut.Start - len(margin), min(lineEnd+1, len(d.text))}
		case container.block, next < lineEnd && (isBlank(margin) || d.text[cut.Start] != ',' && d.text[cut.End-1] == ','):
			wide[i].End = next
		}
	}
	return wide
}

func isBlank(text []byte) bool { return len(bytes.TrimLeft(text, " \t\r\n")) == 0 }

// extend adds entries to a list or object, laid out like the last one that stays.
func (d *Document) extend(container, last *Node, entries []string) []edit.Splice {
	insert := func(offset int, text string) []edit.Splice { return []edit.Splice{d.splice(offset, offset, text)} }
	if last == nil {
		return insert(container.value.Start+1, strings.Join(entries, ", "))
	}
	margin := string(d.margin(last.entryStart))
	hasComma := last.afterComma() > last.value.End
	switch {
	case container.block:
		lead := strings.Repeat(" ", len(margin))
		if container.Kind == List {
			lead += "- "
		}
		return d.insertLines(min(d.lineEnd(last.value.End)+1, len(d.text)), lead+strings.Join(entries, "\n"+lead)+"\n")
	case !isBlank([]byte(margin)) && hasComma:
		return insert(last.afterComma(), " "+strings.Join(entries, ", "))
	case !isBlank([]byte(margin)):
		return insert(last.value.End, ", "+strings.Join(entries, ", "))
	}
	// A comment after the last entry stays beside it.
	end := len(bytes.TrimRight(d.text[:container.value.End-1], " \t\r\n"))
	lines := "\n" + margin + strings.Join(entries, ",\n"+margin)
	if hasComma {
		return insert(last.afterComma(), lines)
	}
	return append(insert(last.value.End, ","), insert(end, lines)...)
}
