package account

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// ErrUnknown says that the image has no account or group of some name.
var ErrUnknown = errors.New("not in the image")

// An Identity is a process of some account.
type Identity struct {
	// User is the account's entry. Its GID is the one in the file, whatever the process has.
	User
	// GIDs holds the groups of the process, the primary one first.
	GIDs []int

	// ungrouped is the image's user without its ":group", if it has one.
	ungrouped string
}

// DisplayName names the account for people, even if it has no entry in /etc/passwd.
func (id Identity) DisplayName() string { return cmp.Or(id.Name, fmt.Sprintf("uid %d", id.UID)) }

// IsAdded reports whether the image lacks the account, and start-up adds it.
func (id Identity) IsAdded() bool { return id.Name != "" && id.At.Path == "" && id.UID != 0 }

// Credentials returns what the kernel knows of the process.
func (id Identity) Credentials() rootfs.Credentials {
	return rootfs.Credentials{UID: id.UID, GIDs: id.GIDs}
}

// Login returns the identity that su, sudo or doas give an account: it has all the account's groups.
// For that the C library reads even the lines of the group file that are commented out.
func (db *Database) Login(u User) Identity { return identityOf(u, db.group.byMember[u.Name]) }

func identityOf(u User, groups []*record) Identity {
	id := Identity{User: u, GIDs: []int{u.GID}}
	seen := map[int]bool{u.GID: true}
	for _, r := range groups {
		if !seen[r.ID] {
			id.GIDs = append(id.GIDs, r.ID)
			seen[r.ID] = true
		}
	}
	return id
}

// SureGroups returns the gids that both the process and every reading of the files give an account.
// Only those can be relied on to deny it something.
func (db *Database) SureGroups(id Identity) []int {
	agreed := map[int]bool{id.GID: true}
	for _, r := range db.group.byMember[id.Name] {
		agreed[r.ID] = agreed[r.ID] || slices.ContainsFunc(r.Members, func(m member) bool { return m.Name == id.Name && !m.Disputed })
	}
	return slices.DeleteFunc(slices.Clone(id.GIDs), func(gid int) bool { return !agreed[gid] })
}

// Resolve returns the identity that an engine gives a container whose user is spec, which has the
// form name|uid[:group|gid] or is empty. The groups in groupAdd are those of --group-add.
//
// A uid with no entry has no name, and gid 0. An unknown name gives an error that wraps [ErrUnknown].
// With an explicit group the process has no other, but see [Database.Memberships].
func (db *Database) Resolve(spec string, groupAdd ...string) (Identity, error) {
	userSpec, groupSpec, _ := strings.Cut(spec, ":")
	groupSpec, _, _ = strings.Cut(groupSpec, ":")
	userSpec = cmp.Or(userSpec, "0")
	user, err := db.engineUser(userSpec)
	if err != nil {
		return Identity{}, err
	}
	id := identityOf(user, slices.DeleteFunc(slices.Clone(db.group.byMember[user.Name]), (*record).commented))
	if groupSpec != "" {
		id.GIDs = nil
		id.ungrouped = userSpec
		groupAdd = append([]string{groupSpec}, groupAdd...)
	}
	for _, group := range groupAdd {
		gid, err := db.engineGroup(group)
		if err != nil {
			return Identity{}, err
		}
		id.GIDs = appendNew(id.GIDs, gid)
	}
	return id, nil
}

func (db *Database) engineUser(spec string) (User, error) {
	uid, numeric, err := engineID(spec)
	if err != nil {
		return User{}, err
	}
	if db.passwd.Overlong && !numeric {
		return User{}, fmt.Errorf("%s was not read, as it has more than %d entries", db.passwd.path, maxItems)
	}
	var names []string
	for i := range db.passwd.Records {
		r := &db.passwd.Records[i]
		if !numeric && r.Name == spec {
			return db.userOf(r), nil
		}
		if numeric && r.ID == uid {
			user := db.userOf(r)
			// The engine takes the gid from a line that programs in the container skip.
			if visible, ok := db.UserByID(uid); ok {
				user.Name = visible.Name
			}
			return user, nil
		}
		names = append(names, r.Name)
	}
	switch {
	case numeric:
		return User{UID: uid, Home: "/"}, nil
	case spec == "root":
		return User{Name: spec, Home: "/"}, nil
	}
	return User{}, unknown("account", spec, names)
}

func (db *Database) engineGroup(spec string) (int, error) {
	if gid, numeric, err := engineID(spec); numeric {
		return gid, err
	}
	if records := db.group.byName[spec]; len(records) > 0 {
		return records[0].ID, nil
	}
	if spec == "root" {
		return 0, nil
	}
	var names []string
	for r := range db.group.visible() {
		names = append(names, r.Name)
	}
	return 0, unknown("group", spec, names)
}

func engineID(spec string) (id int, numeric bool, err error) {
	id, err = strconv.Atoi(spec)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, false, nil
	case err != nil, id < 0, id > math.MaxInt32:
		return 0, true, fault.WithHint(fmt.Errorf("the ID %s is out of range", spec), "use a number from 0 to %d", math.MaxInt32)
	}
	return id, true, nil
}

func unknown(kind, name string, known []string) error {
	err := fmt.Errorf("the %s %q is %w", kind, name, ErrUnknown)
	if len(known) == 0 {
		return fault.WithHint(err, "the image names no %s, so give a number", kind)
	}
	return fault.WithHint(err, "%s", suggest.Hint(name, known))
}
