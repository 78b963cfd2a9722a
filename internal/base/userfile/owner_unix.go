//go:build unix

package userfile

import (
	"io/fs"
	"syscall"
)

// Owner returns the owner that a container sees for a file of this machine.
func Owner(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// links returns how many names a file has.
func links(info fs.FileInfo) uint64 {
	return uint64(info.Sys().(*syscall.Stat_t).Nlink) //nolint:unconvert // Its type differs between systems.
}
