package layer

import (
	"context"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/oci"
)

// verifyCopy hashes a local blob whose index is known already. The index is true of the digest,
// but this file may only claim to have that.
func (r *record) verifyCopy(ctx context.Context, blob Blob) error {
	local, isLocal := blob.Source.(oci.LocalLayer)
	r.mu.Lock()
	verified := local == r.lastCopy || slices.Contains(r.Stamps, local.Stamp)
	r.mu.Unlock()
	if !isLocal || verified {
		return nil
	}
	hash, err := v1.Hasher(blob.Digest.Algorithm)
	if err != nil {
		return err
	}
	source, err := local.Compressed()
	if err != nil {
		return err
	}
	defer source.Close()
	packed := &measured{Reader: source, hash: hash}
	for buffer := make([]byte, chunkSize); !packed.ended && err == nil; err = ctx.Err() {
		if _, err := packed.Read(buffer); err != nil && !packed.ended {
			return err
		}
	}
	return packed.verify(blob, err)
}

// noteCopy remembers that the blob's file was verified.
func (r *record) noteCopy(blob Blob) {
	const remembered = 8
	local, _ := blob.Source.(oci.LocalLayer)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastCopy = local
	if local.Stamp != "" && !slices.Contains(r.Stamps, local.Stamp) {
		r.Stamps = append(r.Stamps[max(0, len(r.Stamps)+1-remembered):], local.Stamp)
		r.saved = false
	}
}
