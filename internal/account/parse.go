package account

import (
	"bytes"
	"strconv"
	"strings"
)

// A layout says what the fields of a file mean.
type layout int

const (
	passwdLayout  layout = iota // name:password:uid:gid:comment:home:shell
	groupLayout                 // name:password:gid:members
	shadowLayout                // name:password:seven numbers
	gshadowLayout               // name:password:administrators:members
)

const (
	// maxItems bounds the records and members of one file, which take far more memory than their text.
	maxItems  = 100_000
	maxFields = 9
	blanks    = " \t\r\n\v\f"
)

// A table is all that is kept of a file. It is cached, so it holds no password field and no free text.
type table struct {
	Records      []record
	Size         int
	Unterminated bool
	Overlong     bool
	// NISLine is the first line that brings in entries from NIS, or 0.
	NISLine int
}

type span struct{ Start, End int }

type record struct {
	Line int
	Name string
	// Malformed marks a line that glibc skips. The engine is less strict and may still use it.
	Malformed bool

	ID, GID     int
	GIDField    span
	Home, Shell string
	Members     []member

	PasswordField span
	Verdict       verdict
}

type member struct {
	Name string
	// Cut covers the name and one comma next to it.
	Cut           span
	Administrator bool
}

type field struct {
	text string
	span
}

func parse(content []byte, l layout) table {
	t := table{Size: len(content), Unterminated: len(content) > 0 && content[len(content)-1] != '\n'}
	var offset, number, items int
	for raw := range bytes.Lines(content) {
		start := offset
		offset, number = offset+len(raw), number+1
		line := field{string(raw), span{start, offset}}.trimLeft().trimRight()
		if strings.HasPrefix(line.text, "+") && t.NISLine == 0 {
			t.NISLine = number
		}
		if items += 1 + strings.Count(line.text, ","); items > maxItems {
			return table{Overlong: true}
		}
		if r, ok := parseRecord(line.split(":", maxFields), l); ok {
			r.Line = number
			t.Records = append(t.Records, r)
		}
	}
	return t
}

func parseRecord(fields []field, l layout) (r record, ok bool) {
	given := len(fields)
	if given < 2 || !plausibleName(fields[0].text) {
		return r, false
	}
	for end := fields[given-1].End; len(fields) < maxFields; {
		fields = append(fields, field{span: span{end, end}})
	}
	r = record{Name: fields[0].text, PasswordField: fields[1].span}
	var validID, validGID bool
	switch l {
	case passwdLayout:
		r.ID, validID = parseID(fields[2].text)
		r.GID, validGID = parseID(fields[3].text)
		r.GIDField, r.Home, r.Shell, r.Malformed = fields[3].span, fields[5].text, fields[6].text, !validID || !validGID
	case groupLayout:
		r.ID, validID = parseID(fields[2].text)
		r.Members, r.Malformed = parseMembers(fields[3], false), !validID
	case shadowLayout:
		r.Malformed = given < maxFields
		for _, f := range fields[2:] {
			_, valid := parseID(f.text)
			r.Malformed = r.Malformed || !valid && f.text != ""
		}
	case gshadowLayout:
		r.Members = append(parseMembers(fields[2], true), parseMembers(fields[3], false)...)
	}
	if strings.HasPrefix(r.Name, "#") {
		// Only passwd has no comments to the engine, and there only a uid can select one.
		ok, r.Malformed = l == passwdLayout && !r.Malformed, true
		return r, ok
	}
	return r, true
}

// plausibleName keeps out NIS references, and stray text that could be a hash or a secret.
func plausibleName(name string) bool {
	const loginNameMax = 256
	return name != "" && len(name) < loginNameMax && !strings.ContainsAny(name[:1], "+-") &&
		!strings.Contains(strings.TrimSuffix(name, "$"), "$")
}

// parseID returns 0 for text that is no number, as the engine does.
func parseID(text string) (int, bool) {
	id, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimLeft(text, blanks), "+"), 10, 32)
	if err != nil {
		return 0, false
	}
	return int(id), true
}

func parseMembers(list field, administrators bool) []member {
	var members []member
	for i, item := range list.split(",", -1) {
		cut := item.span
		if i > 0 {
			cut.Start--
		} else if cut.End < list.End {
			cut.End++
		}
		if name := item.trimLeft().text; plausibleName(name) {
			members = append(members, member{name, cut, administrators})
		}
	}
	return members
}

func (f field) split(separator string, n int) []field {
	var fields []field
	start := f.Start
	for _, text := range strings.SplitN(f.text, separator, n) {
		fields = append(fields, field{text, span{start, start + len(text)}})
		start += len(text) + len(separator)
	}
	return fields
}

func (f field) trimLeft() field {
	text := strings.TrimLeft(f.text, blanks)
	return field{text, span{f.End - len(text), f.End}}
}

func (f field) trimRight() field {
	text := strings.TrimRight(f.text, blanks)
	return field{text, span{f.Start, f.Start + len(text)}}
}
