package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// A Diff is the unified diff of a file.
type Diff struct {
	Text string
	// Bare says that a change lacks the lines around it, so that git apply needs --unidiff-zero.
	Bare bool
	// Masked says that values are hidden in a changed line, so that it cannot be applied.
	Masked bool
}

// A hunk replaces some lines of a file.
type hunk struct {
	// start and end count the old lines from 0.
	start, end int
	added      []string
}

// maxContext is the usual number of lines around a change.
const maxContext = 3

// DiffOf returns a diff that shows no value which the change does not need. A password has no shape to know it
// by, so a line around a change is only shown if it has no room for one.
func DiffOf(name string, before, after []byte) (d Diff) {
	old := newShownFile(string(before))
	hunks := hunksOf(string(before), string(after))
	var text, body strings.Builder
	fmt.Fprintf(&text, "--- %s\n+++ %s\n", diffName("a/", name), diffName("b/", name))
	write := func(sign string, lines []string) {
		for _, line := range lines {
			body.WriteString(sign + line)
			if !strings.HasSuffix(line, "\n") {
				body.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	// The hunk that is being put together starts at first, the lines up to done are written, and the
	// changes so far add shift lines, of which earlier ones stand in hunks before it.
	var first, done, shift, earlier int
	for i, h := range hunks {
		if body.Len() == 0 {
			first = h.start
			for first > max(done, h.start-maxContext) && old.isPlain(first-1) {
				first--
			}
			write(" ", old.lines[first:h.start])
		}
		removed, added, masked := old.change(h)
		d.Masked = d.Masked || masked
		write("-", removed)
		write("+", added)
		shift += len(added) - len(removed)

		next := len(old.lines)
		reach := maxContext
		if i+1 < len(hunks) {
			next = hunks[i+1].start
		}
		if i+1 < len(hunks) && next-h.end <= 2*maxContext {
			reach = next - h.end
		}
		for done = h.end; done < min(next, h.end+reach) && old.isPlain(done); {
			done++
		}
		write(" ", old.lines[h.end:done])
		if done == next && i+1 < len(hunks) {
			continue
		}
		// Git takes a hunk with no line after it for the end of the file, and one at line 1 for its start.
		d.Bare = d.Bare || done == h.end && done < len(old.lines) || first == 1 && done == 1
		fmt.Fprintf(&text, "@@ -%s +%s @@\n%s", lineRange(first, done), lineRange(first+earlier, done+shift), body.String())
		body.Reset()
		earlier = shift
	}
	d.Text = text.String()
	return d
}

// lineRange spells the lines [start, end), which count from 0. An empty range names the line before it.
func lineRange(start, end int) string {
	if start == end {
		return fmt.Sprintf("%d,0", start)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

func hunksOf(before, after string) (hunks []hunk) {
	offsets := []int{0}
	for line := range strings.Lines(before) {
		offsets = append(offsets, offsets[len(offsets)-1]+len(line))
	}
	for _, e := range udiff.Lines(before, after) {
		start, _ := slices.BinarySearch(offsets, e.Start)
		end, _ := slices.BinarySearch(offsets, e.End)
		added := slices.Collect(strings.Lines(e.New))
		if last := len(hunks) - 1; last >= 0 && hunks[last].end == start {
			hunks[last].end = end
			hunks[last].added = append(hunks[last].added, added...)
			continue
		}
		hunks = append(hunks, hunk{start, end, added})
	}
	return hunks
}

// diffName quotes as git does. A tab ends a name with a space in it.
func diffName(prefix, name string) string {
	name = prefix + name
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == 0x7f }) {
		var quoted strings.Builder
		for _, b := range []byte(name) {
			quoted.Write([]byte{'\\', '0' + b>>6, '0' + b>>3&7, '0' + b&7})
		}
		return `"` + quoted.String() + `"`
	}
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}
