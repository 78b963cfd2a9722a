//go:build !unix

package launch

import "io/fs"

// OwnerOf returns the owner that a container sees for a file of this machine.
func OwnerOf(fs.FileInfo) (uid, gid int) { return 0, 0 }
