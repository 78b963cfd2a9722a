// Package secret finds credentials in files and image metadata, and says how to remove them.
// Nothing that it returns holds a credential's value.
//
// A credential is told by its own shape, such as a provider's prefix, or by the name that it is
// assigned to and the file that it lies in. A [Scanner] reads a file once as a stream, and looks
// inside archives and base64. [ScanJSON] and [RedactJSON] serve an image's config and manifests.
package secret

import (
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
)

// Rotate is the warning that goes with every removal.
const Rotate = "rotate every secret that was removed: whoever had the old image has it"

// A Patch replaces a byte range of the file as it was given. The patches of one [Result] do not
// overlap, except that two hits may share an identical one.
type Patch struct {
	Start, End int64
	// Text never holds a secret. In a text format it can differ in length from the range.
	Text string
}

// A Remedy says how a secret leaves its file.
type Remedy uint8

// The remedies.
const (
	// PatchFile applies the hit's patches.
	PatchFile Remedy = iota
	// DropFile removes a file that is only a credential.
	DropFile
	// InArchive is for a secret in an archive, which cannot be patched.
	InArchive
)

// A Hit is one credential, however often it occurs in the file.
type Hit struct {
	// Kind is the detector's stable ID, and Title its name for people.
	Kind, Title string
	// Line is that of the first occurrence, or 0 in a binary.
	Line int
	// Member is the masked path inside an archive. Nested members are joined by "!".
	Member string
	// Tag is a short hash of a random token's value. It is empty for a password, which could be guessed from it.
	Tag string
	// Low says why the hit is only advice. It is empty for any other.
	Low string
	// Provider says that the value has the shape of a provider's token.
	Provider bool
	// Weak says that it is a password which is a plain word, and so may be a default.
	Weak    bool
	Remedy  Remedy
	Patches []Patch
}

// A Result is what one file holds.
type Result struct {
	Hits []Hit
	// Gaps lists the content that was scanned only as raw bytes. The path of each is the masked
	// one inside an archive, or empty for the file itself.
	Gaps doubt.List
	// Truncated says that there are more hits or patches than are listed, so that the patches do
	// not make the file clean. Low hits that were left out do not set it.
	Truncated bool
}

// A Field is a hit in an image's config, manifest or index.
type Field struct {
	// Name says where, such as "Env ANTHROPIC_API_KEY" or "history[3]". It is masked.
	Name string
	// Variable is the masked name of the Env entry that holds the hit, if one does.
	Variable string
	Hit      Hit
}

// ID tells the field's hit from the others of its document, and survives a rebuild.
func (f Field) ID() string {
	name, _, _ := strings.Cut(f.Name, "[") // the position in a list, such as the history, does not survive
	return strings.Join([]string{f.Hit.Kind, f.Hit.Tag, name}, " ")
}
