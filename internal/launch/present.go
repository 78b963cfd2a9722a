package launch

import (
	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// A Present reads the files of a container that exists, as they are now.
type Present interface {
	// Changes returns how its root file system differs from the image's. The paths in
	// wanted, and all below them, are read even where the engine lists no change.
	Changes(image *rootfs.Tree, wanted []string) (*Changes, error)
	// Mounted returns what one of its mounts shows, parents first. A large one gives an error.
	Mounted(m Mount) ([]rootfs.MountedFile, error)
}

// Changes are a container's own files.
type Changes struct {
	// Layer is a plain tar to put on top of the image. It may hold secrets.
	Layer []byte
	// Unread is what could not be read, and may matter.
	Unread doubt.List
	// Skipped lists the large directories of ordinary accounts that were read only in part.
	Skipped []string
}
