package lab

import (
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// GitDockerfile starts an image with the account "agent" and this machine's git, whose libraries
// Debian 13 has. Pass the git program to [Engine.Build] along with it.
const GitDockerfile = "FROM " + TrixieImage + `
COPY git /usr/bin/git
RUN ln -s git /usr/bin/git-upload-pack && ln -s git /usr/bin/git-receive-pack && (id agent || useradd -m -u 1000 agent)
`

// Build builds an image that lasts as long as the test, and returns its name. Each of files is in
// the build's context under its base name.
func (e Engine) Build(t testing.TB, dockerfile string, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	name := "lab-" + strings.ToLower(rand.Text()[:10])
	write := func(base string, content io.Reader) {
		out, err := os.OpenFile(filepath.Join(dir, base), os.O_CREATE|os.O_WRONLY, 0o755)
		if err != nil {
			t.Fatal(err)
		}
		defer out.Close()
		if _, err := io.Copy(out, content); err != nil {
			t.Fatal(err)
		}
	}
	write("Dockerfile", strings.NewReader(dockerfile))
	for _, file := range files {
		in, err := os.Open(file)
		if err != nil {
			t.Fatal(err)
		}
		write(filepath.Base(file), in)
		in.Close()
	}
	e.Run(t, nil, "build", "--quiet", "--force-rm", "--network=none", "--tag", name, dir)
	t.Cleanup(func() { e.Run(t, nil, "rmi", name) })
	return name
}

// Shell returns a command that runs a script in dir, with the engine as docker's. Its git reads no
// config of the user's, has an identity, and trusts repositories of any owner.
func (e Engine) Shell(t testing.TB, dir, script string) *exec.Cmd {
	t.Helper()
	config := filepath.Join(t.TempDir(), "gitconfig")
	const text = "[safe]\ndirectory = *\n[user]\nname = user\nemail = user@test\n[init]\ndefaultBranch = main\n"
	if err := os.WriteFile(config, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = e.Command().Env
	cmd.Env = append(cmd.Env, "GIT_CONFIG_GLOBAL="+config, "GIT_CONFIG_NOSYSTEM=1")
	return cmd
}

// BuildCommand builds imgharden as a release does, and returns its path.
func BuildCommand(t testing.TB) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "imgharden")
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "github.com/imgharden/imgharden/cmd/imgharden")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	Output(t, cmd)
	return program
}

// BuildRelease builds the project's own image around a program from [BuildCommand], and returns its name.
// The certificates come from [BaseImage], since no registry is in reach.
func (e Engine) BuildRelease(t testing.TB, program string) string {
	t.Helper()
	root := filepath.Dir(strings.TrimSpace(Output(t, exec.Command("go", "env", "GOMOD"))))
	dockerfile := string(must.Get(os.ReadFile(filepath.Join(root, "release.Dockerfile"))))
	dockerfile = regexp.MustCompile(`FROM \S+ AS`).ReplaceAllString(dockerfile, "FROM "+BaseImage+" AS")
	return e.Build(t, dockerfile, program, filepath.Join(root, "LICENSE"))
}
