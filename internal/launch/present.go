package launch

import (
	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/capability"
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

// Inside is what a system shows of itself, beyond the settings that any launch has.
type Inside struct {
	// Machine is set if it is no container, so that root has every capability.
	Machine bool
	// Capabilities are those that the agent's own process has.
	Capabilities []capability.Capability
	// Binds are the mounts that show a part of another file system. A source starts at the top of that.
	Binds []Mount
	// Unlisted are the targets of the mounts that allow setuid programs, and were listed only in part.
	Unlisted []string
}
