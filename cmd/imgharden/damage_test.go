package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
)

// TestDamagedBlob runs with a cold cache and with one that knows the intact layer.
func TestDamagedBlob(t *testing.T) {
	for name, damage := range map[string]func(blob string, content []byte) error{
		"missing": func(blob string, _ []byte) error { return os.Remove(blob) },
		"cut":     func(blob string, content []byte) error { return os.WriteFile(blob, content[:len(content)/2], 0o600) },
		"swapped": func(blob string, content []byte) error {
			return os.WriteFile(blob, bytes.Replace(content, []byte("before"), []byte("after!"), 1), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			image := imagetest.Image(t, "-- layer plain --\n-- /opt/a --\nbefore\n")
			store, err := layout.Write(filepath.Join(dir, "image"), empty.Index)
			if err == nil {
				err = store.AppendImage(image)
			}
			if err != nil {
				t.Fatal(err)
			}
			run := func(args ...string) (exit int, stdout, stderr string) {
				var errors bytes.Buffer
				cmd := exec.Command("imgharden", args...)
				cmd.Dir = dir
				cmd.Stderr = &errors
				cmd.Env = append(append(os.Environ(), lab.Isolation(dir)...), "XDG_CACHE_HOME="+dir)
				out, _ := cmd.Output()
				return cmd.ProcessState.ExitCode(), string(out), errors.String()
			}
			if exit, stdout, stderr := run("check", "image"); exit != 0 {
				t.Fatalf("the intact image fails: %s%s", stdout, stderr)
			}

			blob := filepath.Join(dir, "image/blobs/sha256", imagetest.Blobs(image)[1].Digest.Hex)
			content, err := os.ReadFile(blob)
			if err == nil {
				err = damage(blob, content)
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, args := range [][]string{{"check", "image", "--no-cache"}, {"check", "image"}, {"fix", "image", "--output=oci:out"}} {
				if exit, stdout, stderr := run(args...); exit != 2 || stdout != "" || !bytes.Contains([]byte(stderr), []byte("hint:")) {
					t.Errorf("%v exits %d: %s%s", args, exit, stdout, stderr)
				}
			}
			if left, _ := filepath.Glob(filepath.Join(dir, "*out*")); len(left) > 0 {
				t.Errorf("fix leaves %v", left)
			}
		})
	}
}
