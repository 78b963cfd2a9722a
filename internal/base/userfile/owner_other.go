//go:build !unix

package userfile

import "io/fs"

// Owner returns the owner that a container sees for a file of this machine.
func Owner(fs.FileInfo) (uid, gid int) { return 0, 0 }

// links returns how many names a file is known to have.
func links(fs.FileInfo) uint64 { return 1 }
