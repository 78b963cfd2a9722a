package argv

import (
	"slices"
	"strings"
)

// Rights are what a wrapper leaves an account beyond its own.
type Rights[W any] struct {
	// Groups holds the groups that are named. A word may list several, divided by commas or colons.
	Groups []W
	// KeepsGroups says that groups of the caller's stay, and KeepsCapabilities that capabilities may.
	KeepsGroups, KeepsCapabilities bool
	// KeepsHome says that HOME stays the caller's.
	KeepsHome bool
}

// rights reads the options with which a wrapper that changes the account does not change all.
func (r Reader[W]) rights(name string, w Wrapped[W]) (rights Rights[W]) {
	if w.User == nil {
		return rights
	}
	if _, groups, named := strings.Cut(r.Text(*w.User), ":"); named {
		rights.Groups = append(rights.Groups, r.Part(*w.User, groups))
	}
	o := w.Options
	rights.Groups = append(rights.Groups, o.All(wrappers[name].groups)...)
	switch name {
	case "setpriv":
		adds := func(list W) bool { return strings.ContainsAny(r.Text(list), "+"+Hole) }
		rights.KeepsGroups = !o.Has("regid") || !o.Has("init-groups clear-groups groups")
		rights.KeepsHome = !o.Has("reset-env")
		rights.KeepsCapabilities = slices.ContainsFunc(o.All("ambient-caps"), adds)
	case "capsh":
		rights.KeepsGroups = !o.Has("user") && (!o.Has("gid") || !o.Has("groups"))
		rights.KeepsCapabilities = o.Has("addamb iab secbits")
	case "su", "runuser":
		rights.KeepsHome = o.Has("m p preserve-environment")
	case "chpst", "chroot", "s6-setuidgid", "setuidgid":
		rights.KeepsHome = true
	case "sudo":
		rights.KeepsGroups = o.Has("P preserve-groups")
	}
	return rights
}
