package userfile

import (
	"os"

	"golang.org/x/sys/windows"
)

// tryLock takes a lock that lasts until the file is closed, unless somebody has it.
func tryLock(f *os.File) bool {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	return windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, new(windows.Overlapped)) == nil
}
