// Floor does the least that a verifying scanner must do with an OCI layout of gzip layers: it
// inflates all layers at once, walks each tar, and hashes the packed and the plain bytes.
// It looks at no content, so its time is the yardstick for imgharden.
package main

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"github.com/imgharden/imgharden/internal/testing/bench/sample"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: floor LAYOUT")
	}
	image, err := sample.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	layers, err := image.Layers()
	if err != nil {
		log.Fatal(err)
	}
	var group errgroup.Group
	for _, l := range layers {
		group.Go(func() error { return walk(l) })
	}
	if err := group.Wait(); err != nil {
		log.Fatal(err)
	}
}

func walk(l v1.Layer) error {
	blob, err := l.Compressed()
	if err != nil {
		return err
	}
	defer blob.Close()
	packed := sha256.New()
	plain := sha256.New()
	inflated, err := gzip.NewReader(bufio.NewReaderSize(io.TeeReader(blob, packed), 1<<20))
	if err != nil {
		return err
	}
	stream := io.TeeReader(inflated, plain)
	buffer := make([]byte, 256<<10)
	for archive := tar.NewReader(stream); err == nil; {
		_, err = archive.Next()
		if err == nil {
			_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, archive, buffer)
		}
	}
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, stream)
	}
	fmt.Printf("%x %x\n", packed.Sum(nil), plain.Sum(nil))
	return err
}
