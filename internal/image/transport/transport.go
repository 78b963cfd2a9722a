// Package transport turns image names into images, and writes images to names.
//
// Names follow skopeo. An image is read from its exact bytes, and its layers are opened only on
// demand. A write verifies every blob that it copies, and happens whole or not at all.
package transport

import (
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/transport/archive"
	"github.com/imgharden/imgharden/internal/image/transport/registry"
)

// Options are the user's settings for reading and writing. The zero value is the safe default.
type Options struct {
	// Insecure allows a registry plain HTTP and any certificate.
	Insecure bool
	// ForeignLayers allows following the URLs in a manifest.
	ForeignLayers bool
	// CAFile holds certificate authorities to trust beside the system's.
	CAFile string
	// Platform is the one that the user asked for, if any.
	Platform *v1.Platform
	Limits   limit.Set
	// Memory spares saving an engine's image again. It may be nil.
	Memory Memory
	// Stdin is what the name "-" reads.
	Stdin io.Reader
	// Warn is told of trouble that the run can go on after.
	Warn func(string)
}

func (o Options) warn(message string) {
	if o.Warn != nil {
		o.Warn(message)
	}
}

func (o Options) registry() registry.Options {
	return registry.Options{Insecure: o.Insecure, CAFile: o.CAFile, Limits: o.Limits, Warn: o.warn}
}

// interruptedOr reports an interrupt in place of the failure that it caused.
func interruptedOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// IsImage says whether path is an existing file or directory that is meant as an image, by its
// content. [Open] may still find it damaged.
func IsImage(path string) bool { return archive.Detect(path) }
