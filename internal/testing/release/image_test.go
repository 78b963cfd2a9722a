//go:build unix

package release_test

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestTheImagePassesItsOwnCheck(t *testing.T) {
	engine := lab.Docker(t)
	name := engine.BuildRelease(t, lab.BuildCommand(t))
	saved := engine.Run(t, nil, "save", name)
	engine.Run(t, strings.NewReader(saved), "run", "--rm", "--interactive", "--pull=never", "--network=none", name,
		"check", "--strict", "--fail-on=low", "-")

	image := must.Get(tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(saved)), nil }, nil))
	var files []string
	for _, f := range imagetest.TreeOf(t, image).Find(func(f *rootfs.File) bool { return !f.IsDir() }) {
		files = append(files, f.Path())
	}
	want := []string{"/etc/ssl/certs/ca-certificates.crt", "/usr/bin/imgharden", "/usr/share/doc/imgharden/copyright"}
	slices.Sort(files)
	if !slices.Equal(files, want) {
		t.Errorf("the image holds %q", files)
	}
}
