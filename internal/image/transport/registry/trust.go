package registry

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
)

// tlsConfig trusts the system's authorities, the user's file, and those that Docker and podman
// keep for the host, where they also keep client certificates.
func tlsConfig(host string, o Options) (*tls.Config, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	result := &tls.Config{RootCAs: roots, InsecureSkipVerify: o.Insecure}
	if o.CAFile != "" {
		if err := trust(roots, o.CAFile); err != nil {
			return nil, fault.WithHint(err, "--ca-file takes a file of certificates in PEM form")
		}
	}
	if host == "" {
		return result, nil
	}
	for _, parent := range []string{userfile.DockerDir(), filepath.Join(userfile.ConfigHome(), "containers"), "/etc/docker", "/etc/containers"} {
		dir := filepath.Join(parent, "certs.d", host)
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			if err := addCertificate(result, filepath.Join(dir, file.Name())); err != nil {
				o.Warn(fmt.Sprintf("a certificate for %s is left out: %v", host, err))
			}
		}
	}
	return result, nil
}

func addCertificate(to *tls.Config, path string) error {
	switch filepath.Ext(path) {
	case ".crt":
		return trust(to.RootCAs, path)
	case ".cert":
		pair, err := tls.LoadX509KeyPair(path, strings.TrimSuffix(path, ".cert")+".key")
		if err != nil {
			return err
		}
		to.Certificates = append(to.Certificates, pair)
	}
	return nil
}

func trust(roots *x509.CertPool, path string) error {
	data, err := userfile.Read(path, nil)
	if err != nil {
		return err
	}
	if !roots.AppendCertsFromPEM(userfile.Text(data)) {
		return fmt.Errorf("%s holds no certificate", path)
	}
	return nil
}
