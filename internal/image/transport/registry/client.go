// Package registry pulls and pushes images.
//
// It sends its own requests, because go-containerregistry's client does not resume a download,
// heed Retry-After or time out, and sends logins in clear to any private address.
package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
)

// Options say how far a registry is trusted.
type Options struct {
	// Insecure allows plain HTTP and any certificate.
	Insecure bool
	// CAFile holds authorities to trust beside the system's.
	CAFile string
	Limits limit.Set
	// Warn must not be nil.
	Warn func(string)
}

// A Client talks to one repository.
type Client struct {
	repository name.Repository
	scheme     string
	http       *http.Client
	wire       *wire
	login      *login
	limits     limit.Set
}

// Connect finds the login for a repository and sees that its registry answers.
func Connect(ctx context.Context, repository name.Repository, o Options) (*Client, error) {
	host := repository.RegistryStr()
	wire, err := newWire(host, o)
	if err != nil {
		return nil, err
	}
	c := &Client{repository: repository, scheme: "https", wire: wire, limits: o.Limits}
	c.login = &login{host: host, wire: wire, credentials: findLogin(ctx, repository, o), scopes: []string{repository.Scope(transport.PullScope)}}
	c.http = &http.Client{Transport: c.login}
	pinged := repository.Registry
	if o.Insecure || isLoopback(hostname(host)) {
		pinged, err = name.NewRegistry(host, name.Insecure)
		if err != nil {
			return nil, err
		}
	}
	challenge, err := transport.Ping(ctx, pinged, wire)
	if err != nil {
		c.Close()
		return nil, c.explain(err)
	}
	c.login.challenge = *challenge
	if challenge.Insecure {
		c.scheme = "http"
	}
	return c, nil
}

// Close ends the client's idle connections. It can be used again after that.
func (c *Client) Close() error {
	c.wire.base.CloseIdleConnections()
	return nil
}

func (c *Client) url(path string) string {
	return fmt.Sprintf("%s://%s/v2/%s/%s", c.scheme, c.repository.RegistryStr(), c.repository.RepositoryStr(), path)
}

// send makes a request without a body, and returns the response if it has one of the statuses.
func send(ctx context.Context, client *http.Client, method, url string, header http.Header, statuses ...int) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	if header != nil {
		request.Header = header
	}
	return do(client, request, statuses...)
}

func do(client *http.Client, request *http.Request, statuses ...int) (*http.Response, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	if err := transport.CheckError(response, statuses...); err != nil {
		response.Body.Close()
		return nil, refusalOf(err, response.Header)
	}
	return response, nil
}

// withoutURL drops the URL from an error, because its query may be signed.
func withoutURL(err error) error {
	if failed, ok := err.(*url.Error); ok { //nolint:errorlint // Only the outermost error is taken off.
		return failed.Err
	}
	return err
}

// A refusal is an answer with the wrong status.
type refusal struct {
	status int
	header http.Header
	reason string
}

func (r *refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%d %s %s", r.status, http.StatusText(r.status), r.reason))
}

// refusalOf keeps only the protocol's own fields of an answer: a page may echo a request's login.
func refusalOf(err error, header http.Header) error {
	answer, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return err
	}
	r := &refusal{status: answer.StatusCode, header: header}
	if len(answer.Errors) > 0 {
		r.reason = fmt.Sprintf("(%.200q)", string(answer.Errors[0].Code)+": "+answer.Errors[0].Message)
	}
	return r
}

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

// explain names the registry in an error, and adds the step that most likely fixes it.
func (c *Client) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	host := c.repository.RegistryStr()
	if exceeded, ok := errors.AsType[*limit.Error](err); ok && exceeded.Name == limit.Stall {
		return fmt.Errorf("%s stalled and timed out: %w", host, exceeded)
	}
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.WithHint(fmt.Errorf("%s: %w", host, unverified), "for a private certificate authority, pass --ca-file FILE")
	}
	if fault.Hint(err) != "" {
		return err
	}
	if exceeded, ok := errors.AsType[*limit.Error](err); ok { // Among the errors of a ping by both schemes.
		return fault.WithHint(err, "%s", exceeded.Hint())
	}
	err = refusalOf(err, nil)
	switch statusOf(err) {
	case http.StatusUnauthorized, http.StatusForbidden:
		if c.login.credentials == nil {
			return fault.WithHint(fmt.Errorf("%s denies access without a login: %w", host, err),
				"check the image's name; if it is private, run docker login %s", host)
		}
		return fault.WithHint(fmt.Errorf("%s refused the login: %w", host, err),
			"check the image's name and the account's rights, or run docker login %s again", host)
	case http.StatusTooManyRequests:
		if c.login.credentials == nil {
			return fault.WithHint(fmt.Errorf("%s answered %w", host, err), "a login raises the limit: run docker login %s, or try again later", host)
		}
		return fault.WithHint(fmt.Errorf("%s answered %w", host, err), "the account's limit is reached; try again later")
	case http.StatusNotFound:
		return fault.WithHint(fmt.Errorf("%s: %w", host, err), "check the image's name and tag")
	case 0:
		return fault.WithHint(fmt.Errorf("cannot reach %s: %w", host, withoutURL(err)),
			"check the name and the network; a registry without TLS needs --insecure")
	default:
		return fault.WithHint(fmt.Errorf("%s answered %w", host, err), "try again later, or see the registry's log")
	}
}
