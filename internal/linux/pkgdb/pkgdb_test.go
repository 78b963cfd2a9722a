package pkgdb

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

var stock, changed = layer.SumsOf([]byte("stock")), layer.SumsOf([]byte("changed"))

func load(t *testing.T, image string) *Database {
	sums := strings.NewReplacer("MD5", fmt.Sprintf("%x", stock.MD5),
		"SHA1", base64.StdEncoding.EncodeToString(stock.SHA1[:]), "SHA256", base64.StdEncoding.EncodeToString(stock.SHA256[:]))
	return Load(imagetest.Tree(t, "-- scratch --\n-- layer --\n"+sums.Replace(image)))
}

const (
	debian = `-- symlink /bin usr/bin --
-- dir /usr/bin --
-- /var/lib/dpkg/info/util-linux:amd64.md5sums --
00000000000000000000000000000000  usr/bin/sudo
MD5  bin/su
MD5  usr/bin/man
-- /var/lib/dpkg/status.d/libc6.md5sums --
MD5  ./usr/lib/a name.so
-- /var/lib/dpkg/diversions --
/usr/bin/man
/usr/bin/man.REAL
:
-- /var/lib/dpkg/status --
Package: first
Conffiles:
 /etc/first MD5

Package: second
Conffiles:
 /etc/second MD5 obsolete
-- /var/lib/rpm/Packages --
`
	alpine = `-- /lib/apk/db/installed --
P:busybox-suid
F:bin
R:empty
R:bbsuid
a:0:0:4111
Z:Q1SHA1

P:other
F:usr/bin
R:newer
Z:Q2SHA256
`
	fedora = "-- /usr/lib/sysimage/rpm/rpmdb.sqlite --\ndamaged\n"
)

func TestShipped(t *testing.T) {
	for _, c := range []struct {
		image, path string
		sums        layer.Sums
		pkg         string
		ok          bool
	}{
		{debian, "/usr/bin/su", stock, "util-linux", true},
		{debian, "/usr/bin/su", changed, "", false},
		{debian, "/usr/bin/sudo", stock, "", false},
		{debian, "/usr/bin/s", stock, "", false},
		{debian, "/usr/local/bin/su", stock, "", false},
		{debian, "/usr/bin/man.REAL", stock, "util-linux", true},
		{debian, "/usr/lib/a name.so", stock, "libc6", true},
		{debian, "/etc/first", stock, "first", true},
		{debian, "/etc/second", stock, "second", true},
		{debian, "/etc/second", changed, "", false},
		{alpine, "/bin/bbsuid", stock, "busybox-suid", true},
		{alpine, "/bin/bbsuid", changed, "", false},
		{alpine, "/bin/empty", stock, "", false},
		{alpine, "/usr/bin/bbsuid", stock, "", false},
		{alpine, "/usr/bin/newer", stock, "other", true},
		{fedora, "/usr/bin/su", stock, "", false},
		{"", "/usr/bin/su", stock, "", false},
	} {
		pkg, ok := load(t, c.image).Shipped(c.path, func() (layer.Sums, error) { return c.sums, nil })
		if pkg != c.pkg || ok != c.ok {
			t.Errorf("Shipped(%s) = %q, %v; want %q, %v", c.path, pkg, ok, c.pkg, c.ok)
		}
	}
}

func TestUnlistedFileIsNotHashed(t *testing.T) {
	load(t, debian).Shipped("/opt/large", func() (layer.Sums, error) {
		t.Error("asked for the checksums")
		return stock, nil
	})
}

func TestOriginals(t *testing.T) {
	for image, want := range map[string][]string{
		debian: {"/bin/su", "/usr/bin/man", "/usr/lib/a name.so"},
		alpine: {"/bin/bbsuid", "/usr/bin/newer"},
	} {
		db := load(t, image+"-- /opt/changed --\nchanged\n")
		db.tree = imagetest.WithFile(db.tree, "/opt/copy", "stock")
		if got := db.Originals("/opt/copy"); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := db.Originals("/opt/changed"); got != nil {
			t.Errorf("unknown content is %q", got)
		}
	}
}

func TestOnlyListedPathsAreFound(t *testing.T) {
	name := rapid.StringMatching(`[ab]{1,2}/[ab]{1,2}`)
	seeded.Check(t, func(t *rapid.T) {
		listed := rapid.SliceOf(name).Draw(t, "listed")
		asked := name.Draw(t, "asked")
		var md5sums, installed []byte
		for _, name := range listed {
			dir, base, _ := strings.Cut(name, "/")
			md5sums = fmt.Appendf(md5sums, "%x  %s\n", stock.MD5, name)
			installed = fmt.Appendf(installed, "F:%s\nR:%s\n", dir, base)
		}
		names := []string{"/" + asked}
		inDpkg := dpkg{lists: checksumLists{newChecksumList("p", md5sums)}}.records(names)
		inApk := apk(installed).records(names)
		if want := slices.Contains(listed, asked); len(inDpkg) > 0 != want || len(inApk) > 0 != want {
			t.Fatalf("dpkg found %v and apk %v", inDpkg, inApk)
		}
	})
}

func FuzzDatabases(f *testing.F) {
	f.Add([]byte(debian), "/etc/first")
	f.Add([]byte(alpine), "/bin/bbsuid")
	f.Fuzz(func(t *testing.T, content []byte, name string) {
		d := dpkg{lists: checksumLists{newChecksumList("p", content)}, status: func() []byte { return content }}
		for _, r := range append(d.records([]string{name}), apk(content).records([]string{name})...) {
			if r.matches(changed) {
				t.Errorf("%s vouches for content that it never saw", r.pkg)
			}
		}
	})
}

func TestVersion(t *testing.T) {
	const status = `-- /var/lib/dpkg/status --
Package: sudo-rs
Status: install ok installed
Version: 0.2.5-5

Package: sudo
Status: deinstall ok config-files
Version: 1.8.0

Package: sudo-ldap
Description: a line that is no field follows
 Version: 9
Version: 1:1.9.13p3-1+deb12u1
Status: install ok installed
-- /lib/apk/db/installed --
P:doas-doc
V:1.0-r0

P:doas
V:6.8.2-r7
`
	db := load(t, status)
	for pkg, want := range map[string]string{"sudo": "", "sudo-ldap": "1:1.9.13p3-1+deb12u1", "rs": "", "doas": "6.8.2-r7"} {
		if got := db.Version(pkg); got != want {
			t.Errorf("%s has the version %q, want %q", pkg, got, want)
		}
	}
}
