package pkgdb

import (
	"bytes"
	"cmp"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// pacmanDir has a directory NAME-VERSION-RELEASE for each package.
const pacmanDir = "/var/lib/pacman/local"

var pacmanVersion = regexp.MustCompile(`-[^-]+-[^-]+$`)

func readPacman(t *rootfs.Tree) (lists checksumLists) {
	convert := func(packed []byte) []byte { return convertMtree(packed, t.Limits.Of(limit.FileSize)) }
	for _, dir := range t.ReadDir(pacmanDir) {
		if content, err := t.Condense(dir.Path()+"/mtree", "mtree checksums 1", convert); err == nil {
			lists = append(lists, newChecksumList(pacmanVersion.ReplaceAllString(dir.Name, ""), content))
		}
	}
	return lists
}

// convertMtree reads a gzipped mtree(5), with lines such as "./usr/bin/su mode=4755 sha256digest=SUM".
func convertMtree(packed []byte, maxSize int64) (list []byte) {
	inflated, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(inflated, maxSize))
	if err != nil {
		return nil
	}
	for line := range strings.Lines(string(text)) {
		escaped, keywords, _ := strings.Cut(line, " ")
		// Names that start with "./." describe the package, and are not installed.
		if !strings.HasPrefix(escaped, "./") || strings.HasPrefix(escaped, "./.") {
			continue
		}
		// Blanks and bytes outside ASCII are written in octal, as in a Go string.
		name, err := strconv.Unquote(`"` + strings.ReplaceAll(escaped[1:], `"`, `\"`) + `"`)
		if err == nil {
			sum := cmp.Or(keyword(keywords, "sha256digest"), keyword(keywords, "md5digest"))
			list = appendChecksumLine(list, sum, name)
		}
	}
	return list
}

func keyword(keywords, name string) string {
	for word := range strings.FieldsSeq(keywords) {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			return value
		}
	}
	return ""
}
