package report

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/fatih/color"
	"golang.org/x/term"
)

// A style is how a span looks in colour. Nothing is told by its style alone.
type style []color.Attribute

var (
	plain  style
	strong = style{color.Bold}
	faint  = style{color.Faint}
	bad    = style{color.Bold, color.FgRed}
	poor   = style{color.FgRed}
	unsure = style{color.FgYellow}
	good   = style{color.FgGreen}
	best   = style{color.Bold, color.FgGreen}
	quoted = style{color.FgCyan}
)

// A span is text of one style. It is made safe when it is written.
type span struct {
	text  string
	style style
	// whole keeps the span on one line, as a command must be to be copied.
	whole bool
}

func (s style) of(text string) span      { return span{text: text, style: s} }
func (s style) wholeOf(text string) span { return span{text, s, true} }

// A page lays out text for a terminal.
type page struct {
	out *bytes.Buffer
	// width is 0 where lines are not wrapped, so that a pipe gets one fact per line.
	width  int
	colour bool
	column int
	// spaces are written once text follows them, so that no line ends in any.
	spaces int
}

// Prose is hard to read in lines longer than maxWidth, and cannot be laid out in less than minWidth.
const minWidth, maxWidth = 60, 120

func widthOf(w io.Writer) int {
	if file, ok := w.(interface{ Fd() uintptr }); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width >= minWidth {
			return min(width, maxWidth)
		}
	}
	return 0
}

// row writes a label, and from the column indent on a body that wraps to that column.
func (p *page) row(label span, indent int, body ...span) {
	p.put(label)
	if p.column > 0 {
		p.spaces = max(indent-p.column, 2)
	} else {
		p.spaces = indent
	}
	p.flow(indent, body...)
	p.endLine()
}

// line writes a body that wraps to the column in which it starts.
func (p *page) line(indent int, body ...span) { p.row(span{}, indent, body...) }

// gap leaves one empty line, except at the top.
func (p *page) gap() {
	if p.out.Len() > 0 && !bytes.HasSuffix(p.out.Bytes(), []byte("\n\n")) {
		p.endLine()
	}
}

func (p *page) flow(indent int, body ...span) {
	for _, s := range body {
		words := strings.SplitAfter(s.text, " ")
		if s.whole || p.width == 0 {
			words = []string{s.text}
		}
		for _, word := range words {
			needs := length(safeInline(strings.TrimRight(word, " ")))
			if p.width > 0 && p.column > indent && p.spaces > 0 && needs > 0 && p.column+p.spaces+needs > p.width {
				p.endLine()
				p.spaces = indent
			}
			p.put(s.style.of(word))
		}
	}
}

func (p *page) put(s span) {
	text := strings.TrimRight(s.text, " ")
	trailing := len(s.text) - len(text)
	escape := safeInline
	if p.column == 0 {
		escape = Safe
	}
	text = escape(text)
	if text != "" {
		p.column += p.spaces + length(text)
		if p.colour && s.style != nil {
			paint := color.New(s.style...)
			paint.EnableColor()
			text = paint.Sprint(text)
		}
		p.out.WriteString(strings.Repeat(" ", p.spaces) + text)
		p.spaces = 0
	}
	p.spaces += trailing
}

func (p *page) endLine() {
	p.out.WriteByte('\n')
	p.column = 0
	p.spaces = 0
}

func length(text string) int { return utf8.RuneCountInString(text) }
