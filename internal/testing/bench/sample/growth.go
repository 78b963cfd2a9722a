package sample

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-crypt/x/yescrypt"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/imgharden/imgharden/internal/secret/secrettest"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

// Sudoers writes an image that grants the agent count commands, each on a line of its own.
func Sudoers(dir string, count int) error {
	return described(dir, "-- /etc/sudoers.d/agent 0440 --\n"+repeated(count, grant))
}

// Includes writes an image whose sudoers includes count files.
func Includes(dir string, count int) error {
	return described(dir, repeated(count, "-- /etc/sudoers.d/grant-%[1]d 0440 --\n"+grant))
}

const grant = "agent ALL=(root) NOPASSWD: /usr/bin/id -u user%[1]d\n"

// Accounts writes an image with count accounts that have a strong password, and no privilege.
func Accounts(dir string, count int) error {
	hash, err := yescrypt.Hash([]byte(secrettest.Sample("password", 0)), []byte("$y$j9T$"+strings.Repeat("a", 20)))
	if err != nil {
		return err
	}
	return described(dir, "-- append /etc/passwd --\n"+repeated(count, "user%[1]d:x:2%03[1]d:2%03[1]d::/home/user%[1]d:/bin/sh\n")+
		"-- append /etc/shadow --\n"+repeated(count, "user%d:"+string(hash)+":20000:0:99999:7:::\n"))
}

// Services writes a compose file with count agents on one network.
func Services(file string, count int) error {
	return os.WriteFile(file, []byte("services:\n"+repeated(count, "  agent-%d: {image: agent}\n")), 0o600)
}

const (
	openService = "services:\n  agent: {image: agent, privileged: true}\n"
	openPod     = "---\n{apiVersion: v1, kind: Pod, metadata: {name: pod-%d}, " +
		"spec: {containers: [{name: agent, image: agent, securityContext: {privileged: true}}]}}\n"
)

// A Repository is a kind of directory that grows with a count, and in which fix has work to do.
type Repository struct {
	// Name follows the count.
	Name  string
	Count int
	Flags []string
	// files returns the content of each by its path.
	files func(count int) map[string]string
}

// Repositories are timed at their count, and at ten times that.
var Repositories = []Repository{
	{Name: "compose files", Count: 20, files: func(count int) map[string]string {
		return numbered(count, "%d/compose.yaml", func(int) string { return openService })
	}},
	{Name: "files with a pod", Count: 20, files: pods},
	{Name: "pods, `--deny peers`", Count: 50, Flags: []string{"--deny=peers"}, files: pods},
	{Name: "`.gitignore` files", Count: 300, files: func(count int) map[string]string {
		files := numbered(count, "%d/.gitignore", func(int) string { return repeated(10, "*.%d\n") })
		files["compose.yaml"] = openService
		return files
	}},
	{Name: "stages", Count: 40, files: func(count int) map[string]string {
		var text strings.Builder
		text.WriteString("FROM debian AS s0\nRUN useradd -m agent && echo 'agent ALL=(ALL) NOPASSWD:ALL' > /etc/sudoers.d/agent\nUSER agent\n")
		for i := range count {
			fmt.Fprintf(&text, "FROM s%d AS s%d\nRUN touch /tmp/%[1]d\n", i, i+1)
		}
		return map[string]string{"Dockerfile": text.String()}
	}},
	{Name: "findings in one service", Count: 100, files: func(count int) map[string]string {
		mounts := repeated(count, "    - /var/run/docker.sock:/%d\n")
		return map[string]string{"compose.yaml": "services:\n  agent:\n    image: agent\n    volumes:\n" + mounts}
	}},
}

// DoubledIncludes has compose files that each include the next one twice.
var DoubledIncludes = Repository{Count: 16, files: func(count int) map[string]string {
	files := numbered(count, "%d.yaml", func(i int) string { return fmt.Sprintf("include: [%d.yaml, %[1]d.yaml]\n", i+1) })
	files[fmt.Sprint(count, ".yaml")] = openService
	return files
}}

func pods(count int) map[string]string {
	return numbered(count, "%d.yaml", func(i int) string { return fmt.Sprintf(openPod, i) })
}

func numbered(count int, name string, content func(i int) string) map[string]string {
	files := map[string]string{}
	for i := range count {
		files[fmt.Sprintf(name, i)] = content(i)
	}
	return files
}

// Write puts the repository in a directory, at some times its count.
func (r Repository) Write(dir string, times int) error {
	for name, content := range r.files(r.Count * times) {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Brackets writes a compose file with lists that are nested depth deep.
func Brackets(file string, depth int) error {
	nested := strings.Repeat("[", depth) + strings.Repeat("]", depth)
	return os.WriteFile(file, []byte("services:\n  agent: {image: agent}\nx-nested: "+nested+"\n"), 0o600)
}

func repeated(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// described writes the image that text describes in the form of package imagetest.
func described(dir, text string) error {
	builder, err := imagetest.Parse(text)
	if err != nil {
		return err
	}
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	return store.AppendImage(builder.Image())
}
