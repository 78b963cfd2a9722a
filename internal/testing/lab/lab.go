// Package lab gives tests real parts to run against: programs, a Docker engine and Debian images.
//
// The script .ci/lab provides the parts, and names them in the environment. A test whose part is
// missing is skipped with the reason, except in CI, where it fails.
package lab

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"testing"
)

// Missing skips the test for the given reason, or fails it in CI.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Program returns the path of a program that the test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not installed")
	}
	return path
}

// Part returns the value of a variable that .ci/lab sets.
func Part(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		Missing(t, variable+` is not set: run eval "$(.ci/lab start)" on a disposable Debian machine`)
	}
	return value
}

// BaseTar returns the path of a Debian root file system that has sudo and doas.
func BaseTar(t testing.TB) string {
	t.Helper()
	return Part(t, "IMGHARDEN_LAB_BASE")
}

// BaseImage is the name of [BaseTar] in the [Engine].
const BaseImage = "imgharden-lab:base"

// TrixieTar returns the path of a Debian 13 root file system that has sudo, sudo-rs, uutils, gosu, polkit and sshd.
func TrixieTar(t testing.TB) string {
	t.Helper()
	return Part(t, "IMGHARDEN_LAB_TRIXIE")
}

// TrixieImage is the name of [TrixieTar] in the [Engine].
const TrixieImage = "imgharden-lab:trixie"

// DaemonsTar returns the path of a Debian 12 root file system that has strace, and what entrypoints start:
// git, make, cron, nginx, supervisord, dnsmasq, gosu and BusyBox.
func DaemonsTar(t testing.TB) string {
	t.Helper()
	return Part(t, "IMGHARDEN_LAB_DAEMONS")
}

// DaemonsImage is the name of [DaemonsTar] in the [Engine].
const DaemonsImage = "imgharden-lab:daemons"

// An Engine is the DOCKER_HOST of an engine in a network namespace that has no way out.
type Engine string

// Docker returns the lab's engine. Tests never touch the engine of the user.
func Docker(t testing.TB) Engine {
	t.Helper()
	Program(t, "docker")
	return Engine(Part(t, "IMGHARDEN_LAB_ENGINE"))
}

// Command prepares a docker command against the engine.
func (e Engine) Command(args ...string) *exec.Cmd {
	cmd := exec.Command("docker", args...)
	cmd.Env = append(os.Environ(), "DOCKER_HOST="+string(e), "DOCKER_BUILDKIT=0", "DOCKER_CONTEXT=")
	return cmd
}

// Run runs a docker command that must succeed, and returns its standard output.
func (e Engine) Run(t testing.TB, stdin io.Reader, args ...string) string {
	t.Helper()
	cmd := e.Command(args...)
	cmd.Stdin = stdin
	return Output(t, cmd)
}

// Output runs a command that must succeed, and returns its standard output.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}
