package account

import (
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/lint/edit"
)

// A Route is a way in which an account belongs to a group.
type Route string

// The routes. Each reads well after "the account is in the group".
const (
	Primary       Route = "as its primary group"
	Listed        Route = "as a listed member"
	ImageUser     Route = "through the image's user"
	ShadowListed  Route = "as a member in gshadow, through newgrp"
	Administrator Route = "as an administrator, who can add members with gpasswd"
	Added         Route = "through the launch"
)

// A Membership says that a process has a group, or can get it without a password.
type Membership struct {
	// Group has no name if the gid has no entry.
	Group Group
	// Route and Location describe the first of the routes. Location is empty for [Added], and
	// the group's own entry for [ImageUser].
	Route    Route
	Location edit.Location

	db *Database
	id Identity
}

// Memberships lists every group that a process has, or that its account is entitled to. The latter
// count even if the process lacks them, since newgrp, sg, su and sudo consult the files.
func (db *Database) Memberships(id Identity) []Membership {
	var all []Membership
	seen := map[int]bool{}
	add := func(gid int, route Route, at edit.Location) {
		if !seen[gid] {
			group, _ := db.GroupByID(gid)
			group.GID = gid
			seen[gid] = true
			all = append(all, Membership{group, route, at, db, id})
		}
	}
	if id.At.Path != "" {
		add(id.GID, Primary, id.At)
	}
	for _, r := range db.group.byMember[id.Name] {
		if !r.commented() || slices.Contains(id.GIDs, r.ID) {
			add(r.ID, Listed, db.group.at(r))
		}
	}
	if len(id.GIDs) > 0 && (id.ungrouped != "" || id.At.Path == "") {
		group, _ := db.GroupByID(id.GIDs[0])
		add(id.GIDs[0], ImageUser, group.At)
	}
	for _, r := range db.gshadow.byMember[id.Name] {
		if group, ok := db.Group(r.Name); ok {
			route := Administrator
			if slices.ContainsFunc(r.Members, func(m member) bool { return m.Name == id.Name && !m.Administrator }) {
				route = ShadowListed
			}
			add(group.GID, route, db.gshadow.at(r))
		}
	}
	for _, gid := range id.GIDs {
		add(gid, Added, edit.Location{})
	}
	return all
}

// Membership reports whether [Database.Memberships] holds the gid of a group with the given name.
func (db *Database) Membership(id Identity, group string) (Membership, bool) {
	for _, m := range db.Memberships(id) {
		for _, r := range db.group.byName[group] {
			if r.ID == m.Group.GID {
				m.Group = db.groupOf(r)
				return m, true
			}
		}
	}
	return Membership{}, false
}

// Revoke returns the edits that close every route to the group, except one through the launch.
// An account that loses its primary group moves to the group of its own name, or to a new one.
func (m Membership) Revoke() []edit.Edit {
	db := m.db
	id := m.id
	gid := m.Group.GID
	var edits []edit.Edit
	for _, f := range []*file{&db.group, &db.oldGroup, &db.gshadow, &db.oldGshadow} {
		for _, r := range f.byMember[id.Name] {
			if !slices.ContainsFunc(db.group.byName[r.Name], func(g *record) bool { return g.ID == gid }) {
				continue
			}
			for _, listed := range r.Members {
				if listed.Name == id.Name {
					edits = append(edits, f.replace(listed.Cut, ""))
				}
			}
		}
	}
	started := len(id.GIDs) > 0 && id.GIDs[0] == gid
	switch {
	case id.At.Path == "" && started:
		// Without an entry the engine would fall back to gid 0, so name a gid that grants nothing.
		return append(edits, edit.SetUser{User: strconv.Itoa(id.UID) + ":" + strconv.Itoa(db.FreeID())})
	case id.ungrouped != "" && started:
		edits = append(edits, edit.SetUser{User: id.ungrouped})
	}
	if id.At.Path != "" && id.GID == gid {
		edits = append(edits, db.leavePrimaryGroup(id.User)...)
	}
	return edits
}

func (db *Database) leavePrimaryGroup(u User) []edit.Edit {
	var edits []edit.Edit
	own, ok := db.Group(u.Name)
	if !ok || own.GID == u.GID || own.GID == 0 {
		own.GID = db.FreeID()
		edits = db.addGroup(u.Name, own.GID)
	}
	for _, f := range []*file{&db.passwd, &db.oldPasswd} {
		for _, r := range f.byName[u.Name] {
			if r.GID == u.GID {
				edits = append(edits, f.replace(r.GIDField, strings.Repeat(":", r.MissingColons)+strconv.Itoa(own.GID)))
			}
		}
	}
	return edits
}
