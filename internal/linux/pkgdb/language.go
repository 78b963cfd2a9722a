package pkgdb

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// maxRecords bounds the bytes of the lists that are read for one file. A large conda environment has far more.
const maxRecords = 16 << 20

// A fileList is the record of files, with their SHA-256, that pip or conda keeps for one package.
type fileList struct {
	name string
	file *rootfs.File
	// encode writes a checksum as the list does.
	encode func(sum []byte) string
}

var compiled = regexp.MustCompile(`/__pycache__/([^/.]+)\.[^/]+\.pyc$`)

// ShippedByLanguage returns the pip or conda package that shipped a file unchanged. A package
// that was built or installed from a path does not count, since that is the user's own code.
func ShippedByLanguage(t *rootfs.Tree, name string, sums func() (layer.Sums, error)) (pkg string, ok bool) {
	// The installer makes the byte code, and records no checksum for it.
	if source := compiled.ReplaceAllString(name, "/$1.py"); source != name {
		name = source
		sums = func() (layer.Sums, error) { return t.Sums(source) }
	}
	records := recordsAbove(t, name)
	if len(records) == 0 {
		return "", false
	}
	sum, sumErr := sums()
	room := int64(maxRecords)
	for _, r := range records {
		room -= r.file.Size
		if room < 0 {
			break
		}
		content, err := t.ReadFile(r.file.Path()) // what is pending is all read in one batch
		if err == nil && sumErr == nil && bytes.Contains(content, []byte(r.encode(sum.SHA256[:]))) {
			return r.name, !localChannel.Match(content)
		}
	}
	return "", false
}

var (
	localChannel = regexp.MustCompile(`"url": *"file:`)
	// version starts where the name of a package's record or directory goes on with a digit.
	version = regexp.MustCompile(`-\d.*`)
)

// recordsAbove returns the records that could list a file, those of the packages that its path names first.
func recordsAbove(t *rootfs.Tree, name string) (records []fileList) {
	add := func(pkg, list string, encode func([]byte) string) {
		if f := t.Stat(list); f != nil {
			records = append(records, fileList{version.ReplaceAllString(pkg, ""), f, encode})
		}
	}
	for dir := path.Dir(name); dir != "/" && dir != "."; dir = path.Dir(dir) {
		if base := path.Base(dir); base == "site-packages" || base == "dist-packages" {
			for _, f := range t.ReadDir(dir) {
				if path.Ext(f.Name) == ".dist-info" && t.Stat(f.Path()+"/direct_url.json") == nil {
					add(f.Name, f.Path()+"/RECORD", pipChecksum)
				}
			}
		}
		if path.Base(path.Dir(dir)) == "pkgs" {
			add(path.Base(dir), dir+"/info/paths.json", hex.EncodeToString)
		}
		for _, f := range t.ReadDir(dir + "/conda-meta") {
			if path.Ext(f.Name) == ".json" {
				add(f.Name, f.Path(), hex.EncodeToString)
			}
		}
	}
	unrelated := func(r fileList) int {
		if strings.Contains(strings.ToLower(name), "/"+strings.ToLower(r.name)) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(records, func(a, b fileList) int { return cmp.Compare(unrelated(a), unrelated(b)) })
	return records
}

func pipChecksum(sum []byte) string { return ",sha256=" + base64.RawURLEncoding.EncodeToString(sum) }
