package pkgdb

import (
	"bytes"
	"regexp"
	"strings"
)

// Version returns the version of a package that dpkg or apk has installed, such as "1.9.13p3-1". It is
// empty if the package is not known to be installed.
func (db *Database) Version(pkg string) string {
	versions, _ := db.tree.Derive(dpkgStatus, "installed versions 1", dpkgVersions)
	for _, line := range linesWith(versions, pkg+" ") {
		if version, ok := strings.CutPrefix(line, pkg+" "); ok {
			return version
		}
	}
	installed := readApk(db.tree)
	for start, line := range linesWith(installed, "P:"+pkg) {
		if line == "P:"+pkg {
			return field(installed[start:], "V:")
		}
	}
	return ""
}

var packageVersion = regexp.MustCompile(`^[\w.+-]+ [\w.+~:-]+$`)

// dpkgVersions turns the status file into lines of a name and a version.
func dpkgVersions(status []byte) (versions []byte) {
	for record := range bytes.SplitSeq(status, []byte("\n\n")) {
		line := field(record, "Package: ") + " " + field(record, "Version: ")
		if strings.HasSuffix(field(record, "Status: "), " installed") && packageVersion.MatchString(line) {
			versions = append(versions, line+"\n"...)
		}
	}
	return versions
}

// field returns the rest of the first line that starts with key, in the record at the start of text.
func field(text []byte, key string) string {
	record, _, _ := bytes.Cut(text, []byte("\n\n"))
	for line := range bytes.Lines(record) {
		if value, ok := bytes.CutPrefix(line, []byte(key)); ok {
			return strings.TrimSuffix(string(value), "\n")
		}
	}
	return ""
}
