package launch

import (
	"encoding/json"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

// A SecurityOption is one --security-opt, such as seccomp=unconfined.
type SecurityOption struct {
	Name, Value string
	// Permissive is set for a seccomp profile that allows every call which it does not name.
	Permissive bool
	At         edit.Location
}

// parseSecurityOption reads NAME=VALUE, and the older NAME:VALUE that engines still take.
func parseSecurityOption(text string, at edit.Location) SecurityOption {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		name, value, _ = strings.Cut(text, ":")
	}
	if name == "disable" {
		name, value = "label", "disable"
	}
	return SecurityOption{Name: name, Value: value, At: at}
}

// NoNewPrivileges reports whether setuid bits and file capabilities have no effect. The last option wins.
func (c *Container) NoNewPrivileges() (s Setting[bool]) {
	for _, option := range c.SecurityOptions {
		if option.Name == "no-new-privileges" {
			s = Setting[bool]{option.Value == "" || isTrue(option.Value), option.At}
		}
	}
	return s
}

func isPermissive(seccompProfile []byte) bool {
	var profile struct{ DefaultAction string }
	return json.Unmarshal(seccompProfile, &profile) == nil &&
		(profile.DefaultAction == "SCMP_ACT_ALLOW" || profile.DefaultAction == "SCMP_ACT_LOG")
}
