package live

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// crowded stands for a container that has gained far more files in one directory than are ever read.
func crowded(t *testing.T, dir string, owner int) (changes *launch.Changes, requests int) {
	names := []string{dir}
	for i := range 2 * archiveEntries {
		names = append(names, fmt.Sprintf("%s/%d", dir, i))
	}
	p := present{container: &launch.Container{}, Files: Files{
		Changes: func(string) ([]string, []string, error) { return names, nil, nil },
		Archive: func(_, name string) (io.ReadCloser, error) {
			requests++
			h := tar.Header{Name: path.Base(name), Mode: 0o755, Typeflag: tar.TypeDir}
			switch {
			case name == dir:
				h.Uid = owner
			case strings.HasPrefix(name, dir):
				h.Typeflag = tar.TypeReg
			case !rootfs.Within(dir, name):
				return nil, fs.ErrNotExist
			}
			return io.NopCloser(bytes.NewReader(imagetest.Tar(imagetest.Entry{Header: h}))), nil
		},
	}}
	changes = must.Get(p.Changes(imagetest.Tree(t, ""), nil))
	return changes, requests
}

func TestALargeHomeIsNotCopiedWhole(t *testing.T) {
	changes, requests := crowded(t, "/home/agent", 1000)
	if requests > 2*accountRequests || len(changes.Unread) > 0 || !slices.Equal(changes.Skipped, []string{"/home/agent"}) {
		t.Errorf("%d requests; unread %v; skipped %v", requests, changes.Unread, changes.Skipped)
	}
}

func TestRootsFilesThatWereNotReadAreADoubt(t *testing.T) {
	if changes, _ := crowded(t, "/opt/tool", 0); len(changes.Unread) != 1 {
		t.Errorf("unread: %v", changes.Unread)
	}
}
