package registry

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"golang.org/x/sync/errgroup"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
)

// CheckLogin sees that the registry takes the login for a push, and changes nothing in it.
func (c *Client) CheckLogin(ctx context.Context) error {
	c.login.need(c.repository.Scope(transport.PushScope))
	// A token for one repository need not open any other path, so getting it is the whole test.
	if _, err := c.login.authorization(ctx); err != nil || !strings.EqualFold(c.login.challenge.Scheme, "basic") {
		return c.explain(err)
	}
	response, err := send(ctx, c.http, http.MethodGet, c.scheme+"://"+c.repository.RegistryStr()+"/v2/", nil, http.StatusOK)
	if err != nil {
		return c.explain(err)
	}
	return response.Body.Close()
}

// Push uploads a bundle. The tag is set by the last request, so a push that fails moves none.
func (c *Client) Push(ctx context.Context, tag name.Tag, bundle blob.Bundle) error {
	for _, b := range bundle.Blobs {
		if c.canMount(b) {
			c.login.need(b.Repository.Scope(transport.PullScope))
		}
	}
	c.login.need(c.repository.Scope(transport.PushScope))
	group, uploads := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, b := range bundle.Blobs {
		// By its licence such a layer stays at its URLs.
		if b.MediaType.IsDistributable() || len(b.URLs) == 0 {
			group.Go(func() error { return c.pushBlob(uploads, b) })
		}
	}
	if err := group.Wait(); err != nil {
		return c.explain(err)
	}
	for i, manifest := range bundle.Manifests {
		identifier := manifest.Digest.String()
		if i == len(bundle.Manifests)-1 {
			if err := ctx.Err(); err != nil {
				return err
			}
			// Once this request is sent the tag may have moved, so its outcome is awaited.
			identifier = tag.TagStr()
			ctx = context.WithoutCancel(ctx)
		}
		if err := c.pushManifest(ctx, identifier, manifest); err != nil {
			return c.explain(err)
		}
	}
	return nil
}

func (c *Client) canMount(b blob.Blob) bool {
	return b.Repository != nil && SameRegistry(b.Repository.Registry, c.repository.Registry) &&
		b.Repository.RepositoryStr() != c.repository.RepositoryStr()
}

// SameRegistry compares registries under the spellings that are known to mean one host.
func SameRegistry(a, b name.Registry) bool {
	return canonicalHost(a.RegistryStr()) == canonicalHost(b.RegistryStr())
}

func canonicalHost(host string) string {
	address := url.URL{Host: strings.ToLower(host)}
	host = strings.TrimSuffix(address.Hostname(), ".")
	port := address.Port()
	switch {
	case isLoopback(host):
		host = "localhost"
	case host == "registry-1.docker.io":
		host = name.DefaultRegistry
	}
	return host + ":" + cmp.Or(port, "443")
}

func (c *Client) pushBlob(ctx context.Context, b blob.Blob) error {
	// Some registries refuse this question to an account that may only push.
	response, err := send(ctx, c.http, http.MethodHead, c.url("blobs/"+b.Digest.String()), nil, http.StatusOK)
	if err == nil {
		return response.Body.Close()
	}
	if statusOf(err) == 0 {
		return err
	}
	for attempt := 1; ; attempt++ {
		location, err := c.startUpload(ctx, b)
		if location == nil {
			return err
		}
		err = c.upload(ctx, location, b)
		if err == nil {
			return nil
		}
		// The login has renewed a token that expired, but could not send the body again.
		expired := attempt == 1 && statusOf(err) == http.StatusUnauthorized
		if attempt == attempts || fault.Hint(err) != "" || !isTransient(err) && !expired {
			return err
		}
		if err := c.wire.pause(ctx, attempt, err); err != nil {
			return err
		}
	}
}

// startUpload returns where to send the blob, or nil if the registry has mounted it.
func (c *Client) startUpload(ctx context.Context, b blob.Blob) (*url.URL, error) {
	address := c.url("blobs/uploads/")
	if c.canMount(b) {
		mount := url.Values{"mount": {b.Digest.String()}, "from": {b.Repository.RepositoryStr()}}
		response, err := send(ctx, c.http, http.MethodPost, address+"?"+mount.Encode(), nil, http.StatusCreated, http.StatusAccepted)
		if err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusCreated {
				return nil, nil
			}
			return response.Location()
		}
	}
	response, err := send(ctx, c.http, http.MethodPost, address, nil, http.StatusAccepted)
	if err != nil {
		return nil, err
	}
	response.Body.Close()
	return response.Location()
}

func (c *Client) upload(ctx context.Context, location *url.URL, b blob.Blob) error {
	body, err := b.Open(ctx)
	if err != nil {
		return err
	}
	source := &recordingReader{ReadCloser: body}
	request, err := http.NewRequestWithContext(ctx, http.MethodPatch, location.String(), source)
	if err != nil {
		body.Close()
		return withoutURL(err)
	}
	request.ContentLength = b.Size
	request.Header.Set("Content-Type", "application/octet-stream")
	response, err := do(c.http, request, http.StatusAccepted, http.StatusNoContent, http.StatusCreated)
	if err == nil {
		response.Body.Close()
	}
	if failed := source.failure.Load(); failed != nil {
		return *failed
	}
	if err != nil {
		return err
	}
	if next, err := response.Location(); err == nil {
		location = next
	}
	query := location.Query()
	query.Set("digest", b.Digest.String())
	location.RawQuery = query.Encode()
	response, err = send(ctx, c.http, http.MethodPut, location.String(), nil, http.StatusCreated)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// A recordingReader keeps the source's error, which net/http would pass off as the network's.
type recordingReader struct {
	io.ReadCloser
	failure atomic.Pointer[error]
}

func (r *recordingReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if fault.Hint(err) != "" {
		r.failure.Store(&err)
	}
	return n, err
}

func (c *Client) pushManifest(ctx context.Context, identifier string, manifest blob.Blob) error {
	var raw bytes.Buffer
	if err := manifest.CopyTo(ctx, &raw); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, c.url("manifests/"+identifier), &raw)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", string(manifest.MediaType))
	response, err := do(c.http, request, http.StatusCreated, http.StatusOK, http.StatusAccepted)
	if err != nil {
		return err
	}
	response.Body.Close()
	if stored := response.Header.Get("Docker-Content-Digest"); strings.HasPrefix(stored, manifest.Digest.Algorithm+":") && stored != manifest.Digest.String() {
		return fault.WithHint(fmt.Errorf("the registry stored manifest %s as %.80q", manifest.Digest, stored),
			"it changes what it is sent, so check the pushed image before you use it")
	}
	return nil
}
