package spool

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// create has the system delete the file with its last handle, as an open file cannot be unlinked.
func create() (*os.File, error) {
	name := filepath.Join(os.TempDir(), "imgharden-"+rand.Text())
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
