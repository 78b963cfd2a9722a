package pkgdb

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

const dpkgStatus = "/var/lib/dpkg/status"

type dpkg struct {
	lists checksumLists
	// divertedFrom maps the place that a diversion moved a file to, to the name in its package.
	divertedFrom map[string]string
	// status holds the checksums of configuration files, which the lists leave out.
	status func() []byte
}

func readDpkg(t *rootfs.Tree) dpkg {
	d := dpkg{divertedFrom: map[string]string{}}
	for _, dir := range []string{"/var/lib/dpkg/info", "/var/lib/dpkg/status.d"} { // the second is distroless's
		for _, f := range t.ReadDir(dir) {
			name, isList := strings.CutSuffix(f.Name, ".md5sums")
			if !isList {
				continue
			}
			if content, err := t.ReadFile(dir + "/" + f.Name); err == nil {
				pkg, _, _ := strings.Cut(name, ":") // the architecture may follow
				d.lists = append(d.lists, newChecksumList(pkg, content))
			}
		}
	}
	diversions, _ := t.ReadFile("/var/lib/dpkg/diversions")
	for entry := range slices.Chunk(strings.Split(string(diversions), "\n"), 3) {
		if len(entry) == 3 {
			d.divertedFrom[entry[1]] = entry[0]
		}
	}
	d.status = sync.OnceValue(func() []byte {
		status, _ := t.Derive(dpkgStatus, "conffiles 1", onlyConffiles)
		return status
	})
	return d
}

func (d dpkg) records(names []string) (found []record) {
	for _, name := range names {
		if original, ok := d.divertedFrom[name]; ok {
			name = original
		}
		found = append(found, d.lists.records([]string{name})...)
		if strings.HasPrefix(name, "/etc/") {
			found = append(found, conffiles(d.status(), name)...)
		}
	}
	return found
}

func (d dpkg) paths(sums layer.Sums) []string { return d.lists.paths(sums) }

var conffileLine = regexp.MustCompile(`^ /etc/.* [[:xdigit:]]{32,}`)

// onlyConffiles keeps what [conffiles] reads, so that the rest of the status file need not be cached.
func onlyConffiles(status []byte) (kept []byte) {
	for line := range bytes.Lines(status) {
		if bytes.HasPrefix(line, []byte("Package: ")) || conffileLine.Match(line) {
			kept = append(kept, line...)
		}
	}
	return kept
}

// conffiles finds the lines " /etc/name SUM" of the status file.
func conffiles(status []byte, name string) (found []record) {
	for start, line := range linesWith(status, " "+name+" ") {
		rest, ok := strings.CutPrefix(line, " "+name+" ")
		digits, _, _ := strings.Cut(rest, " ") // "obsolete" may follow
		if sum, err := hex.DecodeString(digits); ok && err == nil {
			found = append(found, record{lastField(status[:start], "Package: "), sum})
		}
	}
	return found
}

// lastField returns the rest of the last line that starts with key.
func lastField(content []byte, key string) string {
	start := bytes.LastIndex(content, []byte("\n"+key)) + 1
	line, _, _ := bytes.Cut(content[start:], []byte("\n"))
	if value, ok := bytes.CutPrefix(line, []byte(key)); ok {
		return string(value)
	}
	return ""
}
