package layer_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

// run is one process: it loads a layer, reads all its files, and saves what it learnt.
func run(t *testing.T, dir string, s *source) *layer.Layer {
	t.Helper()
	store := layer.NewStore(dir)
	stack := s.load(t, store)
	for more := true; more; {
		for i := range stack[0].Entries {
			_, _ = stack[0].Content(i)
		}
		var err error
		more, err = stack.ReadPending(t.Context())
		if err != nil {
			t.Error(err)
		}
	}
	store.Save(stack)
	return stack[0]
}

func cacheFiles(t *testing.T, dir string) map[string][]byte {
	names, _ := filepath.Glob(filepath.Join(dir, "*"))
	files := map[string][]byte{}
	for _, name := range names {
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		files[name] = content
	}
	return files
}

func TestCachedLayerIsNotOpened(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cache")
	s := sourceOf(file("etc/sudoers", "kept"), file("opt/late", "read later"))
	cold := run(t, dir, s)
	s.opened.Store(0)
	warm := run(t, dir, s)
	if late, _ := warm.Content(1); s.opened.Load() != 0 || string(late) != "read later" || !cmp.Equal(cold.Index, warm.Index) {
		t.Errorf("opened %d times, late read %q\n%s", s.opened.Load(), late, cmp.Diff(cold.Index, warm.Index))
	}
	if info, _ := os.Stat(dir); runtime.GOOS != "windows" && info.Mode().Perm() != 0o700 {
		t.Errorf("the cache has mode %v", info.Mode())
	}

	s.DiffID = s.Digest
	if _, err := layer.NewStore(dir).Load(t.Context(), []layer.Blob{s.Blob}, nil, nil); err == nil {
		t.Error("the cache vouches for a diffID that it never verified")
	}
}

func TestDamagedEntryIsAMiss(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"empty":   func([]byte) []byte { return nil },
		"cut":     func(b []byte) []byte { return b[:len(b)/2] },
		"altered": func(b []byte) []byte { return bytes.Replace(b, []byte("NOPASSWD"), []byte("  PASSWD"), 1) },
	} {
		dir := t.TempDir()
		s := sourceOf(file("etc/sudoers", "agent ALL=NOPASSWD: ALL"))
		run(t, dir, s)
		for file, content := range cacheFiles(t, dir) {
			if err := os.WriteFile(file, damage(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if content, _ := run(t, dir, s).Content(0); s.opened.Load() != 2 || !bytes.Contains(content, []byte("NOPASSWD")) {
			t.Errorf("%s: opened %d times, read %q", name, s.opened.Load(), content)
		}
	}
}

func TestCacheHoldsNoSecret(t *testing.T) {
	token := imagetest.Secret("github")
	hash := "$6$" + strings.Repeat("s", 8) + "$" + strings.Repeat("Ab3/", 21) + "xy"
	script := file("start", "#!/usr/bin/env -S TOKEN="+token+" sh\n")
	script.Mode = 0o755
	sources := hidingPlaces(token)
	sources["files"] = sourceOf(script, file("etc/sudoers", "# "+token), file("etc/shadow", "root:OldDesHash123:::"),
		file("etc/pam.d/x", "# "+hash), file("setup.sh", "#!/bin/sh\necho root:hunter2hunter2 | chpasswd\n"))
	dir := t.TempDir()
	for _, s := range sources {
		run(t, dir, s)
	}
	files := cacheFiles(t, dir)
	for _, content := range files {
		for _, value := range []string{token[8:], hash, "OldDesHash123", "hunter2"} {
			if bytes.Contains(content, []byte(value)) {
				t.Errorf("the cache holds %q", value)
			}
		}
	}
	if len(files) == 0 {
		t.Error("nothing was cached")
	}
}

func TestCacheThatOthersCanWriteIsNotUsed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("modes say nothing here")
	}
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	run(t, dir, sourceOf(file("a", "x")))
	if len(cacheFiles(t, dir)) > 0 {
		t.Error("it was written")
	}
}

func TestParallelRunsLeaveOneEntry(t *testing.T) {
	dir := t.TempDir()
	s := sourceOf(file("etc/sudoers", "kept"))
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() { run(t, dir, s) })
	}
	runs.Wait()
	s.opened.Store(0)
	run(t, dir, s)
	if len(cacheFiles(t, dir)) != 1 || s.opened.Load() != 0 {
		t.Errorf("%d files, opened %d times", len(cacheFiles(t, dir)), s.opened.Load())
	}
}

func TestOnlyHarmlessDocumentsAreRemembered(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cache")
	for document, want := range map[string]bool{
		`{"Env": ["PATH=/usr/bin"], "n": 1}`:                                   true,
		`{"Env": ["A=` + imagetest.Secret("github") + `"]}`:                    false,
		`{"history": [{"created_by": "RUN echo \"root:hunter\" | chpasswd"}]}`: false,
	} {
		layer.NewStore(dir).Remember(document, []byte(document))
		if got := layer.NewStore(dir).Recall(document); (string(got) == document) != want {
			t.Errorf("%s is recalled as %q", document, got)
		}
	}
}
