package account

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

const firstOrdinaryID = 1000

var (
	portableName = regexp.MustCompile(`^[a-z_][a-z0-9_.-]{0,31}$`)
	number       = regexp.MustCompile(`\d+`)
)

// Create returns the edits that add an ordinary account with a locked password, a group of its own
// and a home. Its ID is one that owns nothing and is granted nothing.
func (db *Database) Create(name string) ([]edit.Edit, error) {
	if !portableName.MatchString(name) {
		return nil, fault.WithHint(fmt.Errorf("%q cannot be the name of a new account", name),
			"use up to 32 lower-case letters, digits, dots, dashes and underscores, starting with a letter")
	}
	if name == "root" || len(db.passwd.byName[name]) > 0 {
		return nil, fault.WithHint(fmt.Errorf("the account %q exists already", name), "choose another name")
	}
	for _, f := range []*file{&db.passwd, &db.group, &db.shadow, &db.gshadow} {
		if target := db.tree.Stat(f.path); !f.read && target != nil && target.Mode.IsRegular() {
			return nil, fmt.Errorf("cannot add the account %q, since %s could not be read", name, f.path)
		}
	}

	id := db.FreeID()
	home := db.freeHome(name, id)
	password := "!"
	edits := db.addGroup(name, id)
	// An entry that an earlier account of this name left in shadow must not come back to life.
	if db.shadow.read && len(db.shadow.byName[name]) == 0 {
		edits = append(edits, db.shadow.appendLine("%s:!:::::::", name)...)
		password = "x"
	}
	entry := fmt.Sprintf("%s:%s:%d:%d::%s:%s", name, password, id, id, home, db.loginShell())
	edits = append(edits, db.passwd.appendOrCreate("root:*:0:0:root:/root:/sbin/nologin", entry)...)
	return append(edits, edit.MakeDir{Path: db.tree.Resolve(home), Mode: 0o750, UID: id, GID: id}), nil
}

func (db *Database) addGroup(name string, gid int) []edit.Edit {
	for len(db.group.byName[name])+len(db.gshadow.byName[name]) > 0 {
		name += "-" + strconv.Itoa(gid)
	}
	return append(db.group.appendOrCreate("root:x:0:", fmt.Sprintf("%s:x:%d:", name, gid)), db.gshadow.appendLine("%s:!::", name)...)
}

func (f *file) appendOrCreate(rootEntry, entry string) []edit.Edit {
	if f.read {
		return f.appendLine("%s", entry)
	}
	return []edit.Edit{edit.WriteFile{Path: f.path, Content: rootEntry + "\n" + entry + "\n", Mode: 0o644}}
}

// freeHome takes over a directory that was prepared for the account, but not a link or another's home.
func (db *Database) freeHome(name string, uid int) string {
	home := "/home/" + name
	for {
		f := db.tree.Lstat(home)
		inUse := slices.ContainsFunc(db.passwd.Records, func(r record) bool { return r.Home == home })
		if !inUse && (f == nil || f.IsDir()) {
			return home
		}
		home += "-" + strconv.Itoa(uid)
	}
}

func (db *Database) loginShell() string {
	for _, shell := range []string{"/bin/bash", "/bin/sh"} {
		if db.tree.Stat(shell) != nil {
			return shell
		}
	}
	return "/sbin/nologin"
}

// FreeID returns the lowest ordinary ID that means nothing yet, as a uid or as a gid.
func (db *Database) FreeID() int {
	used := map[int]bool{}
	for _, r := range slices.Concat(db.passwd.Records, db.group.Records) {
		used[r.ID] = true
		used[r.GID] = true
	}
	for f := range db.tree.Root().Walk() {
		used[f.UID] = true
		used[f.GID] = true
		markListed(used, f.Xattrs[rootfs.XattrACL])
		markListed(used, f.Xattrs[rootfs.XattrDefaultACL])
	}
	db.markGranted(used)
	id := firstOrdinaryID
	for used[id] {
		id++
	}
	return id
}

// markListed marks the IDs in an access list, which has a header of 4 bytes and entries of 8.
func markListed(used map[int]bool, acl string) {
	for end := 12; end <= len(acl); end += 8 {
		used[int(binary.LittleEndian.Uint32([]byte(acl[end-4:end])))] = true
	}
}

// markGranted marks every number in the usual files of sudo and doas. A grant in any other file
// shows when the repaired image is checked.
func (db *Database) markGranted(used map[int]bool) {
	names := []string{"/etc/sudoers", "/etc/doas.conf"}
	for _, f := range slices.Concat(db.tree.ReadDir("/etc/sudoers.d"), db.tree.ReadDir("/etc/doas.d")) {
		names = append(names, f.Path())
	}
	for _, name := range names {
		content, _ := db.tree.ReadFile(name)
		for _, digits := range number.FindAll(content, maxItems) {
			id, _ := parseID(string(digits))
			used[id] = true
		}
	}
}
