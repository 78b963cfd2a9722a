package compose

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
)

// A locator leads from the text that names a file to its absolute path.
type locator map[string]string

func (l locator) Accept(text string) bool                             { return l[text] != "" }
func (l locator) Load(_ context.Context, text string) (string, error) { return l[text], nil }
func (l locator) Dir(text string) string                              { return filepath.Dir(l[text]) }

// A draftLoader shows compose the drafts of included and extended files, which it only reads from disk,
// as temporary files.
//
// Their relative paths must still start where the real files lie. For "extends", compose asks the first
// loader that accepts. For "include" it asks each in turn, and takes the directory from the first answer,
// so a locator for those goes ahead.
type draftLoader struct {
	locator
	included  locator
	drafts    userfile.Drafts
	temporary []string
}

func (x *index) draftLoader() *draftLoader {
	l := &draftLoader{locator: x.drafted(x.extended), included: x.drafted(x.included), drafts: x.drafts}
	for _, name := range l.included {
		l.locator[name] = name
	}
	return l
}

// drafted leaves out a text that stands for several files. Compose then reads those from disk, and
// an edit of them is seen to change nothing.
func (x *index) drafted(references map[string][]string) locator {
	found := locator{}
	for text, names := range references {
		if _, ok := x.drafts.Of(names[0]); ok && len(slices.Compact(names)) == 1 {
			found[text] = filepath.FromSlash(launch.HostPath(".", names[0]))
		}
	}
	return found
}

func (l *draftLoader) Load(_ context.Context, text string) (string, error) {
	file, err := os.CreateTemp("", "imgharden-*.yaml")
	if err != nil {
		return "", err
	}
	defer file.Close()
	l.temporary = append(l.temporary, file.Name())
	content, _ := l.drafts.Of(l.locator[text])
	_, err = file.Write(content)
	return file.Name(), err
}

func (l *draftLoader) close() {
	for _, name := range l.temporary {
		_ = os.Remove(name) // Nothing else could be done about it.
	}
}
