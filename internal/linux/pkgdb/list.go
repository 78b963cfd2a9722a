package pkgdb

import (
	"bytes"
	"encoding/hex"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/imgharden/imgharden/internal/image/layer"
)

// A checksumList holds one package's files, in lines of the form "SUM  usr/bin/su". That is how dpkg
// keeps them, and the databases of RPM and pacman are converted to it.
type checksumList struct {
	pkg     string
	content []byte
	// starts has the start of each line. Every setuid program is looked up in every list, and these
	// rule a list out much faster than a search of its bytes.
	starts func() []lineStart
}

type lineStart [8]byte

func newChecksumList(pkg string, content []byte) checksumList {
	return checksumList{pkg, content, sync.OnceValue(func() (starts []lineStart) {
		for line := range bytes.Lines(content) {
			if len(line) >= len(lineStart{}) {
				starts = append(starts, lineStart(line))
			}
		}
		return starts
	})}
}

type checksumLists []checksumList

func (lists checksumLists) records(names []string) (found []record) {
	for _, name := range names {
		name = strings.TrimPrefix(name, "/")
		for _, list := range lists {
			for _, line := range linesWith(list.content, name) {
				if sum, listed := splitChecksumLine(line); listed == name {
					found = append(found, record{list.pkg, sum})
				}
			}
		}
	}
	return found
}

func (lists checksumLists) paths(sums layer.Sums) (found []string) {
	byLength := map[int]string{}
	for _, sum := range [][]byte{sums.MD5[:], sums.SHA1[:], sums.SHA256[:]} {
		byLength[hex.EncodedLen(len(sum))] = hex.EncodeToString(sum)
	}
	for _, list := range lists {
		// One package uses one algorithm, so its first line shows which.
		first, _, _ := bytes.Cut(list.content, []byte(" "))
		digits, ok := byLength[len(first)]
		if !ok || !slices.Contains(list.starts(), lineStart([]byte(digits))) {
			continue
		}
		for _, line := range linesWith(list.content, digits) {
			if sum, name := splitChecksumLine(line); hex.EncodeToString(sum) == digits {
				found = append(found, "/"+name)
			}
		}
	}
	return found
}

func splitChecksumLine(line string) (sum []byte, name string) {
	digits, name, _ := strings.Cut(line, "  ")
	sum, _ = hex.DecodeString(digits)
	return sum, strings.TrimPrefix(name, "./")
}

// appendChecksumLine passes over a file with no checksum, and one whose name would start another line.
func appendChecksumLine(list []byte, digits, name string) []byte {
	line := digits + "  " + strings.TrimPrefix(name, "/")
	if digits == "" || strings.ContainsAny(line, "\n\x00") {
		return list
	}
	return append(append(list, line...), '\n')
}

// linesWith yields each line that holds text, and its offset.
func linesWith(content []byte, text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for from := 0; from < len(content); {
			i := bytes.Index(content[from:], []byte(text))
			if i < 0 {
				return
			}
			start := from + bytes.LastIndexByte(content[from:from+i], '\n') + 1
			line, _, _ := bytes.Cut(content[start:], []byte("\n"))
			if !yield(start, string(line)) {
				return
			}
			from = start + len(line) + 1
		}
	}
}
