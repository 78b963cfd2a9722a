package archive

import (
	"io"
	"os"

	"golang.org/x/sync/errgroup"
)

// syncInterval is large enough that a sync costs little beside the bytes that it writes.
const syncInterval = 32 << 20

// A syncingWriter sends a file to the disk while it is still being written, so that little is left
// to wait for at the end.
type syncingWriter struct {
	file     *os.File
	unsynced int
	syncs    errgroup.Group
}

// fillAndClose also returns the error of an earlier sync, since the system reports a lost write only once.
func fillAndClose(file *os.File, fill func(io.Writer) error) error {
	defer file.Close()
	w := &syncingWriter{file: file}
	w.syncs.SetLimit(1)
	err := fill(w)
	syncErr := w.syncs.Wait()
	if err != nil {
		return err
	}
	if syncErr != nil {
		return syncErr
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return file.Close()
}

func (w *syncingWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.unsynced += n
	if w.unsynced >= syncInterval && w.syncs.TryGo(w.sync) {
		w.unsynced = 0
	}
	return n, err
}

func (w *syncingWriter) sync() error {
	defer releasePages(w.file)
	return w.file.Sync()
}
