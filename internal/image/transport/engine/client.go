// Package engine talks to Docker or podman through the Docker Engine API.
//
// It finds the engine as the docker command does, which Moby's client leaves to its caller, and
// then speaks through that client.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/go-connections/sockets"
	moby "github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"

	"github.com/imgharden/imgharden/internal/base/fault"
)

var (
	// ErrNoEngine reports that none is configured, and none listens in a usual place.
	ErrNoEngine = errors.New("no container engine is found")
	// ErrNotFound reports an image, a container, a network or a volume that the engine does not have.
	ErrNotFound = errors.New("not found in the local engine")
)

const (
	startHint = "start Docker or podman's socket, or set DOCKER_HOST; docker://NAME and oci:DIR need no engine"
	// answerTime bounds a question. A save or a load may be silent for minutes, and has no bound.
	answerTime = time.Minute
	maxAnswer  = 16 << 20
	// newestAPI is the last version whose answers are known to have the expected form.
	newestAPI = "1.52"
)

// A Client talks to one engine.
type Client struct {
	api *moby.Client
	// http and base reach the same engine, for answers that are needed as they are.
	http *http.Client
	base string
}

// Connect finds the engine as docker does, and else podman's.
func Connect(ctx context.Context) (*Client, error) { return connect(ctx, usualSockets()) }

func connect(ctx context.Context, places []string) (*Client, error) {
	chosen, err := configured(Choice{})
	if err != nil {
		return nil, fault.WithHint(err, startHint)
	}
	if chosen != nil {
		return dial(ctx, *chosen)
	}
	failure := fault.WithHint(ErrNoEngine, startHint)
	for i, e := range existing(places) {
		c, err := dial(ctx, e)
		if err == nil {
			return c, nil
		}
		if i == 0 {
			failure = err
		}
	}
	return nil, failure
}

func dial(ctx context.Context, e endpoint) (*Client, error) {
	probe, err := e.client(newestAPI)
	if err != nil {
		return nil, fault.WithHint(fmt.Errorf("%q is not the address of an engine", withoutUser(e.host)),
			"DOCKER_HOST takes unix://, tcp://, ssh:// or npipe://")
	}
	defer probe.Close()
	ctx, cancel := context.WithTimeout(ctx, answerTime/2)
	defer cancel()
	ping, err := probe.api.Ping(ctx, moby.PingOptions{})
	if err != nil {
		hint := startHint
		if e.isClosedToUser() {
			hint = "run as an account that may use the engine, or check an archive from docker save"
		}
		return nil, fault.WithHint(fmt.Errorf("cannot reach the container engine at %s: %w", withoutUser(e.host), err), "%s", hint)
	}
	// The client's own negotiation would refuse an old engine, and go past newestAPI with a new one.
	version := cmp.Or(ping.APIVersion, moby.MinAPIVersion)
	if versions.GreaterThan(version, newestAPI) {
		version = newestAPI
	}
	return e.client(version)
}

func withoutUser(host string) string { return regexp.MustCompile(`//.*@`).ReplaceAllString(host, "//") }

// isClosedToUser asks the socket itself, since the client's error does not keep its cause.
func (e endpoint) isClosedToUser() bool {
	conn, err := net.Dial("unix", strings.TrimPrefix(e.host, "unix://"))
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, fs.ErrPermission)
}

func (e endpoint) client(version string) (*Client, error) {
	transport := &http.Transport{ReadBufferSize: 64 << 10, WriteBufferSize: 64 << 10}
	host := e.host
	base := url.URL{Scheme: "http", Host: moby.DummyHost}
	scheme, address, ok := strings.Cut(e.host, "://")
	if !ok {
		scheme = "tcp"
		address = e.host
	}
	switch scheme {
	case "unix", "npipe":
		if err := sockets.ConfigureTransport(transport, scheme, address); err != nil {
			return nil, err
		}
	case "ssh":
		helper, err := connhelper.GetConnectionHelper(e.host)
		if err != nil {
			return nil, err
		}
		host = helper.Host
		transport.DialContext = helper.Dialer
	case "tcp", "http":
		remote, err := url.Parse("http://" + address)
		if err != nil {
			return nil, err
		}
		port := "2375"
		if e.tls != nil {
			base.Scheme = "https"
			port = "2376"
			transport.TLSClientConfig = e.tls
		}
		base.Host = net.JoinHostPort(cmp.Or(remote.Hostname(), "localhost"), cmp.Or(remote.Port(), port))
		base.Path = remote.Path
		host = "tcp://" + base.Host + remote.Path
		transport.Proxy = http.ProxyFromEnvironment
		transport.DialContext = new(net.Dialer).DialContext
	default:
		return nil, errors.ErrUnsupported
	}
	own := &http.Client{Transport: transport, CheckRedirect: moby.CheckRedirect}
	api, err := moby.New(moby.WithHost(host), moby.WithHTTPClient(own), moby.WithAPIVersion(version))
	return &Client{api: api, http: own, base: base.JoinPath("v" + version).String()}, err
}

// Close ends the client's idle connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return c.api.Close()
}

// explain turns an error of the client into one for the user.
func explain(err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled), moby.IsErrConnectionFailed(err):
		return err
	case errdefs.IsNotFound(err):
		return ErrNotFound
	}
	return refused(err.Error())
}

func refused(message string) error {
	return fault.WithHint(fmt.Errorf("the engine reports: %.500q", message), "see the engine's log, and whether its disk is full")
}

var objectName = regexp.MustCompile(`^/?\w[\w.-]*$`)

// Container returns what docker inspect says of a container.
func (c *Client) Container(ctx context.Context, name string) ([]byte, error) {
	return c.inspect(ctx, "container", name, "/json")
}

// PodmanContainer returns podman's own record of a container, by its ID.
func (c *Client) PodmanContainer(ctx context.Context, id string) ([]byte, error) {
	if !objectName.MatchString(id) {
		return nil, ErrNotFound
	}
	return c.get(ctx, "/libpod/containers/"+id+"/json")
}

// Volume returns what docker inspect says of a volume.
func (c *Client) Volume(ctx context.Context, name string) ([]byte, error) {
	return c.inspect(ctx, "volume", name, "")
}

// Info returns what docker info says.
func (c *Client) Info(ctx context.Context) ([]byte, error) { return c.get(ctx, "/info") }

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

// get passes by Moby's client, whose types refuse what engines do send, such as a container whose
// image exposes a range of ports.
func (c *Client) get(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // The URL is made up, and would only confuse.
	}
	defer response.Body.Close()
	raw, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch response.StatusCode {
	case http.StatusOK:
		return raw, err
	case http.StatusNotFound:
		return nil, ErrNotFound
	}
	return nil, refused(response.Status + " " + string(raw))
}
