package machine

import (
	"encoding/binary"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/capability"
	"github.com/imgharden/imgharden/internal/linux/command"
)

// Chmod applies a mode, octal or symbolic. One that it cannot read changes nothing.
func (m *Machine) Chmod(f *memfs.File, spec string) {
	mode, _ := command.ApplyMode(f.Mode, spec, f.IsDir())
	if m.doubtful() {
		mode |= f.Mode
	}
	m.SetMode(f, mode)
}

// changeRights plays chmod, chown and chgrp.
func changeRights(p *process, name string, args []string) status {
	c := command.ReadWords(name, args)
	switch {
	case len(c.Changes) == 0 && name == "chmod":
		return failed
	case len(c.Changes) == 0, c.Has("reference from"):
		return assumedOK
	}
	for _, change := range c.Changes {
		if change.Mode.Text != "" {
			p.changeMode(change)
		} else {
			p.changeOwner(change)
		}
	}
	return succeeded
}

func (p *process) changeMode(change command.Change) {
	mode, _ := command.ApplyMode(0, change.Mode.Text, false)
	isFile := !change.Recursive && (mode&fs.ModeSetuid != 0 || mode.Perm() == 0o111 || mode&0o500 == 0o400)
	for _, f := range p.targets([]string{change.Path.Text}, change.Recursive, isFile) {
		if f.Opaque && mode&fs.ModeSetuid != 0 {
			p.SetMode(f, f.Mode|0o111)
		}
		p.Chmod(f, change.Mode.Text)
	}
}

func (p *process) changeOwner(change command.Change) {
	const keep = -1
	wanted := p.Owner(change.OwnerSpec(), memfs.Owner{UID: keep, GID: keep})
	if p.doubtful() && wanted.UID == 0 {
		return
	}
	for _, f := range p.targets([]string{change.Path.Text}, change.Recursive, false) {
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
