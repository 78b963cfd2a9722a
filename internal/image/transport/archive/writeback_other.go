//go:build !linux

package archive

import "os"

func releasePages(*os.File) {}
