package launch

import (
	"strings"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Variable is one entry of the environment.
type Variable struct {
	Name string
	// Value may be a secret, and must never be shown.
	Value string
	// Inherited is set if the value comes from whoever starts the container, and so is not known.
	Inherited bool
	At        edit.Location
}

// String keeps the value out of anything that formats a Variable.
func (v Variable) String() string { return v.Name }

// setEnv reads NAME=VALUE, or a NAME whose value is passed on.
func (c *Container) setEnv(text string, at edit.Location) {
	name, value, ok := strings.Cut(text, "=")
	c.Env = append(c.Env, Variable{Name: name, Value: value, Inherited: !ok, At: at})
}

// readEnvFile reads the format of --env-file, which knows no quotes.
func (c *Container) readEnvFile(name string, at edit.Location, limits limit.Set) {
	content, err := readFile(name, limits)
	if err != nil {
		c.gap(at, "the variables of an env file were not read: %v", err)
		return
	}
	for i, line := range strings.Split(string(content), "\n") {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			c.setEnv(line, edit.Location{Path: name, Line: i + 1})
		}
	}
}
