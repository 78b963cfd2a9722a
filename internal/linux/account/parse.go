package account

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"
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
	maxName   = 256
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
	// ForMusl marks a line that musl uses. It knows no comments and no NIS, and takes an empty ID for 0.
	ForMusl bool

	ID, GID  int
	GIDField span
	// MissingColons counts those that a short line lacks before its GIDField.
	MissingColons int
	Home, Shell   string
	Members       []member

	PasswordField span
	Verdict       verdict
	// Cost is the estimate for all guesses at the password.
	Cost time.Duration
}

type member struct {
	Name string
	// Cut covers the name and one comma next to it.
	Cut           span
	Administrator bool
	// Disputed marks a name that the engine and the C library read differently, as before a CR.
	Disputed bool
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
		offset += len(raw)
		number++
		line := field{string(raw), span{start, offset}}.trimLeft().trimRight()
		if strings.HasPrefix(line.text, "+") && t.NISLine == 0 {
			t.NISLine = number
		}
		items += 1 + strings.Count(line.text, ",")
		if items > maxItems {
			return table{Overlong: true}
		}
		if r, ok := parseRecord(line.split(":", maxFields), l); ok {
			padded := line.End < offset && content[line.End] != '\n'
			odd := r.Malformed || strings.Contains(line.text, "\x00")
			for i, m := range r.Members {
				r.Members[i].Disputed = odd || padded && m.Cut.End == line.End
			}
			r.Line = number
			t.Records = append(t.Records, r)
		}
	}
	return t
}

func parseRecord(fields []field, l layout) (r record, ok bool) {
	given := len(fields)
	if given < 2 || len(fields[0].text) >= maxName {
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
		r.GIDField = fields[3].span
		r.Home = fields[5].text
		r.Shell = fields[6].text
		r.Malformed = !validID || !validGID
		r.MissingColons = max(0, 4-given)
		r.ForMusl = given >= 7 && onlyDigits(fields[2].text+fields[3].text)
	case groupLayout:
		r.ID, validID = parseID(fields[2].text)
		r.Members = parseMembers(fields[3], false)
		r.Malformed = !validID
		r.ForMusl = given >= 4 && onlyDigits(fields[2].text)
	case shadowLayout:
		r.Malformed = given < maxFields
		for _, f := range fields[2:] {
			_, valid := parseID(f.text)
			r.Malformed = r.Malformed || !valid && f.text != ""
		}
	case gshadowLayout:
		r.Members = append(parseMembers(fields[2], true), parseMembers(fields[3], false)...)
		r.Malformed = !ordinaryName(r.Name)
	}
	// An odd name on a line that nothing can use is stray text, and could be a hash or a secret.
	ok = ordinaryName(r.Name) || !r.Malformed || r.ForMusl
	r.Malformed = r.Malformed || strings.IndexAny(r.Name, "#+-") == 0
	return r, ok
}

func (r *record) commented() bool { return strings.HasPrefix(r.Name, "#") }

// ordinaryName reports false for a comment, a NIS reference and what could be a hash.
func ordinaryName(name string) bool {
	return name != "" && len(name) < maxName && strings.IndexAny(name, "#+-") != 0 && !couldBeHash(name)
}

func couldBeHash(text string) bool { return strings.Count(text, "$") >= 3 }

func onlyDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }

// parseID reports whether glibc takes a number. For one that it does not, the ID is what musl or the
// engine make of it: a large one wraps around, and any other is 0.
func parseID(text string) (id int, valid bool) {
	text, _, _ = strings.Cut(strings.TrimLeft(text, blanks), "\x00")
	if value, err := strconv.ParseInt(text, 10, 64); err == nil && value >= 0 {
		return int(uint32(value)), value <= math.MaxUint32
	}
	return 0, false
}

func parseMembers(list field, administrators bool) []member {
	var (
		members []member
		first   string
	)
	leading := true
	for i, item := range list.split(",", -1) {
		name, _, _ := strings.Cut(item.trimLeft().text, "\x00")
		if i == 0 {
			first = name
		}
		// Repeats of the first name go with it, so none of them has a comma before it to take.
		cut := item.span
		leading = leading && name == first
		if !leading {
			cut.Start--
		} else if cut.End < list.End {
			cut.End++
		}
		if name != "" && len(name) < maxName && !couldBeHash(name) {
			members = append(members, member{Name: name, Cut: cut, Administrator: administrators})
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
