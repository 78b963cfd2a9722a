// Package limit holds the bounds that keep a hostile image from exhausting time or memory.
// Each has a name by which --limit raises it, and exceeding one is an error, never a shorter check.
package limit

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/docker/go-units"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
)

// A Name identifies a limit on the command line.
type Name string

// The limits. [Name.Doc] says what each one counts.
const (
	ManifestSize     Name = "manifest-size"
	ConfigSize       Name = "config-size"
	Values           Name = "values"
	Manifests        Name = "manifests"
	Layers           Name = "layers"
	Entries          Name = "entries"
	IndexSize        Name = "index-size"
	PathLength       Name = "path-length"
	LinkDepth        Name = "link-depth"
	IncludeDepth     Name = "include-depth"
	Includes         Name = "includes"
	FileSize         Name = "file-size"
	DatabaseSize     Name = "database-size"
	LayerSize        Name = "layer-size"
	ArchiveDepth     Name = "archive-depth"
	ArchiveExpansion Name = "archive-expansion"
	DecoderMemory    Name = "decoder-memory"
	RetryAfter       Name = "retry-after"
	Stall            Name = "stall"
)

type definition struct {
	value int64
	bytes bool
	doc   string
}

var definitions = map[Name]definition{
	ManifestSize:     {4 * units.MiB, true, "Size of one manifest or index"},
	ConfigSize:       {8 * units.MiB, true, "Size of one image config"},
	Values:           {200_000, false, "Values in one manifest, config or agent's policy, counted by commas, brackets and lines"},
	Manifests:        {256, false, "Manifests below one index, at any depth"},
	Layers:           {512, false, "Layers in one image"},
	Entries:          {1_000_000, false, "Tar entries in one image"},
	IndexSize:        {128 * units.MiB, true, "Names, attributes and small files of one image that are held in memory"},
	PathLength:       {4096, false, "Bytes in one path or link target"},
	LinkDepth:        {255, false, "Symbolic links followed to place one entry"},
	IncludeDepth:     {128, false, "Nested includes in one configuration"},
	Includes:         {1000, false, "Times that one compose project includes a file. A file counts once for each way to it"},
	FileSize:         {16 * units.MiB, true, "Size of one file that a rule parses"},
	DatabaseSize:     {256 * units.MiB, true, "Size of RPM's database. A larger one vouches for no file"},
	LayerSize:        {256 * units.GiB, true, "Bytes inflated from one layer"},
	ArchiveDepth:     {8, false, "Archives inside archives"},
	ArchiveExpansion: {16 * units.GiB, true, "Bytes inflated from the archives in one file"},
	DecoderMemory:    {128 * units.MiB, true, "Window of one zstd stream"},
	RetryAfter:       {120, false, "Seconds that a registry may ask to wait"},
	Stall:            {60, false, "Seconds without a byte from a registry"},
}

// Names lists every limit, sorted.
func Names() []Name { return slices.Sorted(maps.Keys(definitions)) }

// Doc says what the limit counts.
func (n Name) Doc() string { return definitions[n].doc }

// Format spells value as the command line takes it.
func (n Name) Format(value int64) string {
	if definitions[n].bytes {
		return units.BytesSize(float64(value))
	}
	return strconv.FormatInt(value, 10)
}

// A Set overrides some limits. The nil Set holds the defaults.
type Set map[Name]int64

// Parse reads a limit's name and value, such as "config-size" and "16MiB".
func Parse(name, text string) (Name, int64, error) {
	if _, ok := definitions[Name(name)]; !ok {
		return "", 0, fault.WithHint(fmt.Errorf("unknown limit %q", name), "%s", suggest.Hint(name, Names()))
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if definitions[Name(name)].bytes {
		value, err = units.RAMInBytes(text)
	}
	if err != nil || value <= 0 {
		return "", 0, fault.WithHint(fmt.Errorf("limit %s: %q is not a positive amount", name, text),
			"write it like %s=%s", name, Name(name).Format(definitions[Name(name)].value))
	}
	return Name(name), value, nil
}

// Of returns the value of a limit.
func (s Set) Of(name Name) int64 {
	if value, ok := s[name]; ok {
		return value
	}
	return definitions[name].value
}

// Check returns an [*Error] if used is past the limit.
func (s Set) Check(name Name, used int64) error {
	if used > s.Of(name) {
		return s.Exceeded(name)
	}
	return nil
}

// CheckDocument holds a document that is about to be parsed to a limit of size, and to [Values].
func (s Set) CheckDocument(size Name, text []byte) error {
	if err := s.Check(size, int64(len(text))); err != nil {
		return err
	}
	return s.Check(Values, CountValues(text))
}

// CountValues bounds the values in JSON or TOML, each of which costs a parser a hundred times its
// shortest spelling. It also counts within strings, since a label may hold JSON of its own.
func CountValues(text []byte) (n int64) {
	for _, separator := range []byte(",[{\n") {
		n += int64(bytes.Count(text, []byte{separator}))
	}
	return n
}

// Exceeded returns the [*Error] for a limit that is known to be exceeded.
func (s Set) Exceeded(name Name) error { return &Error{name, s.Of(name)} }

// An Error reports a limit that was exceeded.
type Error struct {
	Name  Name
	Value int64
}

func (e *Error) Error() string {
	return fmt.Sprintf("limit %s (%s) exceeded", e.Name, e.Name.Format(e.Value))
}

// Hint names the flag that raises the limit.
func (e *Error) Hint() string {
	return fmt.Sprintf("if you trust this input, raise it with --limit %s=%s", e.Name, e.Name.Format(2*e.Value))
}
