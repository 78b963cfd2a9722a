package pkgdb

import (
	"bytes"
	"encoding/base64"
	"path"
	"strings"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// apk is the "installed" file. In it, P: starts a package, F: a directory of that package and R: a
// file of that directory, whose checksum follows as Z:.
type apk []byte

func readApk(t *rootfs.Tree) apk {
	for _, name := range []string{"/lib/apk/db/installed", "/usr/lib/apk/db/installed"} {
		if content, err := t.ReadFile(name); err == nil {
			return content
		}
	}
	return nil
}

func (a apk) records(names []string) (found []record) {
	for _, name := range names {
		entry := "R:" + path.Base(name)
		for start, line := range linesWith(a, entry) {
			if line == entry && path.Join("/", lastField(a[:start], "F:"), path.Base(name)) == name {
				found = append(found, record{lastField(a[:start], "P:"), firstChecksum(a[start+len(line):])})
			}
		}
	}
	return found
}

// firstChecksum returns the checksum in the fields that follow a file's name.
func firstChecksum(fields []byte) []byte {
	for line := range bytes.Lines(bytes.TrimPrefix(fields, []byte("\n"))) {
		switch text := strings.TrimSuffix(string(line), "\n"); {
		case strings.HasPrefix(text, "Z:Q1"), strings.HasPrefix(text, "Z:Q2"):
			sum, _ := base64.StdEncoding.DecodeString(text[len("Z:Q1"):])
			return sum
		case !strings.HasPrefix(text, "a:"):
			return nil
		}
	}
	return nil
}

func (a apk) paths(sums layer.Sums) (found []string) {
	for _, sum := range apkSums(sums) {
		for start := range linesWith(a, base64.StdEncoding.EncodeToString(sum)) {
			found = append(found, path.Join("/", lastField(a[:start], "F:"), lastField(a[:start], "R:")))
		}
	}
	return found
}

// apkSums includes SHA-256 cut to the length of SHA-1, which apk-tools 3 writes.
func apkSums(sums layer.Sums) [][]byte {
	return [][]byte{sums.SHA1[:], sums.SHA256[:], sums.SHA256[:len(sums.SHA1)]}
}
