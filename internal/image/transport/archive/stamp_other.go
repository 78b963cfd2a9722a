//go:build !unix

package archive

import "os"

// stampOf returns nothing, since any program can set a file's times here.
func stampOf(*os.File) string { return "" }
