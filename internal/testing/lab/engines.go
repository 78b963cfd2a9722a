package lab

import (
	"os"
	"path/filepath"
	"testing"
)

// Containerd returns a Docker that keeps its images in the containerd store. Like [Podman], it starts
// with no image, and its containers need --network none.
func Containerd(t testing.TB) Engine {
	t.Helper()
	Program(t, "docker")
	return Engine(enginePart(t, "IMGHARDEN_LAB_CONTAINERD"))
}

// Podman returns podman's Docker API. It runs as root, and does not see this machine's files.
func Podman(t testing.TB) Engine {
	t.Helper()
	Program(t, "docker")
	return Engine(enginePart(t, "IMGHARDEN_LAB_PODMAN"))
}

// OnEachEngine runs a subtest against [Docker], [Containerd] and [Podman].
func OnEachEngine(t *testing.T, test func(*testing.T, Engine)) {
	t.Run("docker", func(t *testing.T) { test(t, Docker(t)) })
	t.Run("containerd", func(t *testing.T) { test(t, Containerd(t)) })
	t.Run("podman", func(t *testing.T) { test(t, Podman(t)) })
}

// Client returns the path of the "docker" that came with [Containerd], or of the "podman" of [Podman].
func Client(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(enginePart(t, "IMGHARDEN_LAB_CLIENTS"), name)
}

// DevContainerTool returns the directory of the npm package @devcontainers/cli.
func DevContainerTool(t testing.TB) string {
	t.Helper()
	return enginePart(t, "IMGHARDEN_LAB_DEVCONTAINERS")
}

func enginePart(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		Missing(t, variable+` is not set: run eval "$(.ci/engines start)" on a disposable Debian machine`)
	}
	return value
}
