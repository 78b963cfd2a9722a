package secret_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing/iotest"
	"unicode/utf16"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/internal/secret/secrettest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

var slot = regexp.MustCompile(`<<([a-z0-9-]+?)(\d?)>>`)

// expand fills each <<kind>> with a sample. A digit after the kind asks for another one.
func expand(text string) string {
	return slot.ReplaceAllStringFunc(text, func(match string) string {
		parts := slot.FindStringSubmatch(match)
		return secrettest.Sample(parts[1], uint64(cmp.Or(parts[2], "0")[0]-'0'))
	})
}

func sample(kind string) string { return secrettest.Sample(kind, 0) }

var scanner = secret.NewScanner(nil)

// scan holds the two ways to scan equal, and checks what every result promises.
func scan(t failer, path string, data []byte) secret.Result {
	t.Helper()
	result, err := scanner.ScanBytes(path, data)
	if err != nil {
		t.Fatalf("ScanBytes: %v", err)
	}
	source := bytes.NewReader(data)
	streamed, err := scanner.Scan(path, iotest.DataErrReader(source))
	if diff := gocmp.Diff(result, streamed); err != nil || diff != "" || source.Len() > 0 {
		t.Fatalf("Scan: error %v, %d bytes unread, differs from ScanBytes:\n%s", err, source.Len(), diff)
	}
	return result
}

// verdicts spells each hit as its kind, with " low" for a low one.
func verdicts(hits []secret.Hit) string {
	var all []string
	for _, hit := range hits {
		if hit.Low != "" {
			hit.Kind += " low"
		}
		all = append(all, hit.Kind)
	}
	return strings.Join(all, ", ")
}

func serious(hits []secret.Hit) []secret.Hit {
	return slices.DeleteFunc(slices.Clone(hits), func(hit secret.Hit) bool { return hit.Low != "" })
}

// patched applies the patches of the hits above low, which must not overlap.
func patched(t failer, data []byte, result secret.Result) []byte {
	t.Helper()
	var patches []secret.Patch
	for _, hit := range serious(result.Hits) {
		patches = append(patches, hit.Patches...)
	}
	slices.SortFunc(patches, func(a, b secret.Patch) int { return cmp.Compare(a.Start, b.Start) })
	var out []byte
	var done int64
	for _, patch := range slices.Compact(patches) {
		if patch.Start < done || patch.End <= patch.Start || patch.End > int64(len(data)) {
			t.Fatalf("bad patch %+v among %+v", patch, patches)
		}
		out = append(append(out, data[done:patch.Start]...), patch.Text...)
		done = patch.End
	}
	return append(out, data[done:]...)
}

// cleaned patches a file, and checks that a second scan finds nothing above low.
func cleaned(t failer, path string, data []byte) []byte {
	t.Helper()
	clean := patched(t, data, scan(t, path, data))
	if left := serious(scan(t, path, clean).Hits); len(left) > 0 {
		t.Fatalf("%s is left in %.300q", verdicts(left), clean)
	}
	return clean
}

func noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

func through[W io.WriteCloser](open func(io.Writer) W) func([]byte) []byte {
	return func(data []byte) []byte {
		var out bytes.Buffer
		w := open(&out)
		must.Get(w.Write(data))
		must.Get(0, w.Close())
		return out.Bytes()
	}
}

var (
	gzipped = through(gzip.NewWriter)
	zlibbed = through(zlib.NewWriter)
	zstdded = through(func(w io.Writer) *zstd.Encoder {
		return must.Get(zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16)))
	})
)

func tarred(header tar.Header, data []byte) []byte {
	header.Size = int64(len(data))
	return through(func(w io.Writer) *tar.Writer {
		archive := tar.NewWriter(w)
		must.Get(0, archive.WriteHeader(&header))
		return archive
	})(data)
}

// zipped puts a member between two others. The writer gives each a data descriptor.
func zipped(name string, method uint16, data []byte) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	must.Get(must.Get(archive.Create("first")).Write(noise(1, 100)))
	must.Get(must.Get(archive.CreateHeader(&zip.FileHeader{Name: name, Method: method})).Write(data))
	must.Get(archive.Create("last/"))
	must.Get(0, archive.Close())
	return out.Bytes()
}

// rawZip writes the sizes into the local header, and takes data as it is.
func rawZip(header zip.FileHeader, data []byte) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	header.CompressedSize64 = uint64(len(data))
	header.UncompressedSize64 = uint64(len(data))
	must.Get(must.Get(archive.CreateRaw(&header)).Write(data))
	must.Get(0, archive.Close())
	return out.Bytes()
}

func wide(order binary.AppendByteOrder, text string) (out []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return out
}

func b64(data []byte) []byte { return base64.StdEncoding.AppendEncode(nil, data) }

func wrapped(data []byte, width int, lineBreak string) []byte {
	return bytes.Join(slices.Collect(slices.Chunk(data, width)), []byte(lineBreak))
}

func inBinary(data []byte) []byte {
	return slices.Concat([]byte("\x7fELF\x00"), noise(2, 3000), []byte{0, 0}, data, []byte{0, 0}, noise(3, 500))
}

func around(before, after string) func([]byte) []byte {
	return func(data []byte) []byte { return fmt.Appendf(nil, "%s%s%s", before, data, after) }
}

// encodings hide a text in ways that can be patched.
var encodings = map[string]func([]byte) []byte{
	"plain":              around("", ""),
	"prose":              around("Use ", " for now.\n"),
	"bom and crlf":       around("\xef\xbb\xbf", "\r\n"),
	"escaped":            around(`{"log":"one\n`, `\ntwo"}`),
	"binary":             inBinary,
	"utf-16le":           func(d []byte) []byte { return wide(binary.LittleEndian, "\ufeffé "+string(d)) },
	"utf-16be":           func(d []byte) []byte { return wide(binary.BigEndian, "\ufeff"+string(d)+"\r\n") },
	"utf-16, no bom":     func(d []byte) []byte { return wide(binary.BigEndian, string(d)) },
	"utf-16le in binary": func(d []byte) []byte { return inBinary(wide(binary.LittleEndian, string(d))) },
	"utf-16be in binary": func(d []byte) []byte { return inBinary(append(wide(binary.BigEndian, string(d)), 0xfe)) },
	"appended to utf-16": func(d []byte) []byte { return append(wide(binary.LittleEndian, "\ufeffa\n"), d...) },
	"base64":             b64,
	"base64, shifted 1":  func(d []byte) []byte { return b64(around(" ", "\n")(d)) },
	"base64, shifted 2":  func(d []byte) []byte { return around("x: ", "\n")(b64(around("a=", " b")(d))) },
	"base64 of binary":   func(d []byte) []byte { return b64(inBinary(d)) },
	"base64, url-safe": func(d []byte) []byte {
		return base64.RawURLEncoding.AppendEncode([]byte("/a/b"), around("???>>> ", "")(d))
	},
	"base64, wrapped": func(d []byte) []byte {
		return wrapped(b64(around(strings.Repeat("word ", 9), "\n")(d)), 64, "\r\n    ")
	},
	"base64, escaped":  func(d []byte) []byte { return wrapped(b64(around(strings.Repeat("word ", 11), "\n")(d)), 76, `\n`) },
	"base64, twice":    func(d []byte) []byte { return b64(b64(d)) },
	"base64 of utf-16": func(d []byte) []byte { return b64(wide(binary.LittleEndian, "echo "+string(d))) },
	"base64 of gzip":   func(d []byte) []byte { return wrapped(b64(gzipped(d)), 76, "\n") },
}

// archives hide a file in ways that cannot.
var archives = map[string]func([]byte) []byte{
	"gzip":       gzipped,
	"zstd":       zstdded,
	"zlib":       zlibbed,
	"tar":        func(d []byte) []byte { return tarred(tar.Header{Name: "a/b"}, d) },
	"zip":        func(d []byte) []byte { return zipped("a/b", zip.Deflate, d) },
	"stored zip": func(d []byte) []byte { return zipped("a/b", zip.Store, d) },
	"sized zip":  func(d []byte) []byte { return rawZip(zip.FileHeader{Name: "a/b"}, d) },
	"jmod":       func(d []byte) []byte { return around("JM\x01\x00", "")(zipped("a/b", zip.Deflate, d)) },
	"script and zip": func(d []byte) []byte {
		return around("#!/bin/sh\nexec java -jar $0\n", "")(zipped("a/b", zip.Deflate, d))
	},
	"gzip in binary":  func(d []byte) []byte { return inBinary(gzipped(d)) },
	"gzip and junk":   func(d []byte) []byte { return around("", "trailing bytes")(gzipped(d)) },
	"zstd after gzip": func(d []byte) []byte { return append(gzipped([]byte("first")), zstdded(d)...) },
	"deb": func(d []byte) []byte {
		return around("!<arch>\ndebian-binary   0 0 0 100644 4 `\n2.0\n", "\n")(zstdded(d))
	},
}
