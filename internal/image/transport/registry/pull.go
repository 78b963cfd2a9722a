package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
)

const acceptManifests = string(types.OCIImageIndex + ", " + types.DockerManifestList + ", " +
	types.OCIManifestSchema1 + ", " + types.DockerManifestSchema2)

// Pull returns the image or index that ref names. Its parts are fetched under ctx when they are
// needed. foreign is as in [blob.Loader].
func (c *Client) Pull(ctx context.Context, ref name.Reference, foreign blob.Opener) (oci.Artifact, error) {
	raw, claimed, err := c.manifest(ctx, ref.Identifier())
	if statusOf(err) == http.StatusNotFound {
		return nil, fault.WithHint(fmt.Errorf("%s is not found in the registry", ref.Name()), "check the image's name and tag")
	}
	if err != nil {
		return nil, c.explain(err)
	}
	if _, pinned := ref.(name.Digest); pinned {
		claimed = ref.Identifier()
	}
	if _, err := oci.Identify(raw, c.limits); err != nil {
		return nil, err
	}
	if digest, err := v1.NewHash(claimed); err == nil {
		if !blob.FromBytes(v1.Descriptor{Digest: digest, Size: int64(len(raw))}, nil).IsIn(ctx, bytes.NewReader(raw)) {
			return nil, blob.Damaged(fmt.Errorf("manifest %s does not match its digest", digest))
		}
	}
	opener := func(kind string) blob.Opener {
		return func(desc v1.Descriptor) (io.ReadCloser, error) {
			d := &download{ctx: ctx, client: c.http, wire: c.wire, url: c.url(kind + "/" + desc.Digest.String()), desc: desc, explain: c.explain}
			return d.start()
		}
	}
	loader := blob.Loader{Manifest: opener("manifests"), Blob: opener("blobs"), Foreign: foreign, Repository: &c.repository, Limits: c.limits}
	return loader.Parse(raw)
}

// manifest starts again where a download would resume, since a tag may move in between.
func (c *Client) manifest(ctx context.Context, identifier string) (raw []byte, digest string, err error) {
	for attempt := 1; ; attempt++ {
		response, err := send(ctx, c.http, http.MethodGet, c.url("manifests/"+identifier), http.Header{"Accept": {acceptManifests}}, http.StatusOK)
		if err != nil {
			return nil, "", err
		}
		raw, err := blob.ReadAll(response.Body, limit.ManifestSize, c.limits)
		response.Body.Close()
		if err == nil || attempt == attempts || !isTransient(err) {
			return raw, response.Header.Get("Docker-Content-Digest"), err
		}
		if err := c.wire.pause(ctx, attempt, err); err != nil {
			return nil, "", err
		}
	}
}

// Foreign returns an opener that fetches a layer from the URLs in its descriptor, with no login.
func Foreign(ctx context.Context, o Options) (blob.Opener, error) {
	wire, err := newWire("", o)
	if err != nil {
		return nil, err
	}
	wire.base.DisableKeepAlives = true
	explain := func(err error) error { return fmt.Errorf("fetching a foreign layer: %w", err) }
	return func(desc v1.Descriptor) (r io.ReadCloser, err error) {
		for _, url := range desc.URLs {
			d := &download{ctx: ctx, client: &http.Client{Transport: wire}, wire: wire, url: url, desc: desc, explain: explain}
			r, err = d.start()
			if err == nil {
				break
			}
		}
		return r, err
	}, nil
}

// A download is one blob's bytes, each once, over as many connections as it takes.
type download struct {
	ctx     context.Context
	client  *http.Client
	wire    *wire
	url     string
	desc    v1.Descriptor
	explain func(error) error

	body   io.ReadCloser
	offset int64
	// repeated is how many bytes at the start of body were already handed out.
	repeated int64
	// failures counts the cuts since the last new byte.
	failures int
	err      error
}

func (d *download) start() (io.ReadCloser, error) {
	err := d.connect()
	if statusOf(err) == http.StatusNotFound {
		return nil, blob.Damaged(fmt.Errorf("blob %s is %w", d.desc.Digest, blob.ErrMissing))
	}
	if err != nil {
		return nil, d.explain(err)
	}
	return d, nil
}

func (d *download) connect() error {
	header := http.Header{"Accept": {acceptManifests + ", */*"}}
	if d.offset > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	}
	response, err := send(d.ctx, d.client, http.MethodGet, d.url, header, http.StatusOK, http.StatusPartialContent)
	if err != nil {
		return err
	}
	var from int64
	if response.StatusCode == http.StatusPartialContent {
		if _, err := fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-", &from); err != nil || from < 0 || from > d.offset {
			response.Body.Close()
			return blob.Damaged(fmt.Errorf("the registry sent the wrong part of blob %s", d.desc.Digest))
		}
	}
	d.body = response.Body
	d.repeated = d.offset - from
	return nil
}

func (d *download) Read(p []byte) (int, error) {
	for d.err == nil && len(p) > 0 {
		n, err := d.body.Read(p)
		skipped := int(min(d.repeated, int64(n)))
		d.repeated -= int64(skipped)
		n -= skipped
		if n > 0 {
			copy(p, p[skipped:skipped+n])
			d.offset += int64(n)
			d.failures = 0
		}
		switch {
		case d.offset > d.desc.Size:
			n = 0
			d.err = blob.WrongSize(d.desc, d.offset)
		case err != nil && d.offset == d.desc.Size:
			d.err = io.EOF
		case err != nil:
			d.err = d.resume(err)
		}
		if n > 0 {
			return n, nil
		}
	}
	return 0, d.err
}

func (d *download) resume(cut error) error {
	d.body.Close()
	if !isTransient(cut) {
		return d.explain(cut)
	}
	d.failures++
	if d.failures == attempts {
		if errors.Is(cut, io.EOF) {
			return blob.WrongSize(d.desc, d.offset)
		}
		return fault.WithHint(fmt.Errorf("the download of blob %s broke off %d times at byte %d: %s", d.desc.Digest, attempts, d.offset, cut.Error()),
			"check the network, and try again")
	}
	var err error
	if d.failures > 1 {
		err = d.wire.pause(d.ctx, d.failures-1, cut)
	}
	if err == nil {
		err = d.connect()
	}
	if statusOf(err) == http.StatusRequestedRangeNotSatisfiable {
		return blob.WrongSize(d.desc, d.offset)
	}
	if err != nil {
		return d.explain(err)
	}
	return nil
}

func (d *download) Close() error { return d.body.Close() }
