package sample

import (
	"fmt"
	"os"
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
