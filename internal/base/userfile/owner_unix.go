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
