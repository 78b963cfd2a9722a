package pkgdb

import (
	"regexp"
	"slices"
)

// rpmPaths matches where RPM distributions put programs, libraries and their tests, and where
// users seldom put anything.
var rpmPaths = regexp.MustCompile(`^/usr/(s?bin/[^/]+|libexec/.+|lib(64)?/(polkit-1/[^/]+|[^/]+\.so[.\d]*|python3\.\d+/test/.+)|share/doc/.+)$`)

func (db *Database) shippedByRPM(path string) bool {
	// A Debian or Alpine image may have rpm installed as a tool.
	if len(db.dpkg().lists) > 0 || len(db.apk()) > 0 || !rpmPaths.MatchString(path) {
		return false
	}
	return slices.ContainsFunc([]string{"/var/lib/rpm", "/usr/lib/sysimage/rpm", "/var/lib/rpmmanifest"}, func(dir string) bool {
		return len(db.tree.ReadDir(dir)) > 0
	})
}
