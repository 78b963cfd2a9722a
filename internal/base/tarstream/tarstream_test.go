package tarstream

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

type file struct{ name, content string }

// walk returns the files of a tar, and every byte that the reader accounted for.
func walk(data []byte) (files []file, accounted []byte, err error) {
	r := NewReader(bytes.NewReader(data))
	for {
		entry, err := r.Next()
		accounted = append(accounted, r.Framing()...)
		if errors.Is(err, io.EOF) {
			return files, accounted, nil
		}
		if err != nil {
			return files, accounted, err
		}
		content, err := io.ReadAll(r)
		files = append(files, file{entry.Name, string(content)})
		accounted = append(accounted, content...)
		if err != nil {
			return files, accounted, err
		}
	}
}

func archive(format tar.Format, files ...file) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range files {
		_ = w.WriteHeader(&tar.Header{Name: f.name, Size: int64(len(f.content)), Format: format})
		_, _ = io.WriteString(w, f.content)
	}
	w.Close()
	return out.Bytes()
}

func TestEveryByteIsAccountedFor(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.Custom(func(t *rapid.T) file {
			return file{rapid.StringMatching(`[a-z]{1,150}`).Draw(t, "name"), strings.Repeat("x", rapid.IntRange(0, 1100).Draw(t, "size"))}
		})).Draw(t, "files")
		data := archive(rapid.SampledFrom([]tar.Format{tar.FormatPAX, tar.FormatGNU}).Draw(t, "format"), want...)
		got, accounted, err := walk(data)
		if err != nil || len(got) != len(want) || !bytes.Equal(accounted, data) {
			t.Fatalf("%d of %d files, %d of %d bytes, %v", len(got), len(want), len(accounted), len(data), err)
		}
		for i := range want {
			if got[i] != want[i] {
				t.Fatalf("file %d is %v, want %v", i, got[i], want[i])
			}
		}
	})
}

func TestHolesAreNotExpanded(t *testing.T) {
	program := lab.Program(t, "tar")
	dir := t.TempDir()
	if !strings.Contains(lab.Output(t, exec.Command(program, "--version")), "GNU") {
		lab.Missing(t, "tar is not GNU tar")
	}
	sparse, err := os.Create(filepath.Join(dir, "lastlog"))
	if err != nil {
		t.Fatal(err)
	}
	defer sparse.Close()
	for i := range int64(8) { // more fragments than an old GNU header has room for
		if _, err := sparse.WriteAt([]byte("fragment"), i<<30); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "after"), []byte("next"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, format := range []string{"--format=gnu", "--sparse-version=0.0", "--sparse-version=0.1", "--sparse-version=1.0"} {
		data := lab.Output(t, exec.Command(program, "-cSf-", "--format=pax", format, "-C", dir, "lastlog", "after"))
		files, _, err := walk([]byte(data))
		if err != nil || len(files) != 2 {
			t.Fatalf("%s: %d files, %v", format, len(files), err)
		}
		if n := strings.Count(files[0].content, "fragment"); n != 8 || len(files[0].content) > 1<<20 || files[1] != (file{"after", "next"}) {
			t.Errorf("%s: %d fragments in %d bytes, then %v", format, n, len(files[0].content), files[1])
		}
	}
}

func TestCutContentIsAnError(t *testing.T) {
	data := archive(tar.FormatPAX, file{"a", "some content"})
	if _, _, err := walk(data[:BlockSize+4]); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("cut inside a file: %v", err)
	}
	if files, _, err := walk(data[:BlockSize+len("some content")]); err != nil || len(files) != 1 {
		t.Errorf("cut after the last file: %v, %v", files, err)
	}
}

func TestEndlessHeadersAreRefused(t *testing.T) {
	longName := archive(tar.FormatGNU, file{strings.Repeat("n", 200), ""})[:2*BlockSize]
	if _, _, err := walk(bytes.Repeat(longName, 10_000)); !errors.Is(err, ErrFraming) {
		t.Errorf("got %v", err)
	}
}

// FuzzReader holds the reader to the entries that archive/tar, and so an engine, sees.
func FuzzReader(f *testing.F) {
	f.Add(archive(tar.FormatPAX, file{strings.Repeat("é", 80), "content"}, file{"b", ""}))
	f.Add(archive(tar.FormatGNU, file{strings.Repeat("n", 200), "content"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		files, accounted, err := walk(data)
		if !bytes.HasPrefix(data, accounted) {
			t.Fatal("the bytes handed out are not those of the stream")
		}
		reference := tar.NewReader(bytes.NewReader(data))
		for i := 0; ; i++ {
			header, referenceErr := reference.Next()
			if referenceErr != nil {
				return
			}
			if i >= len(files) && err == nil || i < len(files) && files[i].name != header.Name {
				t.Fatalf("entry %d, %q, is missed", i, header.Name)
			}
		}
	})
}
