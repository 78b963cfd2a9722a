package machine

import (
	"archive/tar"
	"encoding/binary"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/capability"
)

var (
	modeClause = regexp.MustCompile(`^([ugoa]*)((?:[-+=][rwxXstugo]*)+)$`)
	modeAction = regexp.MustCompile(`[-+=][rwxXstugo]*`)
)

// Chmod applies a mode, octal or symbolic. One that it cannot read changes nothing.
func (m *Machine) Chmod(f *memfs.File, spec string) {
	mode := applyMode(f.Mode, spec, f.IsDir())
	if m.doubtful() {
		mode |= f.Mode
	}
	m.SetMode(f, mode)
}

func applyMode(mode fs.FileMode, spec string, isDir bool) fs.FileMode {
	if bits, err := strconv.ParseInt(spec, 8, 13); err == nil && bits >= 0 {
		return (&tar.Header{Mode: bits}).FileInfo().Mode()
	}
	for clause := range strings.SplitSeq(spec, ",") {
		m := modeClause.FindStringSubmatch(clause)
		if m == nil {
			break
		}
		for _, action := range modeAction.FindAllString(m[2], -1) {
			who := classBits(m[1])
			bits := permissionBits(action[1:], mode, isDir) & who
			if m[1] == "" {
				bits &^= 0o022 // the usual umask
			}
			switch action[0] {
			case '+':
				mode |= bits
			case '-':
				mode &^= bits
			default:
				mode = mode&^who | bits
			}
		}
	}
	return mode
}

func classBits(classes string) (bits fs.FileMode) {
	for letter, class := range map[string]fs.FileMode{"u": 0o700 | fs.ModeSetuid, "g": 0o070 | fs.ModeSetgid, "o": 0o007 | fs.ModeSticky} {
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

func changeMode(p *process, _ string, args []string) status {
	isOption := func(arg string) bool { return strings.HasPrefix(arg, "-") && !modeClause.MatchString(arg) }
	operands := slices.DeleteFunc(slices.Clone(args), isOption)
	if len(operands) < 2 {
		return failed
	}
	o, _ := getopt(args, "")
	spec, recursive := operands[0], o.Has("R recursive")
	mode := applyMode(0, spec, false)
	isFile := !recursive && (mode&fs.ModeSetuid != 0 || mode.Perm() == 0o111 || mode&0o500 == 0o400)
	for _, f := range p.targets(operands[1:], recursive, isFile) {
		if f.Opaque && mode&fs.ModeSetuid != 0 {
			p.SetMode(f, f.Mode|0o111)
		}
		p.Chmod(f, spec)
	}
	return succeeded
}

func changeOwner(p *process, program string, args []string) status {
	o, operands := getopt(args, "from")
	if len(operands) < 2 || o.Has("reference from") {
		return presumed
	}
	spec := operands[0]
	if program == "chgrp" {
		spec = ":" + spec
	}
	const keep = -1
	wanted := p.Owner(spec, memfs.Owner{UID: keep, GID: keep})
	if p.doubtful() && wanted.UID == 0 {
		return succeeded
	}
	for _, f := range p.targets(operands[1:], o.Has("R recursive"), false) {
		owner := f.Owner()
		if wanted.UID != keep {
			owner.UID = wanted.UID
		}
		if wanted.GID != keep {
			owner.GID = wanted.GID
		}
		p.SetOwner(f, owner)
		p.dropPrivileges(f)
	}
	return succeeded
}

// dropPrivileges does what the kernel does to a program on every chown.
func (p *process) dropPrivileges(f *memfs.File) {
	if !f.Mode.IsRegular() || p.doubtful() {
		return
	}
	p.SetMode(f, f.Mode&^(fs.ModeSetuid|fs.ModeSetgid))
	if f.Xattrs[rootfs.XattrCapability] != "" {
		p.SetXattr(f, rootfs.XattrCapability, capabilityAttribute(0))
	}
}

var capabilityClause = regexp.MustCompile(`([\w,]*)[=+][ei=+]*p`)

func setCapabilities(p *process, _ string, args []string) status {
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-q" })
	for pair := range slices.Chunk(args, 2) {
		var permitted uint64
		for _, clause := range capabilityClause.FindAllStringSubmatch(pair[0], -1) {
			permitted |= capabilityBits(strings.Split(strings.ToUpper(clause[1]), ","))
		}
		for _, f := range p.targets(pair[1:], false, true) {
			if permitted != 0 || !p.doubtful() {
				p.SetXattr(f, rootfs.XattrCapability, capabilityAttribute(permitted))
			}
		}
	}
	return succeeded
}

func capabilityBits(names []string) (bits uint64) {
	for number, name := range capability.Permitted(capabilityAttribute(1<<64 - 1)) {
		if slices.Contains(names, "CAP_"+string(name)) || names[0] == "" || names[0] == "ALL" {
			bits |= 1 << number
		}
	}
	return bits
}

// capabilityAttribute encodes a permitted and effective set as the kernel's struct vfs_cap_data.
func capabilityAttribute(permitted uint64) string {
	const revision2, effective = 0x02000000, 1
	var attribute []byte
	for _, word := range []uint32{revision2 | effective, uint32(permitted), 0, uint32(permitted >> 32), 0} {
		attribute = binary.LittleEndian.AppendUint32(attribute, word)
	}
	return string(attribute)
}
