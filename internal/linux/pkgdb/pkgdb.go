// Package pkgdb tells whether a file is as its distribution package shipped it.
//
// A check asks about a handful of files, and a database lists a hundred thousand. So each question
// searches the database's bytes, and nothing is indexed.
package pkgdb

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// A Database is what dpkg, apk and RPM have recorded in one image.
type Database struct {
	tree *rootfs.Tree
	dpkg func() dpkg
	apk  func() apk
}

// A record says that a package shipped a file.
type record struct {
	pkg string
	// sum is an MD5, SHA-1 or SHA-256 checksum.
	sum []byte
}

func (r record) matches(sums layer.Sums) bool {
	return slices.ContainsFunc(append(apkSums(sums), sums.MD5[:]), func(sum []byte) bool { return bytes.Equal(sum, r.sum) })
}

// Load returns the database of a tree. It reads nothing until it is asked.
// A part that cannot be read vouches for no file.
func Load(t *rootfs.Tree) *Database {
	return &Database{
		tree: t,
		dpkg: sync.OnceValue(func() dpkg { return readDpkg(t) }),
		apk:  sync.OnceValue(func() apk { return readApk(t) }),
	}
}

// Shipped reports whether a package lists path with the checksums that sums returns. It calls sums
// only for a path that is listed, since that may cost a second read of a layer.
//
// RPM's database is not read. On an RPM image the path alone decides, and pkg is empty.
func (db *Database) Shipped(path string, sums func() (layer.Sums, error)) (pkg string, ok bool) {
	names := db.spellings(path)
	records := append(db.dpkg().records(names), db.apk().records(names)...)
	if len(records) == 0 {
		return "", db.shippedByRPM(path)
	}
	actual, err := sums()
	if err != nil {
		return "", false
	}
	for _, r := range records {
		if r.matches(actual) {
			return r.pkg, true
		}
	}
	return "", false
}

// Originals returns the paths at which packages ship content with these checksums.
func (db *Database) Originals(sums layer.Sums) []string {
	return append(db.dpkg().paths(sums), db.apk().paths(sums)...)
}

// Lists reports whether a package has a file at path, whatever is there now.
func (db *Database) Lists(path string) bool {
	names := db.spellings(path)
	return len(db.dpkg().records(names))+len(db.apk().records(names)) > 0 || db.shippedByRPM(path)
}

// spellings returns the names under which a package may list the file at a real path. Packages
// from before the usr-merge say /bin/su, and Wolfi and Fedora also merge sbin into bin.
func (db *Database) spellings(path string) []string {
	names := []string{path}
	for _, alias := range []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/usr/sbin", "/usr/lib64"} {
		target := db.tree.Resolve(alias)
		if rest, ok := strings.CutPrefix(path, target+"/"); ok && target != alias {
			names = append(names, alias+"/"+rest)
		}
	}
	return names
}
