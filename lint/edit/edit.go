// Package edit describes repairs as data.
//
// A rule attaches edits to a finding, and package rewrite applies them. The set is closed, so that
// every repair composes with every other. Paths are absolute, inside the image.
package edit

import (
	"io/fs"
	"strconv"
)

// A Location is a place in an image or in one of the user's files.
type Location struct {
	// Path names the thing that is wrong. In an image it is absolute, with links resolved.
	Path string `json:"path,omitempty"`
	// Line counts from 1, and is 0 if the whole of Path is meant.
	Line int `json:"line,omitempty"`
}

// Place spells the location as PATH:LINE, or as PATH if it has no line.
func (l Location) Place() string {
	if l.Path == "" || l.Line <= 0 {
		return l.Path
	}
	return l.Path + ":" + strconv.Itoa(l.Line)
}

// An Edit is one change to an image. Only the types of this package implement it.
type Edit interface{ isEdit() }

// Splice replaces the bytes [Start, End) of a visible file. Offsets refer to the file as the rule read it.
// Equal splices count once, and overlapping deletions merge. Any other overlap waits for the next check.
type Splice struct {
	Path       string
	Start, End int
	Text       string
}

// WriteFile puts a regular file at Path, in place of whatever is there.
// Missing parents are created as root's, with mode 0755.
type WriteFile struct {
	Path     string
	Content  string
	Mode     fs.FileMode
	UID, GID int
}

// MakeDir puts a directory at Path. A directory that is already there keeps its content.
type MakeDir struct {
	Path     string
	Mode     fs.FileMode
	UID, GID int
}

// Remove hides Path and all below it. A link is removed itself.
type Remove struct{ Path string }

// Chown sets the owner of Path, and of every other name of the same file. An ID of -1 stays as it is.
type Chown struct {
	Path     string
	UID, GID int
}

// Chmod clears, then sets, mode bits of Path and of every other name of the same file.
// It names bits instead of a mode so that two repairs of one file do not undo each other.
type Chmod struct {
	Path       string
	Clear, Set fs.FileMode
}

// RemoveXattr removes an extended attribute from Path, and from every other name of the same file.
type RemoveXattr struct{ Path, Name string }

// ReplaceLink puts a root-owned copy of the target in the place of the symbolic link at Path.
// The copy is closed to other writers, and a directory is copied with its content.
type ReplaceLink struct{ Path string }

// SetUser makes an account the image's user, in the config and in the devcontainer label.
type SetUser struct{ User string }

// WrapEntrypoint has Program start first, with the image's entrypoint and command as its arguments.
type WrapEntrypoint struct{ Program string }

// MoveEntrypoint has the image's entrypoint name the path To wherever it names From.
type MoveEntrypoint struct{ From, To string }

// WrapHealthCheck is like [WrapEntrypoint] for the health check.
type WrapHealthCheck struct{ Program string }

// SetEnv sets a variable of the image.
type SetEnv struct{ Name, Value string }

// SetLabel sets a label.
type SetLabel struct{ Name, Value string }

// SetAnnotation sets an annotation of the image's manifest.
type SetAnnotation struct{ Name, Value string }

// RemoveLabel removes a label.
type RemoveLabel struct{ Name string }

// RemoveSetting takes a setting out of a launch file. It is for the user's files, and does nothing to an image.
type RemoveSetting struct{ Setting }

// MakeReadOnly is [RemoveSetting] for the edit that makes a mount read-only.
type MakeReadOnly struct{ Setting }

// A Setting is a value in one of the user's files.
type Setting struct {
	Path string
	// Offset is that of its first byte.
	Offset int
}

// An Entry is one tar entry of one layer, whether or not it is still visible.
type Entry struct {
	// Layer and Index count from 0, from the lowest layer and from the layer's first entry.
	Layer, Index int
}

// Redact replaces the bytes [Start, End) of a file inside the layer that holds it.
type Redact struct {
	Entry
	Start, End int64
	Text       string
}

// Purge drops a file from the layer that holds it, under every name. No lower file shows in its place.
type Purge struct{ Entry }

// RedactHeaders removes secrets from a layer's tar headers, and drops the bytes that belong to no entry.
type RedactHeaders struct{ Layer int }

// RedactMetadata removes secrets from the config, the history and the annotations, and drops the
// attestations.
type RedactMetadata struct {
	// Only limits it to one secret that a built-in rule found. If it is empty, every secret goes.
	Only string
}

func (Splice) isEdit()          {}
func (WriteFile) isEdit()       {}
func (MakeDir) isEdit()         {}
func (Remove) isEdit()          {}
func (Chown) isEdit()           {}
func (Chmod) isEdit()           {}
func (RemoveXattr) isEdit()     {}
func (ReplaceLink) isEdit()     {}
func (SetUser) isEdit()         {}
func (WrapEntrypoint) isEdit()  {}
func (MoveEntrypoint) isEdit()  {}
func (WrapHealthCheck) isEdit() {}
func (SetEnv) isEdit()          {}
func (SetLabel) isEdit()        {}
func (SetAnnotation) isEdit()   {}
func (RemoveLabel) isEdit()     {}
func (RemoveSetting) isEdit()   {}
func (MakeReadOnly) isEdit()    {}
func (Redact) isEdit()          {}
func (Purge) isEdit()           {}
func (RedactHeaders) isEdit()   {}
func (RedactMetadata) isEdit()  {}
