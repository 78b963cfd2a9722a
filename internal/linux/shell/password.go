package shell

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// A Password is one that a script sets. User is empty if the script does not show whose it is.
type Password struct{ User, Text string }

// Passwords returns the passwords that are given in clear to chpasswd, passwd and the programs
// that make a hash.
func (t *Trace) Passwords() (found []Password) {
	add := func(user, text Value) {
		if !user.Known() {
			user = Value{}
		}
		if p := (Password{user.Text, text.Text}); text.Known() && text.Text != "" && !slices.Contains(found, p) {
			found = append(found, p)
		}
	}
	for _, call := range t.Calls {
		lines := strings.Split(call.Input.Text, "\n")
		switch call.Name {
		case "chpasswd", "newusers":
			for _, line := range lines {
				user, text, _ := strings.Cut(line, ":")
				if call.Name == "newusers" {
					text, _, _ = strings.Cut(text, ":")
				}
				add(argv.Literal(user), argv.Literal(text))
			}
		case "passwd", "adduser":
			add(Value{}, argv.Literal(lines[0]))
		case "mkpasswd", "cryptpw", "openssl":
			if call.Name == "openssl" && argv.Nth(call.Args, 0).Text != "passwd" {
				continue
			}
			add(Value{}, argv.Literal(lines[0]))
			for _, arg := range call.Operands {
				add(Value{}, arg)
			}
		}
	}
	return found
}
