//go:build unix

package launch

import (
	"io/fs"
	"syscall"
)

// OwnerOf returns the owner that a container sees for a file of this machine.
func OwnerOf(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}
