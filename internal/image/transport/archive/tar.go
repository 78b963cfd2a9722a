package archive

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/imgharden/imgharden/internal/base/decompress"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/spool"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
)

// ErrNotImage reports input that is no image archive at all.
var ErrNotImage = errors.New("not an image")

func notImage(reason string) error {
	return fault.WithHint(fmt.Errorf("%w: %s", ErrNotImage, reason),
		"name an OCI layout or its tar, or an archive from docker save (not docker export)")
}

// A tarball reads the members of a tar in place.
type tarball struct {
	data io.ReaderAt
	io.Closer
	members map[string]member
	limits  limit.Set
	// fileStamp is empty for a stream.
	fileStamp string
}

type member struct {
	offset, size int64
	// link is the clean name that a symbolic link leads to.
	link    string
	regular bool
}

// OpenFile reads a plain tar in place, and any other file as a stream. The file must stay open.
func OpenFile(ctx context.Context, file *os.File, limits limit.Set) (*Archive, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil || !info.Mode().IsRegular() {
		return OpenStream(ctx, file, limits)
	}
	data := io.NewSectionReader(file, start, info.Size()-start)
	head := make([]byte, decompress.SniffSize)
	if n, _ := data.ReadAt(head, 0); decompress.Sniff(head[:n]) != decompress.Plain {
		return OpenStream(ctx, data, limits)
	}
	t := &tarball{data: data, Closer: io.NopCloser(nil), limits: limits, fileStamp: stampOf(file)}
	err = t.list(data, func() int64 {
		offset, _ := data.Seek(0, io.SeekCurrent)
		return offset
	})
	if err != nil {
		return nil, err
	}
	return &Archive{t, limits}, nil
}

// OpenStream spools a tar, which may be compressed. Input that is none fails at its first block.
func OpenStream(ctx context.Context, r io.Reader, limits limit.Set) (*Archive, error) {
	stream := userfile.Interruptible(ctx, r)
	defer stream.Close()
	plain, format, err := decompress.NewReader(stream, limits)
	if err != nil {
		return nil, damagedTar(err)
	}
	defer plain.Close()
	bound := limit.LayerSize
	if format != decompress.Plain {
		bound = limit.ArchiveExpansion
		if !format.Opened() {
			return nil, fault.WithHint(fmt.Errorf("the archive is compressed with %s", format),
				"only gzip and zstd are opened: decompress it, and pipe the tar to -")
		}
	}
	file, err := spool.New()
	if err != nil {
		return nil, err
	}
	t := &tarball{data: file, Closer: file, limits: limits}
	if err := t.spool(plain, file, bound); err != nil {
		file.Close()
		return nil, err
	}
	return &Archive{t, limits}, nil
}

func (t *tarball) spool(r io.Reader, file *spool.File, bound limit.Name) error {
	bounded := &io.LimitedReader{R: r, N: t.limits.Of(bound)}
	buffered := bufio.NewReaderSize(io.TeeReader(bounded, file), 1<<20)
	err := t.list(buffered, func() int64 { return file.Size() - int64(buffered.Buffered()) })
	if bounded.N == 0 {
		return t.limits.Exceeded(bound)
	}
	if err != nil {
		return err
	}
	// The padding is read so that a checksum is verified and a writer sees no broken pipe.
	if _, err := io.CopyN(io.Discard, buffered, 16<<20); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, decompress.ErrTrailing) {
		return damagedTar(err)
	}
	return nil
}

// list notes where each member lies. As when an engine unpacks the tar, the last of a name wins.
func (t *tarball) list(r io.Reader, offset func() int64) error {
	const perMember = 256
	t.members = map[string]member{}
	reader := tar.NewReader(r)
	for held := int64(0); ; {
		header, err := reader.Next()
		switch {
		case err == io.EOF && held == 0:
			return notImage("it is empty")
		case err == io.EOF:
			return nil
		case held == 0 && (errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF)):
			return notImage("it is no tar archive, or is cut short")
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return damagedTar(err)
		}
		held += int64(perMember + len(header.Name) + len(header.Linkname))
		if err := t.limits.Check(limit.IndexSize, held); err != nil {
			return err
		}
		if err := t.add(header, offset()); err != nil {
			return err
		}
	}
}

func (t *tarball) add(header *tar.Header, offset int64) error {
	if err := t.limits.Check(limit.PathLength, int64(max(len(header.Name), len(header.Linkname)))); err != nil {
		return err
	}
	name := clean(header.Name)
	for parent := path.Dir(name); parent != "/"; parent = path.Dir(parent) {
		// An engine would unpack it over another member, and so load what was not checked.
		if t.members[parent].link != "" {
			return blob.Damaged(fmt.Errorf("the archive's member %q lies below a link", header.Name))
		}
	}
	switch header.Typeflag {
	case tar.TypeReg:
		t.members[name] = member{offset: offset, size: header.Size, regular: !isSparse(header)}
	case tar.TypeLink:
		t.members[name] = t.members[clean(header.Linkname)]
	case tar.TypeSymlink:
		target := header.Linkname
		if !path.IsAbs(target) {
			target = path.Dir(name) + "/" + target
		}
		t.members[name] = member{link: clean(target)}
	default:
		t.members[name] = member{}
	}
	return nil
}

func (t *tarball) open(name string) (io.ReadCloser, int64, error) {
	m, ok := t.members[clean(name)]
	for depth := int64(1); m.link != ""; depth++ {
		if err := t.limits.Check(limit.LinkDepth, depth); err != nil {
			return nil, 0, err
		}
		m, ok = t.members[m.link]
	}
	if !ok {
		return nil, 0, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	if !m.regular {
		return nil, 0, fault.WithHint(fmt.Errorf("the archive's member %q is sparse, or no regular file", name),
			"unpack the archive, and name the directory")
	}
	return io.NopCloser(io.NewSectionReader(t.data, m.offset, m.size)), m.size, nil
}

func (t *tarball) stamp(name string) string {
	if t.fileStamp == "" {
		return ""
	}
	return t.fileStamp + " " + name
}

// clean gives each member one spelling, and copies it so that a large header is not kept alive.
func clean(name string) string { return strings.Clone(path.Clean("/" + name)) }

func isSparse(header *tar.Header) bool {
	return header.PAXRecords["GNU.sparse.major"] != "" || header.PAXRecords["GNU.sparse.map"] != ""
}

func damagedTar(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return blob.Damaged(errors.New("the archive is truncated"))
	}
	return blob.Damaged(fmt.Errorf("reading the archive: %w", err))
}
