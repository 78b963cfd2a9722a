package layer_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

func file(name, content string) imagetest.Entry {
	return imagetest.Entry{Header: tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644}, Content: content}
}

func gzipped(plain []byte, comment string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.Comment = comment
	_, _ = w.Write(plain)
	w.Close()
	return out.Bytes()
}

// A source serves bytes as a blob, and counts how often it is opened.
type source struct {
	layer.Blob
	served []byte
	opened atomic.Int32
}

func newSource(plain, packed []byte) *source {
	s := &source{served: packed, Blob: layer.Blob{Digest: oci.Digest(packed), DiffID: oci.Digest(plain), Size: int64(len(packed))}}
	s.Source = oci.NewLayer(v1.Descriptor{Digest: s.Digest, Size: s.Size}, s.DiffID, func() (io.ReadCloser, error) {
		s.opened.Add(1)
		return io.NopCloser(bytes.NewReader(s.served)), nil
	})
	return s
}

func sourceOf(entries ...imagetest.Entry) *source {
	plain := imagetest.Tar(entries...)
	return newSource(plain, gzipped(plain, ""))
}

func (s *source) load(t *testing.T, store *layer.Store) layer.Stack {
	t.Helper()
	stack, err := store.Load(t.Context(), []layer.Blob{s.Blob}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return stack
}

func TestDamageIsAnError(t *testing.T) {
	plain := imagetest.Tar(file("a", strings.Repeat("text ", 1000)))
	other := imagetest.Tar(file("b", strings.Repeat("text ", 1000)))
	for name, c := range map[string]struct {
		damage func(*source)
		want   string
	}{
		"cut":           {func(s *source) { s.served = s.served[:len(s.served)/2] }, "bytes, but the manifest says"},
		"empty":         {func(s *source) { s.served = nil }, "has 0 bytes"},
		"swapped":       {func(s *source) { s.served = gzipped(other, ""); s.Size = int64(len(s.served)) }, "but the manifest says sha256:"},
		"another tar":   {func(s *source) { s.DiffID = oci.Digest(other) }, "but the config says sha256:"},
		"cut and plain": {func(s *source) { s.Blob = newSource(plain[:700], plain[:700]).Blob }, "unexpected EOF"},
		"no trailer":    {func(s *source) { s.Blob = newSource(plain, s.served[:len(s.served)-4]).Blob }, "unexpected EOF"},
		"no tar":        {func(s *source) { junk := bytes.Repeat([]byte("junk"), 500); s.Blob = newSource(junk, junk).Blob }, "no valid tar"},
		"xz":            {func(s *source) { s.served = []byte("\xfd7zXZ\x00 and so on") }, "compressed with xz"},
	} {
		s := newSource(plain, gzipped(plain, ""))
		c.damage(s)
		_, err := layer.NewStore("").Load(t.Context(), []layer.Blob{s.Blob}, nil, nil)
		if err == nil || !strings.Contains(err.Error(), c.want) || fault.Hint(err) == "" {
			t.Errorf("%s: got %v, want %q and a hint", name, err, c.want)
		}
	}
}

func TestLimits(t *testing.T) {
	s := sourceOf(file(strings.Repeat("n", 50), strings.Repeat("0", 1<<20)), file("b", ""))
	for name, value := range map[limit.Name]int64{limit.Entries: 1, limit.PathLength: 40, limit.LayerSize: 1 << 19, limit.IndexSize: 30} {
		_, err := layer.NewStore("").Load(t.Context(), []layer.Blob{s.Blob}, limit.Set{name: value}, nil)
		if exceeded, ok := errors.AsType[*limit.Error](err); !ok || exceeded.Name != name || !strings.Contains(fault.Hint(err), "--limit") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCancelledLoadEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := sourceOf(file("a", strings.Repeat("0", 8<<20)))
	_, err := layer.NewStore("").Load(ctx, []layer.Blob{s.Blob}, nil, func(v1.Hash, int64) func(int) { return func(int) { cancel() } })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// hidingPlaces returns layers that hold token outside the content of any file.
func hidingPlaces(token string) map[string]*source {
	with := func(change func(*tar.Header)) *source {
		e := file("a", "x")
		change(&e.Header)
		return sourceOf(file("first", ""), e, file("last", ""))
	}
	plain := imagetest.Tar(file("a", "x"), file("b", ""))
	padded := bytes.Clone(plain)
	copy(padded[600:], token)
	trailed := append(bytes.Clone(plain), token...)
	return map[string]*source{
		"name":           with(func(h *tar.Header) { h.Name = "tmp/" + token }),
		"owner":          with(func(h *tar.Header) { h.Uname = token }),
		"attribute":      with(func(h *tar.Header) { h.PAXRecords = map[string]string{"SCHILY.xattr.user.note": token} }),
		"link target":    sourceOf(imagetest.Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: "l", Linkname: "/" + token}}),
		"padding":        newSource(padded, padded),
		"after the tar":  newSource(trailed, gzipped(trailed, "")),
		"gzip comment":   newSource(plain, gzipped(plain, token)),
		"second member":  newSource(plain, append(gzipped(plain[:700], ""), gzipped(plain[700:], token)...)),
		"after the gzip": newSource(plain, append(gzipped(plain, ""), token...)),
	}
}

func TestSecretOutsideAnyFileIsFoundAndRemoved(t *testing.T) {
	token := imagetest.Secret("github")
	for name, s := range hidingPlaces(token) {
		l := s.load(t, layer.NewStore(""))[0]
		if len(l.HeaderHits) != 1 {
			t.Errorf("%s: hits %v", name, l.HeaderHits)
		}
		var out bytes.Buffer
		if err := l.Rewrite(t.Context(), &out, nil, true); err != nil || bytes.Contains(out.Bytes(), []byte(token[8:])) {
			t.Errorf("%s: the rewritten layer still holds it, or %v", name, err)
		}
		if after := newSource(out.Bytes(), out.Bytes()).load(t, layer.NewStore(""))[0]; len(after.Entries) != len(l.Entries) {
			t.Errorf("%s: %d entries became %d", name, len(l.Entries), len(after.Entries))
		}
	}
}

func TestLateReadsShareOnePass(t *testing.T) {
	s := sourceOf(file("opt/a", "one"), file("opt/b", "two"), file("opt/c", "three"), file("etc/sudoers", "kept"))
	stack := s.load(t, layer.NewStore(""))
	l := stack[0]
	_, errA := l.Content(0)
	_, errC := l.Sums(2)
	if kept, err := l.Content(3); string(kept) != "kept" || !errors.Is(errA, layer.ErrPending) || !errors.Is(errC, layer.ErrPending) {
		t.Fatalf("before the batch: %q, %v, %v, %v", kept, err, errA, errC)
	}
	if read, err := stack.ReadPending(t.Context()); !read || err != nil {
		t.Fatal(read, err)
	}
	content, _ := l.Content(0)
	if sums, _ := l.Sums(2); string(content) != "one" || sums != layer.SumsOf([]byte("three")) || s.opened.Load() != 2 {
		t.Errorf("after the batch: %q, opened %d times", content, s.opened.Load())
	}
}

func TestLateReadVerifiesAgain(t *testing.T) {
	s := sourceOf(file("opt/a", "one"))
	stack := s.load(t, layer.NewStore(""))
	s.served = sourceOf(file("opt/a", "two")).served
	_, _ = stack[0].Content(0)
	if _, err := stack.ReadPending(t.Context()); err == nil {
		t.Error("a blob that changed between two reads is accepted")
	}
	if content, err := stack[0].Content(0); err == nil {
		t.Errorf("its content is served: %q", content)
	}
}

// FuzzPass checks that any tar that is indexed can be rewritten into one with the same entries.
func FuzzPass(f *testing.F) {
	f.Add(imagetest.Tar(file("etc/sudoers", "root ALL=ALL"), file("d/.wh.x", ""), file(strings.Repeat("n", 120), "#!/bin/sh")))
	f.Fuzz(func(t *testing.T, plain []byte) {
		stack, err := layer.NewStore("").Load(t.Context(), []layer.Blob{newSource(plain, plain).Blob}, nil, nil)
		if err != nil {
			return
		}
		var out bytes.Buffer
		if err := stack[0].Rewrite(t.Context(), &out, nil, false); err != nil {
			t.Fatal(err)
		}
		if after := newSource(out.Bytes(), gzipped(out.Bytes(), "")).load(t, layer.NewStore(""))[0]; len(after.Entries) != len(stack[0].Entries) {
			t.Fatalf("%d entries became %d", len(stack[0].Entries), len(after.Entries))
		}
	})
}
