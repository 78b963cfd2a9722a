package transport

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"regexp"
	"sync"

	"github.com/moby/moby/api/types/container"

	"github.com/imgharden/imgharden/internal/image/transport/engine"
)

// An unpackedImage takes single files of an image out of a container that is never started.
type unpackedImage struct {
	client *engine.Client
	id     string

	once      sync.Once
	container string
	err       error
}

// enginesOwn matches the paths at which a container does not show the image's file.
var enginesOwn = regexp.MustCompile(`^/(etc/(hosts|hostname|resolv\.conf|mtab)$|\.dockerenv$|(dev|proc|sys|run)/)`)

var errNotUnpacked = errors.New("the engine does not show that file of the image")

func (u *unpackedImage) open(ctx context.Context, path string, size int64) (io.ReadCloser, error) {
	if enginesOwn.MatchString(path) {
		return nil, errNotUnpacked
	}
	u.once.Do(func() {
		// Should anybody start it, there is no such program.
		config := container.Config{Image: u.id, Entrypoint: []string{"/dev/null/none"}, User: "0", WorkingDir: "/"}
		u.container, u.err = u.client.Create(ctx, config, container.HostConfig{})
	})
	if u.err != nil {
		return nil, u.err
	}
	stream, err := u.client.Archive(ctx, u.container, path)
	if err != nil {
		return nil, err
	}
	archive := tar.NewReader(stream)
	if header, err := archive.Next(); err != nil || header.Typeflag != tar.TypeReg || header.Size != size {
		stream.Close()
		return nil, errNotUnpacked
	}
	return struct {
		io.Reader
		io.Closer
	}{archive, stream}, nil
}

func (u *unpackedImage) Close() error {
	u.once.Do(func() { u.err = errNotUnpacked })
	if u.container == "" {
		return nil
	}
	defer u.client.Close()
	return u.client.Remove(context.Background(), u.container)
}
