package engine

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/image/oci"
)

// An endpoint is where an engine may listen.
type endpoint struct {
	host string
	// tls is nil for a connection in clear.
	tls *tls.Config
}

// A Choice holds what docker's --host, --context and --config say. Each goes before the environment.
type Choice struct{ Host, Context, ConfigDir string }

// configured returns the endpoint that the user chose, in docker's order, or nil if there is none.
func configured(choice Choice) (*endpoint, error) {
	dir := cmp.Or(choice.ConfigDir, userfile.DockerDir())
	if choice.Host == "" && choice.Context != "" && choice.Context != "default" {
		return fromContext(dir, choice.Context)
	}
	if host := cmp.Or(choice.Host, os.Getenv("DOCKER_HOST")); host != "" {
		verify := os.Getenv("DOCKER_TLS_VERIFY") != ""
		if !verify && os.Getenv("DOCKER_TLS") == "" {
			return &endpoint{host: host}, nil
		}
		config, err := loadTLS(cmp.Or(os.Getenv("DOCKER_CERT_PATH"), dir), verify)
		return &endpoint{host, config}, err
	}
	settings := struct{ CurrentContext string }{cmp.Or(choice.Context, os.Getenv("DOCKER_CONTEXT"))}
	if settings.CurrentContext == "" {
		// Like docker, go on without a config that cannot be read.
		_ = userfile.ReadJSON(filepath.Join(dir, "config.json"), &settings)
	}
	if name := settings.CurrentContext; name != "" && name != "default" {
		return fromContext(dir, name)
	}
	if host := os.Getenv("CONTAINER_HOST"); host != "" {
		return &endpoint{host: host}, nil
	}
	return nil, nil
}

func fromContext(dir, name string) (*endpoint, error) {
	store := filepath.Join(dir, "contexts")
	id := oci.Digest([]byte(name)).Hex
	var meta struct {
		Endpoints struct {
			Docker struct {
				Host          string
				SkipTLSVerify bool
			}
		}
	}
	if err := userfile.ReadJSON(filepath.Join(store, "meta", id, "meta.json"), &meta); err != nil {
		return nil, err
	}
	docker := meta.Endpoints.Docker
	if docker.Host == "" {
		return nil, fault.WithHint(fmt.Errorf("the Docker context %q does not exist", name), "see docker context ls, or set DOCKER_HOST")
	}
	certificates := filepath.Join(store, "tls", id, "docker")
	if _, err := os.Stat(certificates); err != nil && !docker.SkipTLSVerify {
		return &endpoint{host: docker.Host}, nil
	}
	config, err := loadTLS(certificates, !docker.SkipTLSVerify)
	return &endpoint{docker.Host, config}, err
}

func loadTLS(dir string, verify bool) (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: !verify}
	authority, err := userfile.Read(filepath.Join(dir, "ca.pem"), nil)
	if err == nil {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(userfile.Text(authority))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"))
	if err == nil {
		config.Certificates = []tls.Certificate{pair}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the engine's client certificate in %s: %w", dir, err)
	}
	return config, nil
}

// usualSockets lists where Docker and then podman listen unless told otherwise.
func usualSockets() []string {
	if runtime.GOOS == "windows" {
		return []string{`\\.\pipe\docker_engine`, `\\.\pipe\podman-machine-default`}
	}
	session := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", os.Getuid()))
	sockets := []string{
		"/var/run/docker.sock",
		filepath.Join(session, "docker.sock"),
		userfile.InHome(".docker", "run", "docker.sock"),
		filepath.Join(session, "podman", "podman.sock"),
		"/run/podman/podman.sock",
	}
	if runtime.GOOS == "darwin" { // There the temporary directory is the user's own.
		sockets = append(sockets, filepath.Join(os.TempDir(), "podman", "podman-machine-default-api.sock"))
	}
	return sockets
}

// existing returns an endpoint for each socket that is there.
func existing(sockets []string) []endpoint {
	scheme := "unix://"
	if runtime.GOOS == "windows" {
		scheme = "npipe://"
	}
	var found []endpoint
	for _, socket := range sockets {
		if _, err := os.Stat(socket); err == nil {
			found = append(found, endpoint{host: scheme + filepath.ToSlash(socket)})
		}
	}
	return found
}
