package command

import (
	"archive/tar"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

// A Change gives a file another owner, group or mode. What is empty stays as it is.
type Change struct {
	Path               argv.Value
	Owner, Group, Mode argv.Value
	Recursive          bool
	// KeepsLink says that a link at Path is not followed, and FollowsAll that even those below it are.
	KeepsLink, FollowsAll bool
	// LoginGroup says that the group becomes the owner's own, as after "chown NAME:".
	LoginGroup bool
	// Directory says that Path is one.
	Directory bool
}

// IsZero reports whether nothing is changed.
func (ch Change) IsZero() bool { return ch.Owner.Text+ch.Group.Text+ch.Mode.Text == "" }

// OwnerSpec spells the owner and the group as chown takes them.
func (ch Change) OwnerSpec() string {
	if ch.Group.Text == "" && !ch.LoginGroup {
		return ch.Owner.Text
	}
	return ch.Owner.Text + ":" + ch.Group.Text
}

func (c *Command) change(ch Change, paths ...argv.Value) {
	for _, name := range paths {
		ch.Path = name
		if !ch.IsZero() {
			c.Changes = append(c.Changes, ch)
		}
	}
}

const reporting = " c f v R changes quiet silent verbose recursive preserve-root "

var permissionRows = map[string]row{
	"chown chgrp": {flags: reporting + "h H L P no-dereference", valued: "from reference", output: Silence, operands: chown},
	// A mode such as -x reads like options.
	"chmod": {flags: reporting + "r w x X s t", valued: "reference", output: Silence, operands: chmod},
	"setfacl": {
		flags: "R d b k n P recursive default", valued: "m modify x remove set", output: Silence,
		operands: func(c *Command) {
			// Whom the entries name is not followed.
			c.change(Change{Owner: argv.Unknown, Recursive: c.Has("R recursive")}, c.Operands...)
		},
	},
}

// subjects returns what chown or chmod sets, and the files to set it on.
func (c *Command) subjects() (setting argv.Value, files []argv.Value) {
	if c.Has("reference") {
		return argv.Unknown, c.Operands
	}
	return argv.Nth(c.Operands, 0), argv.Drop(c.Operands, 1)
}

func chown(c *Command) {
	spec, files := c.subjects()
	ch := Change{Group: spec, Recursive: c.Has("R recursive")}
	ch.FollowsAll = ch.Recursive && c.Has("L")
	ch.KeepsLink = (ch.Recursive || c.Has("h no-dereference")) && !c.Has("H L")
	if c.Name == "chown" {
		owner, group, hasGroup := strings.Cut(spec.Text, ":")
		if !hasGroup {
			owner, group, _ = strings.Cut(spec.Text, ".")
		}
		ch.Owner = spec.Part(owner)
		ch.Group = spec.Part(group)
		ch.LoginGroup = hasGroup && group == ""
	}
	c.change(ch, files...)
}

func chmod(c *Command) {
	mode, files := c.subjects()
	removes := func(v argv.Value) bool { return v.IsOption() && modeClause.MatchString(v.Text) }
	if i := slices.IndexFunc(c.Args, removes); i >= 0 {
		mode = c.Args[i]
		files = c.Operands
	}
	c.change(Change{Mode: mode, Recursive: c.Has("R recursive")}, files...)
}

var (
	modeClause = regexp.MustCompile(`^([ugoa]*)((?:[-+=][rwxXstugo]*)+)$`)
	modeAction = regexp.MustCompile(`[-+=][rwxXstugo]*`)
)

// ApplyMode returns what a mode of chmod's, octal or symbolic, makes of a file's. It reports false,
// and changes nothing, if it cannot read the mode.
func ApplyMode(mode fs.FileMode, spec string, isDir bool) (fs.FileMode, bool) {
	if bits, err := strconv.ParseUint(spec, 8, 12); err == nil {
		return (&tar.Header{Mode: int64(bits)}).FileInfo().Mode(), true
	}
	changed := mode
	for clause := range strings.SplitSeq(spec, ",") {
		m := modeClause.FindStringSubmatch(clause)
		if m == nil {
			return mode, false
		}
		who := classBits(m[1])
		for _, action := range modeAction.FindAllString(m[2], -1) {
			bits := permissionBits(action[1:], changed, isDir) & who
			if m[1] == "" {
				bits &^= 0o022 // the usual umask
			}
			switch action[0] {
			case '+':
				changed |= bits
			case '-':
				changed &^= bits
			default:
				changed = changed&^who | bits
			}
		}
	}
	return changed, true
}

func classBits(classes string) (bits fs.FileMode) {
	all := map[string]fs.FileMode{"u": 0o700 | fs.ModeSetuid, "g": 0o070 | fs.ModeSetgid, "o": 0o007 | fs.ModeSticky}
	for letter, class := range all {
		if classes == "" || strings.ContainsAny(classes, letter+"a") {
			bits |= class
		}
	}
	return bits
}

func permissionBits(letters string, mode fs.FileMode, isDir bool) (bits fs.FileMode) {
	meanings := map[rune]fs.FileMode{
		'r': 0o444, 'w': 0o222, 'x': 0o111, 's': fs.ModeSetuid | fs.ModeSetgid, 't': fs.ModeSticky,
		'u': (mode >> 6 & 7) * 0o111, 'g': (mode >> 3 & 7) * 0o111, 'o': (mode & 7) * 0o111,
	}
	if isDir || mode&0o111 != 0 {
		meanings['X'] = 0o111
	}
	for _, letter := range letters {
		bits |= meanings[letter]
	}
	return bits
}
