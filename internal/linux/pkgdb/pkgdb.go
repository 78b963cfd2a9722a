// Package pkgdb tells whether a file is as its distribution package shipped it, and which version of a package is installed.
//
// A check asks about a handful of files, and a database lists a hundred thousand. So each question
// searches the database's bytes, and no record is parsed before it is asked for.
package pkgdb

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// A Database is what dpkg, apk, RPM and pacman have recorded in one image.
type Database struct {
	tree     *rootfs.Tree
	managers func() []manager
}

// A manager is the database of one package manager.
type manager interface {
	// records returns what is known of the files with these names.
	records(names []string) []record
	// paths returns the names of the files with this content.
	paths(layer.Sums) []string
}

// Holds reports whether a path lies in the database of a package manager.
func Holds(path string) bool {
	dirs := append([]string{"/var/lib/dpkg", "/lib/apk/db", "/usr/lib/apk/db", pacmanDir}, rpmDirs...)
	return slices.ContainsFunc(dirs, func(dir string) bool { return rootfs.Within(path, dir) })
}

// A record says that a package shipped a file.
type record struct {
	pkg string
	// sum is an MD5, SHA-1 or SHA-256 checksum.
	sum []byte
}

func (r record) matches(sums layer.Sums) bool {
	known := append(apkSums(sums), sums.MD5[:])
	return slices.ContainsFunc(known, func(sum []byte) bool { return bytes.Equal(sum, r.sum) })
}

// Load returns the database of a tree. It reads nothing until it is asked.
// A part that cannot be read vouches for no file.
func Load(t *rootfs.Tree) *Database {
	return &Database{t, sync.OnceValue(func() []manager {
		return []manager{readDpkg(t), readApk(t), readRPM(t), readPacman(t)}
	})}
}

// Shipped reports whether a package lists path with the checksums that sums returns. It calls sums
// only for a path that is listed, since that may cost a second read of a layer.
func (db *Database) Shipped(path string, sums func() (layer.Sums, error)) (pkg string, ok bool) {
	var records []record
	for _, m := range db.managers() {
		records = append(records, m.records(db.spellings(path))...)
	}
	if len(records) == 0 {
		return "", false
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

// Unchanged reports whether the file that name leads to is as a package shipped it.
func (db *Database) Unchanged(name string) bool {
	_, ok := db.Shipped(db.tree.Resolve(name), func() (layer.Sums, error) { return db.tree.Sums(name) })
	return ok
}

// Originals returns the paths at which packages ship the content of the file that name leads to.
// If the file's own path is one of them, it comes first.
func (db *Database) Originals(name string) (paths []string) {
	sums, err := db.tree.Sums(name)
	if err != nil {
		return nil
	}
	own := db.tree.Resolve(name)
	for _, m := range db.managers() {
		paths = append(paths, m.paths(sums)...)
	}
	if i := slices.IndexFunc(paths, func(path string) bool { return slices.Contains(db.spellings(own), path) }); i > 0 {
		paths[0], paths[i] = paths[i], paths[0]
	}
	return paths
}

// spellings returns the names under which a package may list the file at a real path. Packages
// from before the usr-merge say /bin/su, and Arch, Wolfi and Fedora also merge sbin into bin.
func (db *Database) spellings(path string) []string {
	names := []string{path}
	for alias := range strings.FieldsSeq("/bin /sbin /lib /lib32 /lib64 /libx32 /usr/sbin /usr/lib64") {
		target := db.tree.Resolve(alias)
		if rest, ok := strings.CutPrefix(path, target+"/"); ok && target != alias {
			names = append(names, alias+"/"+rest)
		}
	}
	return names
}
