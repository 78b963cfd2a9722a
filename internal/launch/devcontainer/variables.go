package devcontainer

import (
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/launch"
)

var devVariable = regexp.MustCompile(`\$\{(\w+)(?::([^:}]*))?(:[^}]*)?\}`)

// expand replaces the variables that are known before the container starts.
func (d *devContainer) expand(text string) string {
	return devVariable.ReplaceAllStringFunc(text, func(variable string) string {
		switch match := devVariable.FindStringSubmatch(variable); match[1] {
		case "localEnv", "env":
			if value, ok := os.LookupEnv(match[2]); ok {
				return value
			}
			return strings.TrimPrefix(match[3], ":")
		case "localWorkspaceFolder":
			return d.Local
		case "localWorkspaceFolderBasename":
			return path.Base(d.Local)
		case "containerWorkspaceFolder":
			return d.Remote
		case "containerWorkspaceFolderBasename":
			return path.Base(d.Remote)
		case "devcontainerId":
			return "devcontainer-id"
		}
		return variable
	})
}

var envArgument = regexp.MustCompile(`^(--env=|-e=?)?[A-Z_][A-Z\d_]*=`)

// noteUnset lists the variables without a value in settings where a blank could hide a finding.
func (d *devContainer) noteUnset(c *launch.Container) {
	keys := []string{"image", "containerUser", "remoteUser", "capAdd", "securityOpt", "mounts", "workspaceMount", "runArgs"}
	for _, key := range keys {
		for _, n := range d.root.get(key).oneOrMany() {
			if n.Is(document.Object) {
				n = n.get("source")
			}
			for _, match := range devVariable.FindAllStringSubmatch(n.raw(), -1) {
				// USERPROFILE stands beside HOME, so that one file serves Windows too.
				local := (match[1] == "localEnv" || match[1] == "env") && match[3] == "" && match[2] != "USERPROFILE"
				if _, ok := os.LookupEnv(match[2]); local && !ok && !envArgument.MatchString(n.raw()) {
					c.Doubts.Add(n.at().Location, "the variable %s is not set, and was read as blank", match[2])
				}
			}
		}
	}
}
