//go:build unix

package archive

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// stampOf returns what changes whenever the file does, or nothing if that cannot be told. It goes
// by the change time, which unlike the modification time no program can set back.
func stampOf(file *os.File) string {
	var stat unix.Stat_t
	// File systems count time in ticks, and a second change within one would not show.
	const coarsestTick = 2 * time.Second
	if unix.Fstat(int(file.Fd()), &stat) != nil || time.Since(time.Unix(stat.Ctim.Unix())) < coarsestTick {
		return ""
	}
	return fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano())
}
