// Package blob turns content-addressed storage into images, and images into verified blobs.
package blob

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
)

// ErrMissing reports a blob that a source does not hold.
var ErrMissing = errors.New("missing")

// Damaged returns err with the step that fixes a damaged source.
func Damaged(err error) error {
	return fault.WithHint(err, "the image is damaged or incomplete: pull, save or copy it again")
}

// WrongSize reports a blob that is not as long as its descriptor says.
func WrongSize(desc v1.Descriptor, size int64) error {
	if size < desc.Size {
		return Damaged(fmt.Errorf("blob %s is truncated or swapped: it has %d of %d bytes", desc.Digest, size, desc.Size))
	}
	return Damaged(fmt.Errorf("blob %s does not match its digest: it is longer than %d bytes", desc.Digest, desc.Size))
}

// A verifier fails in place of the last bytes of a wrong blob, so that no receiver sees it whole.
type verifier struct {
	io.ReadCloser
	ctx  context.Context
	desc v1.Descriptor
	hash hash.Hash
	read int64
	err  error
}

// openVerified opens a blob that is held to desc, and that stops when ctx ends.
func openVerified(ctx context.Context, desc v1.Descriptor, open func() (io.ReadCloser, error)) (io.ReadCloser, error) {
	hasher, err := v1.Hasher(desc.Digest.Algorithm)
	if err != nil || desc.Size < 0 {
		return nil, Damaged(errors.New("a descriptor lacks its digest or size"))
	}
	source, err := open()
	if err != nil {
		return nil, err
	}
	return &verifier{ReadCloser: source, ctx: ctx, desc: desc, hash: hasher}, nil
}

func (v *verifier) Read(p []byte) (int, error) {
	if v.err == nil {
		v.err = v.ctx.Err()
	}
	if v.err != nil {
		return 0, v.err
	}
	n, err := v.ReadCloser.Read(p)
	v.hash.Write(p[:n])
	v.read += int64(n)
	if err == nil && v.read >= v.desc.Size {
		var extra int64
		extra, err = io.CopyN(io.Discard, v.ReadCloser, 1)
		v.read += extra
	}
	switch ended := errors.Is(err, io.EOF); {
	case v.read > v.desc.Size, ended && v.read < v.desc.Size:
		v.err = WrongSize(v.desc, v.read)
	case ended && hex.EncodeToString(v.hash.Sum(nil)) != v.desc.Digest.Hex:
		v.err = Damaged(fmt.Errorf("blob %s does not match its digest", v.desc.Digest))
	case ended:
		v.err = io.EOF
		return n, io.EOF
	case err == nil:
		return n, nil
	default:
		v.err = err
	}
	return 0, v.err
}
