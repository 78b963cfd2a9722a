package archive

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
)

// Detect says whether path is meant as an image, sound or not: a layout, an unpacked save, a tar
// or a compressed file. A pipe counts too, since a look would consume it.
func Detect(path string) bool {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return false
	case info.IsDir():
		return isLayout(path) || isUnpackedSave(path)
	case !info.Mode().IsRegular():
		return info.Mode()&fs.ModeNamedPipe != 0
	}
	open := func() (io.ReadCloser, error) { return os.Open(path) }
	if format, err := blob.Sniff(open); err != nil || format != decompress.Plain {
		return err == nil
	}
	file, err := open()
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = tar.NewReader(file).Next()
	return err == nil || errors.Is(err, tar.ErrInsecurePath)
}

func isLayout(path string) bool {
	return exists(filepath.Join(path, markerFile)) || exists(filepath.Join(path, indexFile)) && exists(filepath.Join(path, "blobs"))
}

func isUnpackedSave(path string) bool {
	a, err := OpenDir(path, nil)
	if err != nil {
		return false
	}
	defer a.Close()
	saved, err := a.readLegacy()
	return err == nil && len(saved) > 0 && saved[0].Config != ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
