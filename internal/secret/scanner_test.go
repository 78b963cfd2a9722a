package secret_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/internal/secret/secrettest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
	"github.com/imgharden/imgharden/lint/edit"
)

func logLines(size int) []byte {
	return append(bytes.Repeat([]byte("an ordinary line of a log 12:00\n"), size/32+1)[:size-1], '\n')
}

func TestSecretsAcrossAWindowsEdge(t *testing.T) {
	tail := logLines(secret.CoreSize / 4)
	for _, c := range []struct{ kind, encoding string }{
		{"github", "plain"}, {"terraform", "plain"}, {"private-key", "plain"}, {"github", "base64, wrapped"}, {"github", "utf-16, no bom"},
	} {
		encoded := append(encodings[c.encoding]([]byte(sample(c.kind))), '\n')
		for before := range len(encoded) + 1 {
			head := logLines(secret.CoreSize - before)
			data := slices.Concat(head, encoded, tail)
			result := scan(t, "/log", data)
			if verdicts(result.Hits) != c.kind || result.Hits[0].Line != bytes.Count(head, []byte("\n"))+1 {
				t.Fatalf("%v, %d bytes before the edge: got %+v", c, before, result.Hits)
			}
			if got, want := patched(t, data, result)[len(head):][:len(encoded)], cleaned(t, "/log", encoded); !bytes.Equal(got, want) {
				t.Fatalf("%v, %d bytes before the edge: got %q, want %q", c, before, got, want)
			}
		}
	}
}

func TestAssignmentAtTheEndOfALargeScript(t *testing.T) {
	head := logLines(3 * secret.CoreSize)
	clean := cleaned(t, "/.bashrc", append(head, expand("export A=<<github>>\n")...))
	if got := string(clean[len(head):]); got != ":\n" {
		t.Errorf("got %q", got)
	}
}

func TestNestedArchives(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		encoding := rapid.SampledFrom(slices.Sorted(maps.Keys(encodings))).Draw(t, "encoding")
		data := encodings[encoding]([]byte(liveToken(t)))
		want := scan(t, "/a", data).Hits
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(archives))), 1, 4).Draw(t, "archives") {
			data = archives[name](data)
			if name != "zlib" && name != "tar" {
				// These are found anywhere in a file, also at a window's edge.
				data = append(noise(8, rapid.SampledFrom([]int{0, 0, secret.CoreSize - 2, secret.CoreSize + 7}).Draw(t, "prefix")), data...)
			}
		}
		result := scan(t, "/a", data)
		i := slices.IndexFunc(result.Hits, func(hit secret.Hit) bool { return hit.Tag == want[0].Tag })
		if i < 0 || result.Hits[i].Remedy != secret.InArchive || result.Hits[i].Patches != nil || len(result.Gaps) > 0 {
			t.Fatalf("got %+v", result)
		}
	})
}

func TestEveryEntryOfALargeZip(t *testing.T) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	const entries = 300
	for i := range uint64(entries) {
		member := must.Get(archive.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(i), Method: []uint16{zip.Store, zip.Deflate}[i%2]}))
		must.Get(member.Write(slices.Concat(noise(i, int(i*i%9000)), logLines(200), []byte(secrettest.Sample("github", i)))))
	}
	must.Get(0, archive.Close())
	result := scan(t, "/a.zip", out.Bytes())
	members := map[string]bool{}
	for _, hit := range result.Hits {
		members[hit.Member] = true
	}
	if len(members) != entries || members[""] || len(result.Gaps) > 0 {
		t.Errorf("hits in %d members, gaps %v", len(members), result.Gaps)
	}
}

func TestMembersAreJudgedByTheirPaths(t *testing.T) {
	for _, c := range []struct{ path, member, text, want string }{
		{"/a.tar", "home/.netrc", "machine a password hunter2", "password"},
		{"/a.tar", "node_modules/x/test/key.pem", "<<private-key>>", "private-key low"},
		{"/a.tar", "node_modules/x/test/../../../key.pem", "<<private-key>>", "private-key"},
		{"/var/cache/apt/archives/a.deb", "usr/lib/libtls.so", "<<private-key>> <<github>>", "private-key low, github"},
	} {
		inner := tarred(tar.Header{Name: c.member}, []byte(expand(c.text)))
		hits := scan(t, c.path, zipped("inner.tgz", zip.Store, gzipped(inner))).Hits
		if verdicts(hits) != c.want || hits[0].Member != "inner.tgz!"+c.member || hits[0].Line != 1 {
			t.Errorf("%s: got %+v", c.member, hits)
		}
	}
}

func TestBytesOfAnArchiveOutsideItsMembers(t *testing.T) {
	token := sample("github")
	named := through(func(w io.Writer) *gzip.Writer {
		z := gzip.NewWriter(w)
		z.Comment = token
		return z
	})
	for name, data := range map[string][]byte{
		"gzip comment":    named(nil),
		"after gzip":      append(gzipped([]byte("a")), token...),
		"after zstd":      append(zstdded([]byte("a")), token...),
		"skippable frame": append([]byte("\x50\x2a\x4d\x18\x28\x00\x00\x00"+token), zstdded([]byte("a"))...),
		"tar name":        gzipped(tarred(tar.Header{Name: token}, []byte(token))),
		"tar record":      tarred(tar.Header{Name: "a", PAXRecords: map[string]string{"SCHILY.xattr.user.a": token}}, nil),
		"after tar":       gzipped(append(tarred(tar.Header{Name: "a"}, nil), token...)),
		"zip name":        zipped(token+".txt", zip.Deflate, nil),
	} {
		result := scan(t, "/a", data)
		if verdicts(result.Hits) != "github" || result.Hits[0].Remedy != secret.InArchive || len(result.Gaps) > 0 ||
			strings.Contains(fmt.Sprint(result), token[4:]) {
			t.Errorf("%s: got %+v", name, result)
		}
	}
}

func TestGaps(t *testing.T) {
	token := []byte("\n" + sample("github") + "\n")
	long := append(slices.Clone(token), noise(9, 200_000)...)
	for _, c := range []struct {
		data []byte
		want doubt.Doubt
	}{
		{around("\xfd7zXZ\x00", "")(token), doubt.Doubt{Reason: "xz is not opened"}},
		{around("!<arch>\ndebian-binary `\n\xfd7zXZ\x00\x00\x04\xe6\xd6\xb4\x46", "")(token), doubt.Doubt{Reason: "xz is not opened"}},
		{around("\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00", "")(token), doubt.Doubt{Reason: "zstd past the limit decoder-memory is not opened"}},
		{around("BZh91AY&SY", "")(token), doubt.Doubt{Reason: "bzip2 is not opened"}},
		{around("PACK\x00\x00\x00\x02", "")(token), doubt.Doubt{Reason: "git pack is not opened"}},
		{zipped("a.7z", zip.Deflate, around("7z\xbc\xaf\x27\x1c", "")(token)), doubt.Doubt{At: edit.Location{Path: "a.7z"}, Reason: "7z is not opened"}},
		{around("\x1f\x8b\x08\x08", "")(token), doubt.Doubt{Reason: "corrupt gzip"}},
		{gzipped(long)[:150_000], doubt.Doubt{Reason: "corrupt gzip"}},
		{zstdded(long)[:150_000], doubt.Doubt{Reason: "corrupt zstd"}},
		{zipped("a", zip.Deflate, long)[:150_000], doubt.Doubt{Reason: "corrupt zip"}},
		{around("PK\x03\x04", "")(token), doubt.Doubt{Reason: "corrupt zip"}},
		{tarred(tar.Header{Name: "a"}, long)[:1000], doubt.Doubt{Reason: "corrupt tar"}},
		{rawZip(zip.FileHeader{Name: "a", Flags: 1}, token), doubt.Doubt{At: edit.Location{Path: "a"}, Reason: "an encrypted zip entry is not opened"}},
		{rawZip(zip.FileHeader{Name: "a", Method: 12}, token), doubt.Doubt{At: edit.Location{Path: "a"}, Reason: "zip method 12 is not opened"}},
	} {
		result := scan(t, "/a", c.data)
		if diff := cmp.Diff(doubt.List{c.want}, result.Gaps); diff != "" || verdicts(result.Hits) != "github" {
			t.Errorf("%.12q: hits %q, gaps:\n%s", c.data, verdicts(result.Hits), diff)
		}
	}
}

func TestLimits(t *testing.T) {
	deep := []byte("a")
	for range 9 {
		deep = gzipped(deep)
	}
	bomb := gzipped(make([]byte, 600_000))
	for name, c := range map[string]struct {
		data []byte
		want limit.Name
	}{
		"deep":         {deep, limit.ArchiveDepth},
		"bomb":         {gzipped(bytes.Repeat(bomb, 10_000)), limit.ArchiveExpansion},
		"many members": {inBinary(bytes.Repeat(zipped("a", zip.Deflate, make([]byte, 9000)), 200)), limit.ArchiveExpansion},
		"in base64":    {bytes.Repeat(append(b64(bomb), ' '), 3), limit.ArchiveExpansion},
	} {
		s := secret.NewScanner(limit.Set{limit.ArchiveExpansion: 1 << 20})
		_, err := s.ScanBytes("/a", c.data)
		if exceeded, ok := errors.AsType[*limit.Error](err); !ok || exceeded.Name != c.want {
			t.Errorf("%s: got %v", name, err)
		}
		if result, err := s.ScanBytes("/a", gzipped([]byte(sample("npm")))); err != nil || verdicts(result.Hits) != "npm" {
			t.Errorf("after %s: got %+v, %v", name, result, err)
		}
	}
}

func TestReadErrorIsNoGap(t *testing.T) {
	broken := errors.New("broken")
	for name, pack := range archives {
		data := pack(noise(10, 500_000))
		if _, err := scanner.Scan("/a", io.MultiReader(bytes.NewReader(data[:400_000]), iotest.ErrReader(broken))); !errors.Is(err, broken) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestResultsAreBounded(t *testing.T) {
	tokens := func(kind string, n uint64) (text []byte) {
		for seed := range n {
			text = fmt.Appendln(text, secrettest.Sample(kind, seed))
		}
		return text
	}
	result := scan(t, "/a", append(tokens("stripe-test", 6000), sample("github")...))
	if verdicts(serious(result.Hits)) != "github" || result.Truncated || len(result.Hits) > 1000 {
		t.Errorf("after low hits: %q among %d, truncated %v", verdicts(serious(result.Hits)), len(result.Hits), result.Truncated)
	}
	result = scan(t, "/a", tokens("github", 6000))
	if !result.Truncated || len(result.Hits) > 5000 {
		t.Errorf("many hits: %d, truncated %v", len(result.Hits), result.Truncated)
	}
	result = scan(t, "/a", bytes.Repeat(tokens("github", 1), 60_000))
	if !result.Truncated || len(result.Hits) != 1 {
		t.Errorf("many patches: %d hits, truncated %v", len(result.Hits), result.Truncated)
	}
	result = scan(t, "/a", bytes.Repeat(rawZip(zip.FileHeader{Name: "a", Flags: 1}, []byte("a")), 1000))
	if len(result.Gaps) > 100 {
		t.Errorf("%d gaps", len(result.Gaps))
	}
}

func TestMemoryIsFlat(t *testing.T) {
	block := gzipped(logLines(1 << 20))
	data := zipped("log.gz", zip.Deflate, append(bytes.Repeat(block, 200), gzipped([]byte(sample("github")))...))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	result, err := secret.NewScanner(nil).Scan("/a.zip", bytes.NewReader(data))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || verdicts(result.Hits) != "github" || allocated > 4<<20 {
		t.Errorf("got %q, %v, with %d bytes allocated", verdicts(result.Hits), err, allocated)
	}
}

func FuzzScan(f *testing.F) {
	paths := []string{"", "/a", "/a.sh", "/.env", "/.netrc", "/a.json", "/.npmrc", "/.pgpass", "/a.xml", "/.vault-token"}
	text := []byte(expand("export A=<<github>> B_TOKEN='<<password>>'\nmachine a password b1c u://a:<<password1>>@h\n<<private-key>>"))
	for i := range paths {
		f.Add(uint8(i), text)
	}
	f.Add(uint8(5), []byte(expand(`{"env":{"A":"<<npm>>","B":1}}`)))
	for _, forms := range []map[string]func([]byte) []byte{encodings, archives} {
		for _, form := range forms {
			f.Add(uint8(1), form([]byte(sample("github"))))
		}
	}
	s := secret.NewScanner(limit.Set{limit.ArchiveExpansion: 8 << 20})
	f.Fuzz(func(t *testing.T, path uint8, data []byte) {
		original := bytes.Clone(data)
		result, err := s.ScanBytes(paths[int(path)%len(paths)], data)
		if _, isLimit := errors.AsType[*limit.Error](err); err != nil && !isLimit || !bytes.Equal(data, original) {
			t.Fatalf("error %v, or the data changed", err)
		}
		patched(t, data, result)
	})
}

func BenchmarkScan(b *testing.B) {
	const size = 4 << 20
	symbols := bytes.Repeat([]byte("\x00_ZN2v88internal8compiler12GraphReducer11ReduceNodeEPNS1_4NodeE\x00net/http.(*Server).Serve"), size/88)
	for _, c := range []struct {
		name string
		data []byte
	}{
		{"random", noise(1, size)},
		{"log", logLines(size)},
		{"symbols", symbols},
		{"base64", wrapped(b64(logLines(size)), 76, "\n")},
		{"zip", bytes.Repeat(zipped("a.class", zip.Deflate, append(noise(1, 1000), symbols[:3000]...)), 1000)},
		{"small", logLines(2000)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(c.data)))
			b.ReportAllocs()
			for b.Loop() {
				must.Get(scanner.ScanBytes("/usr/lib/python3/dist-packages/a/b.py", c.data))
			}
		})
	}
}

// BenchmarkHostile repeats the pieces that cost the scanner most.
func BenchmarkHostile(b *testing.B) {
	for _, piece := range []string{
		"sk-", "glpat-", "eyJhbGci", "ATATT3", "hf_a ", "token=", `token="`, "a://b:c1d@e ", "-----BEGIN PRIVATE KEY-----", "H4sIAAAAAAAAAAAAAAAA\n",
		"YWJjZGVmZ2hpamtsbW5vcHFy//// ", "a\x00a\x00a\x00a\x00a\x00a\x00a\x00a\x00a\x00\x01\x01", string(gzipped([]byte("a"))) + " ",
		"\x28\xb5\x2f\xfd\x00\x68\x01\x00\x00 ", "echo passwd | ", sample("github") + "\n", "A_KEY=" + sample("password") + "\n",
	} {
		data := append([]byte("a\n"), strings.Repeat(piece, 1<<20/len(piece))...)
		b.Run(fmt.Sprintf("%+.8q", piece), func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				must.Get(scanner.ScanBytes("/a.sh", data))
			}
		})
	}
}
