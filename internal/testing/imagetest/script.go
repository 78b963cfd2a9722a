// Package imagetest builds small images for tests from text.
//
// An image is a txtar archive in which each file's name line is a directive:
//
//	-- /etc/motd --                        a file, root's, 0644
//	-- /etc/sudoers.d/agent 0440 0:0 --    with a mode and an owner
//	-- dir /home/agent 0700 1000:1000 --
//	-- symlink /bin usr/bin --
//	-- hardlink /opt/b /opt/a --
//	-- append /etc/group --                the current file with more lines
//	-- chmod /etc/passwd 0664 --           the current file with another mode, owner or attribute
//	-- copy /opt/sh /usr/bin/sh 4755 --
//	-- packaged /usr/bin/ls 0755 --        a file whose checksum is in dpkg's database
//	-- remove /opt/a --                    a whiteout
//	-- opaque /opt --
//	-- layer zstd --                       starts a layer (gzip, zstd or plain); the text is its created_by
//	-- history --                          one empty-layer history entry per line
//	-- config --                           JSON that is merged into the config's "config" object
//	-- raw-config --                       JSON that is merged into the config itself
//
// Entries also take ATTRIBUTE=HEX for an extended attribute and name=SPELLING for the name in the
// tar. Parents are written before each entry, as builders do. In any text, <<KIND>> or <<KIND:N>>
// becomes the made-up credential that [Secret] returns.
//
// The first layer is [Base], unless the first directive is "scratch".
package imagetest

import (
	"archive/tar"
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/secret/secrettest"
)

var placeholder = regexp.MustCompile(`<<([a-z][a-z0-9-]*(?::\d+)?)>>`)

// Secret returns the made-up credential that <<name>> stands for, such as "github" or "github:2".
func Secret(name string) string {
	kind, number, _ := strings.Cut(name, ":")
	seed, _ := strconv.ParseUint(number, 10, 64)
	return secrettest.Sample(kind, seed)
}

// Expand replaces each <<KIND>> in text.
func Expand(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string { return Secret(match[2 : len(match)-2]) })
}

// An Entry is one entry of a layer.
type Entry struct {
	tar.Header
	Content string
}

// A script turns directives into the entries of the current layer.
type script struct {
	// current holds the latest entry for each path, from any layer.
	current map[string]Entry
	entries []Entry
}

func (s *script) apply(words []string, body string) error {
	if path.IsAbs(words[0]) {
		words = append([]string{"file"}, words...)
	}
	if len(words) < 2 {
		return fmt.Errorf("unknown directive %q", words[0])
	}
	verb := words[0]
	name := words[1]
	args := words[2:]
	var operand string
	if slices.Contains([]string{"symlink", "hardlink", "copy"}, verb) && len(args) > 0 {
		operand = args[0]
		args = args[1:]
	}
	e := Entry{tar.Header{Typeflag: tar.TypeReg, Mode: 0o644}, body}
	var known bool
	switch verb {
	case "file":
	case "packaged":
		list := fmt.Sprintf("/var/lib/dpkg/info/%s.md5sums", path.Base(name))
		sums := s.current[list].Content + fmt.Sprintf("%x  %s\n", md5.Sum([]byte(body)), name[1:])
		if err := s.apply([]string{list}, sums); err != nil {
			return err
		}
	case "dir":
		e.Typeflag = tar.TypeDir
		e.Mode = 0o755
	case "symlink":
		e.Typeflag = tar.TypeSymlink
		e.Mode = 0o777
		e.Linkname = operand
	case "append", "chmod":
		operand = name
		fallthrough
	case "copy", "hardlink":
		e, known = s.current[operand]
		if !known {
			return fmt.Errorf("%s: there is no %s", verb, operand)
		}
		e.Content += body
		e.PAXRecords = maps.Clone(e.PAXRecords)
		if verb == "hardlink" {
			e.Typeflag = tar.TypeLink
			e.Linkname = operand[1:]
			e.Content = ""
		}
	case "remove":
		maps.DeleteFunc(s.current, func(known string, _ Entry) bool { return strings.HasPrefix(known+"/", name+"/") })
		name = path.Join(path.Dir(name), ".wh."+path.Base(name))
	case "opaque":
		name = path.Join(name, ".wh..wh..opq")
	default:
		return fmt.Errorf("unknown directive %q", verb)
	}
	e.Name = name[1:]
	for _, arg := range args {
		if err := e.set(arg); err != nil {
			return fmt.Errorf("%s %s: %q: %w", verb, name, arg, err)
		}
	}
	s.writeParents(name)
	s.write(name, e)
	return nil
}

func (e *Entry) set(arg string) (err error) {
	key, value, assigned := strings.Cut(arg, "=")
	switch {
	case key == "name":
		e.Name = value
	case assigned:
		if e.PAXRecords == nil {
			e.PAXRecords = map[string]string{}
		}
		var raw []byte
		raw, err = hex.DecodeString(value)
		e.PAXRecords["SCHILY.xattr."+key] = string(raw)
	case strings.Contains(arg, ":"):
		_, err = fmt.Sscanf(arg, "%d:%d", &e.Uid, &e.Gid)
	default:
		e.Mode, err = strconv.ParseInt(arg, 8, 64)
	}
	return err
}

func (s *script) writeParents(name string) {
	dir := path.Dir(name)
	if dir == "/" {
		return
	}
	s.writeParents(dir)
	parent, known := s.current[dir]
	if !known {
		parent = Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: dir[1:], Mode: 0o755}}
	}
	if parent.Typeflag == tar.TypeDir {
		s.write(dir, parent)
	}
}

// write names each path once in a layer, since docker load refuses more.
func (s *script) write(name string, e Entry) {
	s.current[name] = e
	if i := slices.IndexFunc(s.entries, func(old Entry) bool { return old.Name == e.Name }); i >= 0 {
		s.entries[i] = e
	} else {
		s.entries = append(s.entries, e)
	}
}
