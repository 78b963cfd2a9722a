package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
)

// A wire carries every request, those for tokens and after redirects included. It decides where
// a request may go, repeats one that failed by chance, and ends one that stalls.
type wire struct {
	base *http.Transport
	// origin is the host that the user named. It is empty for foreign layers.
	origin   string
	insecure bool
	limits   limit.Set
}

func newWire(host string, o Options) (*wire, error) {
	config, err := tlsConfig(host, o)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: 30 * time.Second}
	return &wire{origin: hostname(host), insecure: o.Insecure, limits: o.Limits, base: &http.Transport{
		TLSClientConfig:     config,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true, // A blob must arrive as it is stored.
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     time.Minute,
		ReadBufferSize:      64 << 10,
		WriteBufferSize:     64 << 10,
		Proxy: func(request *http.Request) (*url.URL, error) {
			if isLoopback(request.URL.Hostname()) {
				return nil, nil
			}
			return http.ProxyFromEnvironment(request)
		},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			// These names are trusted with plain HTTP, so no name server may place them elsewhere.
			if host, port, _ := net.SplitHostPort(address); strings.HasSuffix(strings.ToLower(host), ".localhost") {
				address = net.JoinHostPort("localhost", port)
			}
			return dialer.DialContext(ctx, network, address)
		},
	}}, nil
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.Unmap().IsLoopback() || strings.HasSuffix("."+strings.ToLower(host), ".localhost")
}

// permit refuses plain HTTP, and keeps a registry from steering requests at this machine's own services.
func (w *wire) permit(target *url.URL) error {
	host := target.Hostname()
	address, _ := netip.ParseAddr(host)
	address = address.Unmap()
	fromAfar := w.origin != "" && !isLoopback(w.origin)
	switch {
	case host != w.origin && (address.IsLinkLocalUnicast() || address.IsUnspecified() || isLoopback(host) && fromAfar):
		return fault.WithHint(fmt.Errorf("refusing to follow a pointer to the local address %s", host), "copy the image with a tool that you trust with it, and name the copy")
	case target.Scheme != "https" && !w.insecure && !isLoopback(host):
		return fault.WithHint(fmt.Errorf("refusing plain HTTP to %s", target.Host), "if the network is yours, pass --insecure")
	}
	return nil
}

func (w *wire) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := w.permit(request.URL); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		response, err := w.watched(request)
		failure := err
		if err == nil {
			failure = &refusal{status: response.StatusCode, header: response.Header}
		}
		if attempt == attempts || !isTransient(failure) {
			return response, err
		}
		again, ok := replay(request)
		if !ok {
			return response, err
		}
		if response != nil {
			response.Body.Close()
		}
		if err := w.pause(request.Context(), attempt, failure); err != nil {
			return nil, err
		}
		request = again
	}
}

// replay returns a copy of a request that was sent, if its body can be had again.
func replay(request *http.Request) (*http.Request, bool) {
	again := request.Clone(request.Context())
	if request.Body == nil || request.Body == http.NoBody {
		return again, true
	}
	if request.GetBody == nil {
		return nil, false
	}
	var err error
	again.Body, err = request.GetBody()
	return again, err == nil
}

// watched sends a request under a timer that runs only while the other side is waited for.
func (w *wire) watched(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	patience := seconds(w.limits.Of(limit.Stall))
	watch := func() *time.Timer { return time.AfterFunc(patience, func() { cancel(w.limits.Exceeded(limit.Stall)) }) }
	timer := watch()
	request = request.Clone(ctx)
	request.Header.Set("User-Agent", "imgharden")
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = &sentBody{request.Body, timer, patience}
	}
	response, err := w.base.RoundTrip(request)
	timer.Stop()
	if err != nil {
		err = causeOr(ctx, err)
		cancel(nil)
		return nil, err
	}
	timer = watch()
	timer.Stop()
	response.Body = &receivedBody{response.Body, timer, patience, ctx, cancel}
	return response, nil
}

type sentBody struct {
	io.ReadCloser
	timer    *time.Timer
	patience time.Duration
}

func (b *sentBody) Read(p []byte) (int, error) {
	if b.timer.Stop() {
		defer b.timer.Reset(b.patience)
	}
	return b.ReadCloser.Read(p)
}

type receivedBody struct {
	io.ReadCloser
	timer    *time.Timer
	patience time.Duration
	ctx      context.Context
	cancel   context.CancelCauseFunc
}

func (b *receivedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.patience)
	n, err := b.ReadCloser.Read(p)
	b.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = causeOr(b.ctx, err)
	}
	return n, err
}

func (b *receivedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func causeOr(ctx context.Context, err error) error {
	if exceeded, ok := errors.AsType[*limit.Error](context.Cause(ctx)); ok {
		return exceeded
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
