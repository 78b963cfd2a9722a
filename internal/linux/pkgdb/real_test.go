package pkgdb

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

// shipped lists the files of the test's package, each of which holds "stock". So many fill several pages.
var shipped = func() []string {
	names := []string{"/usr/bin/su", "/sbin/unix_chkpwd", "/usr/lib/dbus-1/helper", "/usr/share/a name é"}
	for i := range 200 {
		names = append(names, fmt.Sprintf("/usr/share/many/%d", i))
	}
	return names
}()

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(lab.Program(t, program), args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "HOME="+t.TempDir())
	return lab.Output(t, cmd)
}

// checkDatabase holds an image that has these files of a database against [shipped].
func checkDatabase(t *testing.T, files map[string][]byte) {
	t.Helper()
	var entries []imagetest.Entry
	for name, content := range files {
		entries = append(entries, imagetest.Entry{Header: tar.Header{Name: name, Mode: 0o644}, Content: string(content)})
	}
	b := must.Get(imagetest.Parse("-- scratch --\n-- dir /usr/sbin --\n-- symlink /sbin usr/sbin --\n"))
	b.AddLayer(imagetest.Layer(imagetest.Tar(entries...), "plain"), "RUN install")
	db := Load(imagetest.TreeOf(t, b.Image()))
	ask := func(name string, sums layer.Sums) string {
		pkg, _ := db.Shipped(name, func() (layer.Sums, error) { return sums, nil })
		return pkg
	}
	for _, name := range append([]string{"/usr/sbin/unix_chkpwd"}, shipped...) {
		if same, other := ask(name, stock), ask(name, changed); same != "lab-tools" || other != "" {
			t.Fatalf("%s is shipped by %q, and with other content by %q", name, same, other)
		}
	}
	var paths []string
	for _, m := range db.managers() {
		paths = append(paths, m.paths(stock)...)
	}
	if slices.Sort(paths); !slices.Equal(paths, slices.Sorted(slices.Values(shipped))) {
		t.Errorf("the content is shipped as %q", paths)
	}
}

func writeShipped(t *testing.T) (dir string) {
	dir = t.TempDir()
	for _, name := range shipped {
		lab.WriteFile(t, dir+name, "stock")
	}
	return dir
}

// installRPMs returns the store of a real rpm that has installed the package among others, and removed
// one that had the same content.
func installRPMs(t *testing.T) []byte {
	work := t.TempDir()
	db := t.TempDir()
	spec := []byte("Name: lab-tools\nVersion: 1\nRelease: 1\nSummary: s\nLicense: MIT\nBuildArch: noarch\nAutoReqProv: no\n" +
		"%description\n%install\ncp -r " + writeShipped(t) + "/. %{buildroot}\nprintf stock >%{buildroot}/gone\n" +
		"%files\n/usr\n/sbin\n%package gone\nSummary: s\n%description gone\n%files gone\n/gone\n")
	for i := range 8 {
		spec = fmt.Appendf(spec, "%%package %d\nSummary: s\n%%description %[1]d\n%%files %[1]d\n", i)
	}
	lab.WriteFile(t, work+"/lab.spec", string(spec))
	run(t, work, "rpmbuild", "-bb", "--define=_topdir "+work, "--define=__os_install_post %{nil}", "lab.spec")
	packages := must.Get(filepath.Glob(work + "/RPMS/noarch/*.rpm"))
	run(t, work, "rpm", append([]string{"--dbpath", db, "--justdb", "--nodeps", "--install"}, packages...)...)
	run(t, work, "rpm", "--dbpath", db, "--justdb", "--nodeps", "--erase", "lab-tools-gone")
	return must.Get(os.ReadFile(db + "/rpmdb.sqlite"))
}

// Debian's rpm writes only SQLite, so the same headers are put into the other stores here.
func TestRPM(t *testing.T) {
	store := installRPMs(t)
	headers := slices.Collect(sqliteHeaders(store))
	if len(headers) != 9 {
		t.Fatalf("found %d packages, want 9", len(headers))
	}
	stores := map[string][]byte{"rpmdb.sqlite": store, "Packages.db": ndbOf(headers), "Packages": berkeleyOf(t, headers)}
	for _, kind := range rpmStores {
		t.Run(kind.file, func(t *testing.T) {
			checkDatabase(t, map[string][]byte{"var/lib/rpm/" + kind.file: stores[kind.file]})
			seeded.Check(t, func(t *rapid.T) {
				damaged := slices.Clone(stores[kind.file])
				for range 64 {
					at := rapid.IntRange(0, len(damaged)/512-1).Draw(t, "block")*512 + rapid.IntRange(0, 47).Draw(t, "at")
					damaged[at] = rapid.Byte().Draw(t, "byte")
				}
				if size := len(convertRPM(kind.headers(damaged), len(damaged))); size > 6*len(damaged) {
					t.Fatalf("%d bytes became %d", len(damaged), size)
				}
			})
		})
	}
}

// berkeleyOf has Berkeley DB write the store, and rpm confirm that it is one of its own.
func berkeleyOf(t *testing.T, headers []span) []byte {
	dir := t.TempDir()
	dump := []byte("VERSION=3\nformat=bytevalue\ntype=hash\ndb_pagesize=4096\nHEADER=END\n")
	for i, header := range headers {
		dump = fmt.Appendf(dump, " %02x000000\n %x\n", i+1, header)
	}
	lab.WriteFile(t, dir+"/dump", string(dump)+"DATA=END\n")
	run(t, dir, "db_load", "-f", "dump", "Packages")
	if names := run(t, dir, "rpm", "--dbpath", dir, "--define=_db_backend bdb_ro", "-qa"); !strings.Contains(names, "lab-tools-1-1.") {
		t.Fatalf("rpm lists %q", names)
	}
	return must.Get(os.ReadFile(dir + "/Packages"))
}

func ndbOf(headers []span) []byte {
	record := func(magic string, words ...uint32) []byte {
		return must.Get(binary.Append([]byte(magic), binary.LittleEndian, words))
	}
	file := make([]byte, 4096)
	copy(file, record("RpmP", 0, 1, 1))
	for i, header := range headers {
		blob := append(record("BlbS", uint32(i+1), 0, uint32(len(header))), header...)
		blob = append(blob, make([]byte, 32-len(blob)%16)...)
		copy(file[32+16*i:], record("Slot", uint32(i+1), uint32(len(file)/16), uint32(len(blob)/16)))
		file = append(file, blob...)
	}
	return file
}

func TestPacman(t *testing.T) {
	if os.Getuid() != 0 {
		lab.Missing(t, "pacman installs only as root")
	}
	content := writeShipped(t)
	work := t.TempDir()
	lab.WriteFile(t, content+"/.PKGINFO", "pkgname = lab-tools\npkgver = 1:2.0-1\narch = any\n")
	// These are the options with which makepkg writes the list.
	const options = "--options=!all,use-set,type,uid,gid,mode,time,size,md5,sha256,link"
	run(t, content, "bsdtar", "-czf", ".MTREE", "--format=mtree", options, ".PKGINFO", "sbin", "usr")
	run(t, content, "bsdtar", "-cf", work+"/lab.pkg.tar", ".PKGINFO", ".MTREE", "sbin", "usr")
	lab.WriteFile(t, work+"/pacman.conf", "[options]\nSigLevel = Never\n")
	run(t, work, "pacman", "--config", "pacman.conf", "--root", t.TempDir(), "--dbpath", work, "--cachedir", work,
		"--logfile", work+"/log", "--hookdir", work, "--noconfirm", "--upgrade", "lab.pkg.tar")
	const list = "/lab-tools-1:2.0-1/mtree"
	checkDatabase(t, map[string][]byte{pacmanDir[1:] + list: must.Get(os.ReadFile(work + "/local" + list))})
}

func FuzzStores(f *testing.F) {
	f.Add(ndbOf([]span{span("\x00\x00\x00\x01\x00\x00\x00\x02\x00\x00\x03\xe8\x00\x00\x00\x06\x00\x00\x00\x00\x00\x00\x00\x01a\x00")}))
	f.Add(append([]byte("SQLite format 3\x00\x02\x00"), bytes.Repeat([]byte{13}, 1024)...))
	f.Add(append([]byte("............\x00\x06\x15\x61....\x00\x00\x02\x00"), bytes.Repeat([]byte{2}, 1024)...))
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, kind := range rpmStores {
			if converted := convertRPM(kind.headers(content), len(content)); bytes.Count(converted, []byte{0})%2 != 0 {
				t.Errorf("%s: a name has no list in %q", kind.file, converted)
			}
		}
		if list := convertMtree(content, 1<<16); len(list) > 1<<16 {
			t.Errorf("the list has %d bytes", len(list))
		}
	})
}
