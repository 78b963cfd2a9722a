package startup

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/lint/edit"
)

// uidVariable matches the names by which a launch gives an entrypoint its user's ID, as HOST_UID and PUID do.
var uidVariable = regexp.MustCompile(`(_UID|PUID|USER_?ID)$`)

var groupVariableOf = strings.NewReplacer("UID", "GID", "USER", "GROUP").Replace

// DefaultsThatDrop returns values for the variables without which the entrypoint keeps root, or nil if
// there are none. A launch that sets them itself starts as it did.
func (c Container) DefaultsThatDrop() []edit.SetEnv {
	command, ok := c.rootsEntrypoint()
	if !ok {
		return nil
	}
	used := c.Follow(command, shell.Start{}).Expanded
	for _, name := range slices.Sorted(maps.Keys(used)) {
		if !uidVariable.MatchString(name) || c.Getenv(name) != "" {
			continue
		}
		defaults := func(uid, gid int) []edit.SetEnv {
			values := []edit.SetEnv{{Name: name, Value: strconv.Itoa(uid)}}
			if group := groupVariableOf(name); used[group] != nil && c.Getenv(group) == "" {
				values = append(values, edit.SetEnv{Name: group, Value: strconv.Itoa(gid)})
			}
			return values
		}
		free := c.Accounts.FreeID()
		receivers := c.with(defaults(free, free)).Handover().Receivers
		if len(receivers) == 0 {
			continue
		}
		// An account that start-up renumbers would lose its files outside its home.
		if u, inImage := c.Accounts.User(receivers[0].Name); inImage {
			return defaults(u.UID, u.GID)
		}
		return defaults(free, free)
	}
	return nil
}

func (c Container) with(values []edit.SetEnv) Container {
	getenv := c.Getenv
	c.Getenv = func(name string) string {
		if i := slices.IndexFunc(values, func(v edit.SetEnv) bool { return v.Name == name }); i >= 0 {
			return values[i].Value
		}
		return getenv(name)
	}
	return c
}
