package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker-credential-helpers/credentials"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
)

// An authFile is Docker's config.json or podman's auth.json.
type authFile struct {
	Auths       map[string]json.RawMessage
	CredHelpers map[string]string
	CredsStore  string
}

// findLogin returns the first login that any of the user's files has for a repository, or nil.
// A file or helper that fails is only a warning, since a public image needs no login.
func findLogin(ctx context.Context, repository name.Repository, o Options) *authn.AuthConfig {
	for _, read := range authFiles() {
		var file authFile
		if err := read(&file); err != nil {
			o.Warn(fmt.Sprintf("%v; going on without its logins", err))
			continue
		}
		host := repository.RegistryStr()
		if helper := cmp.Or(lookUp(file.CredHelpers, host), file.CredsStore); helper != "" {
			found, err := askHelper(ctx, helper, host, seconds(o.Limits.Of(limit.Stall)))
			if found != nil {
				return found
			}
			if err != nil && ctx.Err() == nil {
				o.Warn(fmt.Sprintf("%v; going on without it, anonymously if there is no other login", err))
			}
		}
		// podman keeps logins for a repository or a namespace too, and the closest one counts.
		for key := repository.Name(); key != "."; key = path.Dir(key) {
			var found authn.AuthConfig
			if entry := lookUp(file.Auths, key); entry != nil && json.Unmarshal(entry, &found) != nil {
				o.Warn(fmt.Sprintf("the stored login for %s is malformed; going on without it", key))
			} else if found != (authn.AuthConfig{}) {
				return &found
			}
		}
	}
	return nil
}

func authFiles() []func(*authFile) error {
	file := func(path string) func(*authFile) error {
		return func(f *authFile) error { return userfile.ReadJSON(path, f) }
	}
	runtime := fmt.Sprintf("/run/containers/%d/auth.json", os.Getuid())
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		runtime = filepath.Join(dir, "containers", "auth.json")
	}
	return []func(*authFile) error{
		file(os.Getenv("REGISTRY_AUTH_FILE")),
		func(f *authFile) error {
			if text := os.Getenv("DOCKER_AUTH_CONFIG"); text != "" && json.Unmarshal([]byte(text), f) != nil {
				return errors.New("DOCKER_AUTH_CONFIG is not valid JSON of the expected form")
			}
			return nil
		},
		file(filepath.Join(userfile.DockerDir(), "config.json")),
		file(runtime),
		file(filepath.Join(userfile.ConfigHome(), "containers", "auth.json")),
	}
}

// lookUp finds key under any spelling: as a URL, or by another of Docker Hub's names.
func lookUp[V any](entries map[string]V, key string) V {
	if exact, ok := entries[key]; ok {
		return exact
	}
	for _, spelling := range slices.Sorted(maps.Keys(entries)) {
		_, rest, isURL := strings.Cut(spelling, "://")
		if !isURL {
			rest = spelling
		}
		host, namespace, _ := strings.Cut(rest, "/")
		if isURL {
			namespace = ""
		}
		if host == "docker.io" || host == "registry-1.docker.io" {
			host = name.DefaultRegistry
		}
		if path.Join(host, namespace) == key {
			return entries[spelling]
		}
	}
	return entries[key]
}

// askHelper runs a credential helper. It returns neither a login nor an error if the helper has none.
func askHelper(ctx context.Context, helper, host string, patience time.Duration) (*authn.AuthConfig, error) {
	program := "docker-credential-" + helper
	if _, err := exec.LookPath(program); err != nil || strings.ContainsAny(helper, `/\`) {
		return nil, fmt.Errorf("the credential helper %q is not installed", program)
	}
	if host == name.DefaultRegistry {
		host = authn.DefaultAuthKey
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "get")
	cmd.Stdin = strings.NewReader(host)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	var answer credentials.Credentials
	switch { // What a helper prints may hold the secret, so no error repeats it.
	case credentials.IsErrCredentialsNotFoundMessage(strings.TrimSpace(string(out))):
		return nil, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the credential helper %q gave no answer in %s", program, patience)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, fmt.Errorf("the credential helper %q failed: %w", program, err)
	case json.Unmarshal(out, &answer) != nil:
		return nil, fmt.Errorf("the credential helper %q did not answer in JSON", program)
	case answer.Secret == "":
		return nil, nil
	case answer.Username == "<token>":
		return &authn.AuthConfig{IdentityToken: answer.Secret}, nil
	}
	return &authn.AuthConfig{Username: answer.Username, Password: answer.Secret}, nil
}
