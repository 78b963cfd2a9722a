//go:build linux

package transport

import (
	"bytes"
	"os"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgharden/imgharden/internal/image/oci/ocitest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// A limit on the size of files stands in for a full disk, which only root could set up.
func TestAFullDiskLeavesNoTrace(t *testing.T) {
	workIn(t)
	const room = 64 << 20 // More than the files of the test runner itself, which share the limit.
	data := make([]byte, room+1)
	large := ocitest.Image("linux/amd64", ocitest.Blob("application/vnd.oci.image.layer.v1.tar", data, must.Get(ocitest.Layer("a", "plain").DiffID())))
	write(t, "oci:old:v1", single("old"))
	before := snapshot()
	var usual syscall.Rlimit
	must.Do(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must.Do(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: usual.Max}))
	defer func() { must.Do(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }()
	for _, name := range []string{"oci:new", "oci:old:v1", "docker-archive:new.tar"} {
		_, err := tryWrite(t, name, nil, large, Options{})
		ocitest.WantError(t, err, "make room")
	}
	ocitest.WantError(t, tryRead(t, "-", Options{Stdin: bytes.NewReader(ocitest.Tar(ocitest.File{Name: "layer", Data: data}))}), "make room in "+os.TempDir())
	if diff := cmp.Diff(before, snapshot()); diff != "" {
		t.Error(diff)
	}
}
