package repair

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/linux/sed"
)

// maxLineEdits is the number past which the whole of a short file is easier to read.
const maxLineEdits = 20

// lineEdits returns the sed scripts, and then the text to append, that turn one content into another.
// It reports false unless they are seen to do so.
func lineEdits(name, before, after string) (scripts []string, added string, ok bool) {
	switch {
	case layer.IsAccountFile(name):
		scripts = rowEdits(name, linesOf(before), linesOf(after))
	case path.Ext(name) == ".json", path.Ext(name) == ".toml": // their lines mean nothing alone
		return nil, "", false
	case strings.HasPrefix(before, "#!") && strings.Count(before, "\n") == strings.Count(after, "\n"):
		scripts = editsInPlace(linesOf(before), linesOf(after))
	default:
		scripts = textEdits(linesOf(before), linesOf(after))
		if len(scripts) > maxLineEdits {
			return nil, "", false
		}
	}
	for _, script := range scripts {
		var err error
		before, err = sed.Apply(script, true, before)
		if err != nil {
			return nil, "", false
		}
	}
	added, ok = strings.CutPrefix(after, before)
	return scripts, added, ok
}

func linesOf(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}

// rowEdits finds a row by its name, and sets the fields that differ.
func rowEdits(name string, before, after []string) (scripts []string) {
	wanted := map[string][]string{}
	for _, line := range slices.Backward(after) {
		fields := strings.Split(line, ":")
		wanted[fields[0]] = fields
	}
	for _, line := range before {
		old := strings.Split(line, ":")
		fields, stays := wanted[old[0]]
		if !stays {
			scripts = append(scripts, "/^"+sed.Quote(old[0])+":/d")
		}
		for i := 1; i < min(len(old), len(fields)); i++ {
			if left, ok := membersWhoLeft(old[i], fields[i]); ok && i > 2 && name != "/etc/passwd" && name != "/etc/shadow" {
				scripts = append(scripts, withoutMembers(old[0], left)...)
			} else if old[i] != fields[i] {
				leading := sed.Quote(old[0]) + ":" + strings.Repeat("[^:]*:", i-1)
				scripts = append(scripts, fmt.Sprintf(`s/^(%s)[^:]*/\1%s/`, leading, sed.QuoteReplacement(fields[i])))
			}
		}
	}
	return scripts
}

// membersWhoLeft reports false if anybody joined.
func membersWhoLeft(before, after string) (left []string, ok bool) {
	stay := strings.Split(after, ",")
	var rest []string
	for member := range strings.SplitSeq(before, ",") {
		if slices.Contains(stay, member) {
			rest = append(rest, member)
		} else {
			left = append(left, member)
		}
	}
	return left, strings.Join(rest, ",") == after
}

// withoutMembers names those who leave, since the real group may have members that a sketch lacks.
func withoutMembers(group string, left []string) (scripts []string) {
	for _, member := range left {
		scripts = append(scripts, fmt.Sprintf(`/^%s:/s/([:,])%s(,|$)/\1/; /^%[1]s:/s/,$//`, sed.Quote(group), sed.Quote(member)))
	}
	return scripts
}

// editsInPlace covers a script whose lines stay where they are. However many change, the rest still
// comes from the user's own file. A line's number is named only if its text would not single it out.
func editsInPlace(before, after []string) (scripts []string) {
	becomes := map[string]string{}
	ambiguous := map[string]bool{}
	for i, line := range before {
		if other, seen := becomes[line]; seen && other != after[i] {
			ambiguous[line] = true
		}
		becomes[line] = after[i]
	}
	for i, line := range before {
		script := "s/^" + sed.Quote(line) + "$/" + sed.QuoteReplacement(after[i]) + "/"
		if ambiguous[line] {
			script = strconv.Itoa(i+1) + script
		}
		if line != after[i] && !slices.Contains(scripts, script) {
			scripts = append(scripts, script)
		}
	}
	return scripts
}

// textEdits finds a line by its text. A line that is gone gives way to the new lines in its place.
func textEdits(before, after []string) (scripts []string) {
	was := map[string]bool{}
	stays := map[string]bool{}
	for _, line := range before {
		was[line] = true
	}
	for _, line := range after {
		stays[line] = true
	}
	for _, line := range before {
		if stays[line] {
			after = after[min(1, len(after)):]
			continue
		}
		script := "/^" + sed.Quote(line) + "$/d"
		if len(after) > 0 && !was[after[0]] {
			script = "s/^" + sed.Quote(line) + "$/" + sed.QuoteReplacement(after[0]) + "/"
			after = after[1:]
		}
		if !slices.Contains(scripts, script) && len(scripts) <= maxLineEdits {
			scripts = append(scripts, script)
		}
	}
	return scripts
}
