package account

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// A file is one of the account files, without its hashes.
type file struct {
	table
	path string
	// read is false for a file that is missing or could not be read.
	read bool

	byName   map[string][]*record
	byID     map[int]*record
	byMember map[string][]*record
}

// load goes through [rootfs.Tree.Derive], which caches the table and never a password.
func (f *file) load(t *rootfs.Tree, name string, l layout, c *cracker) error {
	f.path = t.Resolve(name)
	if target := t.Stat(name); target != nil && !target.Mode.IsRegular() {
		return nil // a directory, or a link to /dev/null, holds no accounts
	}
	encoded, err := t.Derive(name, "account:"+name, func(content []byte) []byte {
		parsed := parse(content, l)
		parsed.judge(content, c)
		var buffer bytes.Buffer
		_ = gob.NewEncoder(&buffer).Encode(parsed) // plain data into memory cannot fail
		return buffer.Bytes()
	})
	if err != nil {
		return err
	}
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&f.table); err != nil {
		return fmt.Errorf("its cached form is damaged: %w", err)
	}
	if f.Overlong {
		return fmt.Errorf("it has more than %d entries and members", maxItems)
	}
	f.read = true
	f.index(usesMusl(t))
	return nil
}

func usesMusl(t *rootfs.Tree) bool {
	isLoader := func(f *rootfs.File) bool { return strings.HasPrefix(f.Name, "ld-musl-") }
	// Debian can install musl beside glibc, which then still serves su and sudo.
	return t.Stat("/var/lib/dpkg") == nil && slices.ContainsFunc(t.ReadDir("/lib"), isLoader)
}

func (f *file) index(musl bool) {
	f.byName = map[string][]*record{}
	f.byID = map[int]*record{}
	f.byMember = map[string][]*record{}
	for i := range f.Records {
		r := &f.Records[i]
		r.Malformed = r.Malformed && (!musl || !r.ForMusl)
		for _, m := range r.Members {
			if known := f.byMember[m.Name]; len(known) == 0 || known[len(known)-1] != r {
				f.byMember[m.Name] = append(known, r)
			}
		}
		f.byName[r.Name] = append(f.byName[r.Name], r)
		if !r.Malformed && f.byID[r.ID] == nil {
			f.byID[r.ID] = r
		}
	}
}

// visible yields the records that the C library returns.
func (f *file) visible() iter.Seq[*record] {
	return func(yield func(*record) bool) {
		for i := range f.Records {
			if r := &f.Records[i]; !r.Malformed && !yield(r) {
				return
			}
		}
	}
}

func (f *file) named(name string) *record {
	for _, r := range f.byName[name] {
		if !r.Malformed {
			return r
		}
	}
	return nil
}

func (f *file) numbered(id int) *record { return f.byID[id] }

func (f *file) at(r *record) edit.Location { return edit.Location{Path: f.path, Line: r.Line} }

func (f *file) replace(s span, text string) edit.Edit {
	return edit.Splice{Path: f.path, Start: s.Start, End: s.End, Text: text}
}

// appendLine adds a line to the file, if there is such a file.
func (f *file) appendLine(format string, args ...any) []edit.Edit {
	if !f.read {
		return nil
	}
	line := fmt.Sprintf(format, args...) + "\n"
	if f.Unterminated {
		line = "\n" + line
	}
	return []edit.Edit{f.replace(span{f.Size, f.Size}, line)}
}
