// Package engine talks to Docker or podman through the Docker Engine API.
package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/cli/cli/connhelper/commandconn"

	"github.com/imgharden/imgharden/internal/base/fault"
)

var (
	// ErrNoEngine reports that none is configured, and none listens in a usual place.
	ErrNoEngine = errors.New("no container engine is found")
	// ErrNotFound reports an image, a container or a network that the engine does not have.
	ErrNotFound = errors.New("not found in the local engine")
)

const (
	startHint = "start Docker or podman's socket, or set DOCKER_HOST; docker://NAME and oci:DIR need no engine"
	// answerTime bounds a question. A save or a load may be silent for minutes, and has no bound.
	answerTime = time.Minute
	maxAnswer  = 16 << 20
	// newestAPI is the last minor version whose answers are known to have the expected form.
	newestAPI = 52
)

// A Client talks to one engine.
type Client struct {
	http *http.Client
	base string
	// api is the minor version of the engine's API, or 0 if it does not say.
	api int
}

// Connect finds the engine as docker does, and else podman's.
func Connect(ctx context.Context) (*Client, error) { return connect(ctx, usualSockets()) }

func connect(ctx context.Context, sockets []string) (*Client, error) {
	chosen, err := configured()
	if err != nil {
		return nil, fault.WithHint(err, startHint)
	}
	if chosen != nil {
		return dial(ctx, *chosen)
	}
	var first error
	for _, e := range existing(sockets) {
		c, err := dial(ctx, e)
		if err == nil {
			return c, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, cmp.Or(first, fault.WithHint(ErrNoEngine, startHint))
}

var apiVersion = regexp.MustCompile(`^1\.(\d{1,3})$`)

func dial(ctx context.Context, e endpoint) (*Client, error) {
	c, err := newClient(e)
	if err != nil {
		return nil, fault.WithHint(err, "DOCKER_HOST takes unix://, tcp://, ssh:// or npipe://")
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime/2)
	defer cancel()
	response, err := c.send(ctx, http.MethodGet, "/_ping", nil)
	if err != nil {
		c.Close()
		hint := startHint
		if errors.Is(err, fs.ErrPermission) {
			hint = "run as an account that may use the engine, or check an archive from docker save"
		}
		return nil, fault.WithHint(fmt.Errorf("cannot reach the container engine at %s: %w", withoutUser(e.host), err), "%s", hint)
	}
	response.Body.Close()
	if match := apiVersion.FindStringSubmatch(response.Header.Get("Api-Version")); match != nil {
		c.api, _ = strconv.Atoi(match[1])
		c.base += fmt.Sprintf("/v1.%d", min(c.api, newestAPI))
	}
	return c, nil
}

func withoutUser(host string) string { return regexp.MustCompile(`//.*@`).ReplaceAllString(host, "//") }

func newClient(e endpoint) (*Client, error) {
	transport := &http.Transport{DisableCompression: true, ReadBufferSize: 64 << 10, WriteBufferSize: 64 << 10}
	c := &Client{base: "http://docker", http: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	scheme, address, ok := strings.Cut(e.host, "://")
	if !ok {
		scheme, address = "tcp", e.host
	}
	switch scheme {
	case "unix":
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", address)
		}
	case "npipe":
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return commandconn.New(ctx, "docker", "--host", e.host, "system", "dial-stdio")
		}
	case "ssh":
		helper, err := connhelper.GetConnectionHelper(e.host)
		if err != nil {
			return nil, fmt.Errorf("%q is not a valid ssh address", withoutUser(e.host))
		}
		transport.DialContext = helper.Dialer
	case "tcp", "http":
		remote, err := url.Parse("http://" + address)
		if err != nil {
			return nil, fmt.Errorf("%q is not a valid address", withoutUser(e.host))
		}
		port := "2375"
		if e.tls != nil {
			remote.Scheme, port, transport.TLSClientConfig = "https", "2376", e.tls
		}
		remote.Host = net.JoinHostPort(cmp.Or(remote.Hostname(), "localhost"), cmp.Or(remote.Port(), port))
		c.base, transport.Proxy = strings.TrimSuffix(remote.String(), "/"), http.ProxyFromEnvironment
	default:
		return nil, fmt.Errorf("%q is not the address of an engine", withoutUser(e.host))
	}
	return c, nil
}

// Close ends the client's idle connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// send returns the response to a request that succeeded.
func (c *Client) send(ctx context.Context, method, path string, archive io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, archive)
	if err != nil {
		return nil, err
	}
	if archive != nil {
		request.Header.Set("Content-Type", "application/x-tar")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // The URL is made up, and would only confuse.
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound && path != "/_ping" {
		return nil, ErrNotFound
	}
	var answer struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&answer) // The status will do.
	return nil, refused(cmp.Or(answer.Message, response.Status))
}

func refused(message string) error {
	return fault.WithHint(fmt.Errorf("the engine reports: %.500q", message), "see the engine's log, and whether its disk is full")
}

func (c *Client) get(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	response, err := c.send(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(io.LimitReader(response.Body, maxAnswer))
}

func (c *Client) getJSON(ctx context.Context, path string, v any) error {
	raw, err := c.get(ctx, path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(raw, v); err != nil {
		return fault.WithHint(fmt.Errorf("the engine's answer is not valid: %w", err), "check that DOCKER_HOST names an engine")
	}
	return nil
}

var objectName = regexp.MustCompile(`^/?\w[\w.-]*$`)

// Container returns what docker inspect says of a container.
func (c *Client) Container(ctx context.Context, name string) ([]byte, error) {
	return c.inspect(ctx, "container", name, "/json")
}

// Network returns what docker inspect says of a network.
func (c *Client) Network(ctx context.Context, name string) ([]byte, error) {
	return c.inspect(ctx, "network", name, "")
}

func (c *Client) inspect(ctx context.Context, kind, name, suffix string) (raw []byte, err error) {
	// Any other name could reach another part of the API.
	err = ErrNotFound
	if objectName.MatchString(name) || kind == "network" && strings.Trim(name, ".") != "" && !strings.Contains(name, "/") {
		raw, err = c.get(ctx, "/"+kind+"s/"+url.PathEscape(strings.TrimPrefix(name, "/"))+suffix)
	}
	if errors.Is(err, ErrNotFound) {
		return nil, fault.WithHint(fmt.Errorf("%s %q is %w", kind, name, err), "see docker %s ls", kind)
	}
	return raw, err
}
