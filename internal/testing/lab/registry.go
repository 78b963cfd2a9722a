package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// Isolation returns the variables that hide the user's engine and logins, with home in their place.
func Isolation(home string) []string {
	return []string{
		"DOCKER_HOST=unix://" + filepath.ToSlash(filepath.Join(home, "no-engine")),
		"DOCKER_CONFIG=" + filepath.Join(home, ".docker"),
		"XDG_CONFIG_HOME=" + filepath.Join(home, ".config"),
		"XDG_RUNTIME_DIR=" + filepath.Join(home, "run"),
		"DOCKER_CONTEXT=", "DOCKER_TLS=", "DOCKER_TLS_VERIFY=", "DOCKER_CERT_PATH=", "DOCKER_AUTH_CONFIG=",
		"CONTAINER_HOST=", "REGISTRY_AUTH_FILE=",
	}
}

// Isolate sets the variables of [Isolation] for one test, and returns their home.
func Isolate(t testing.TB) (home string) {
	t.Helper()
	home = t.TempDir()
	for _, pair := range Isolation(home) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return home
}

// A Registry is a real one on loopback, which asks for a login.
type Registry struct {
	// Host includes the port.
	Host, User, Password string
	// CAFile is the authority of a registry with TLS.
	CAFile string
	log    string
}

// StartRegistry runs a registry without TLS until the test ends.
func StartRegistry(t testing.TB) *Registry {
	t.Helper()
	return startRegistry(t, "")
}

// StartTLSRegistry runs a registry whose certificate no system trusts.
func StartTLSRegistry(t testing.TB) *Registry {
	t.Helper()
	certificate, key := Certificate(t)
	r := startRegistry(t, fmt.Sprintf(", tls: {certificate: %q, key: %q}", certificate, key))
	r.CAFile = certificate
	return r
}

var listening = regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)

func startRegistry(t testing.TB, tls string) *Registry {
	program := Program(t, "docker-registry")
	dir := t.TempDir()
	r := &Registry{User: "tester", Password: rand.Text(), log: filepath.Join(dir, "log")}
	hash, err := bcrypt.GenerateFromPassword([]byte(r.Password), bcrypt.MinCost)
	must.Do(err)
	logins := filepath.Join(dir, "logins")
	config := filepath.Join(dir, "config.yaml")
	WriteFile(t, logins, r.User+":"+string(hash)+"\n")
	WriteFile(t, config, fmt.Sprintf(`version: 0.1
storage: {filesystem: {rootdirectory: %q}}
auth: {htpasswd: {realm: lab, path: %q}}
http: {addr: "127.0.0.1:0"%s}
`, filepath.Join(dir, "data"), logins, tls))
	log, err := os.Create(r.log)
	must.Do(err)
	defer log.Close()
	cmd := exec.Command(program, "serve", config)
	cmd.Env = []string{}
	cmd.Stdout = log
	cmd.Stderr = log // It reads any REGISTRY_ variable as a setting.
	must.Do(cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if match := listening.FindStringSubmatch(r.Log(t)); match != nil {
			r.Host = match[1]
			return r
		}
	}
	t.Fatalf("the registry did not start:\n%s", r.Log(t))
	return nil
}

// Log returns what the registry has logged, which includes each request.
func (r *Registry) Log(t testing.TB) string {
	t.Helper()
	log, err := os.ReadFile(r.log)
	must.Do(err)
	return string(log)
}

// Login stores the registry's login as docker login would, in the home of [Isolation].
func (r *Registry) Login(t testing.TB, home string) {
	t.Helper()
	WriteFile(t, filepath.Join(home, ".docker", "config.json"), AuthJSON(r.Host, r.User, r.Password))
}

// AuthJSON returns a file of logins that holds one.
func AuthJSON(key, user, password string) string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, key, base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

// Certificate writes a new self-signed certificate for 127.0.0.1, as server or client, and its key.
func Certificate(t testing.TB) (certificateFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must.Do(err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:        true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = "lab"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must.Do(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must.Do(err)
	dir := t.TempDir()
	certificateFile = filepath.Join(dir, "cert.pem")
	keyFile = filepath.Join(dir, "key.pem")
	WriteFile(t, certificateFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	WriteFile(t, keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	return certificateFile, keyFile
}

// WriteFile writes a private file and the directories above it. A script becomes executable.
func WriteFile(t testing.TB, path, text string) {
	t.Helper()
	mode := os.FileMode(0o600)
	if strings.HasPrefix(text, "#!") {
		mode = 0o700
	}
	must.Do(os.MkdirAll(filepath.Dir(path), 0o700))
	must.Do(os.WriteFile(path, []byte(text), mode))
}
