package archive

import (
	"os"

	"golang.org/x/sys/unix"
)

// releasePages lets the kernel reuse the memory of what is on the disk, in place of gigabytes of fresh pages.
func releasePages(file *os.File) {
	_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) // only advice
}
