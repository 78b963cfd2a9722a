package userfile

import (
	"context"
	"path/filepath"

	"github.com/imgharden/imgharden/internal/base/limit"
)

// Drafts holds the content that files would have, so that an edit is judged before it is written.
// Its keys come from [Canonical].
type Drafts map[string][]byte

type draftsKey struct{}

// WithDrafts returns a context whose readers see the drafts in place of the files.
func WithDrafts(ctx context.Context, drafts Drafts) context.Context {
	return context.WithValue(ctx, draftsKey{}, drafts)
}

// DraftsOf returns the drafts of a context, which mostly has none.
func DraftsOf(ctx context.Context) Drafts {
	drafts, _ := ctx.Value(draftsKey{}).(Drafts)
	return drafts
}

// ReadRegular returns the draft of a file, or else what [ReadRegular] does.
func (d Drafts) ReadRegular(path string, limits limit.Set) ([]byte, error) {
	if content, ok := d[Canonical(path)]; ok {
		return content, nil
	}
	return ReadRegular(path, limits)
}

// Canonical returns one name for all the paths that lead to a file.
func Canonical(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return path
}
