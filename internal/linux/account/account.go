// Package account reads passwd, group and their shadow files as the C library and the container
// engine do, judges the passwords in them, and repairs them.
//
// A [User] is a line of passwd. An [Identity] is a process of that user with the groups that it
// really has, which depend on whether the engine or a program such as su started it.
package account

import (
	"slices"
	"time"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// A User is an entry of /etc/passwd.
type User struct {
	Name        string
	UID, GID    int
	Home, Shell string
	At          edit.Location
}

// A Group is an entry of /etc/group.
type Group struct {
	Name string
	GID  int
	At   edit.Location
}

// A Password is one that the image's history shows being set. User may be empty.
type Password struct{ User, Text string }

// A Database is the accounts of one image. Once it is loaded, only [Database.Guess] and
// [Database.SkipUntried] change it.
type Database struct {
	// Doubts holds the files that could not be read, and the sources of accounts outside the image.
	Doubts doubt.List

	// spent is the estimated cost of the guesses that were put off.
	spent                          time.Duration
	tree                           *rootfs.Tree
	passwd, group, shadow, gshadow file
	// The backups that the account tools keep have no effect, but a repair covers them too.
	oldPasswd, oldGroup, oldShadow, oldGshadow file
}

// Load reads the accounts of an image. A file that is missing or pending counts as empty.
// The candidates are tried against the password hashes, besides the usual guesses.
func Load(t *rootfs.Tree, candidates ...Password) (*Database, error) {
	db := &Database{tree: t}
	for _, source := range []struct {
		name           string
		layout         layout
		active, backup *file
	}{
		{"/etc/passwd", passwdLayout, &db.passwd, &db.oldPasswd},
		{"/etc/group", groupLayout, &db.group, &db.oldGroup},
		{"/etc/shadow", shadowLayout, &db.shadow, &db.oldShadow},
		{"/etc/gshadow", gshadowLayout, &db.gshadow, &db.oldGshadow},
	} {
		err := source.active.load(t, source.name, source.layout, &cracker{quickCost})
		if err == nil {
			err = source.active.tryCandidates(t, candidates)
		}
		if err := db.Doubts.Unread(source.active.path, err); err != nil {
			return nil, err
		}
		// A backup grants nothing, so one that cannot be read is only left out of repairs.
		_ = source.backup.load(t, source.name+"-", source.layout, &cracker{})
	}
	return db, db.doubtOtherSources()
}

// Users lists the accounts in the order of the file. A name or an ID may occur more than once.
func (db *Database) Users() []User {
	var users []User
	for r := range db.passwd.visible() {
		users = append(users, db.userOf(r))
	}
	return users
}

// User returns the first account with a name, as getpwnam does.
func (db *Database) User(name string) (User, bool) {
	r := db.passwd.named(name)
	return db.userOf(r), r != nil
}

// UserByID returns the first account with a uid, as getpwuid does.
func (db *Database) UserByID(uid int) (User, bool) {
	r := db.passwd.numbered(uid)
	return db.userOf(r), r != nil
}

// Groups lists the groups in the order of the file. A name or an ID may occur more than once.
func (db *Database) Groups() []Group {
	var groups []Group
	for r := range db.group.visible() {
		groups = append(groups, db.groupOf(r))
	}
	return groups
}

// Group returns the first group with a name, as getgrnam does.
func (db *Database) Group(name string) (Group, bool) {
	r := db.group.named(name)
	return db.groupOf(r), r != nil
}

// GroupByID returns the first group with a gid, as getgrgid does.
func (db *Database) GroupByID(gid int) (Group, bool) {
	r := db.group.numbered(gid)
	return db.groupOf(r), r != nil
}

func (db *Database) userOf(r *record) User {
	if r == nil {
		return User{}
	}
	return User{Name: r.Name, UID: r.ID, GID: r.GID, Home: r.Home, Shell: r.Shell, At: db.passwd.at(r)}
}

func (db *Database) groupOf(r *record) Group {
	if r == nil {
		return Group{}
	}
	return Group{Name: r.Name, GID: r.ID, At: db.group.at(r)}
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
