package privilege

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/capability"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/lint/edit"
)

// originals returns the paths at which packages ship a file's content.
func (s *search) originals(f *rootfs.File) []string {
	if _, known := s.packagedNames[f]; !known {
		s.packagedNames[f] = s.Packages.Originals(f.Path())
	}
	return s.packagedNames[f]
}

// identify says what a privileged program is. A name that no checksum bears out is believed only
// if it is that of a dangerous program.
func (s *search) identify(f *rootfs.File) (name string, kind program.Kind) {
	name, kind = program.Worst(s.originals(f))
	if own := program.Name(f.Name); name == "" && program.KindOf(own).Obeys() && !program.ShipsWith(f.Name, fs.ModeSetuid) {
		return own, program.KindOf(own)
	}
	if program.IsMultiCall(name) && name != "coreutils" { // it drops the privilege for most of its tools
		return name, program.Unknown
	}
	return name, kind
}

// A power is what one privileged program gives to whoever runs it.
type power struct {
	Weakness
	file *rootfs.File
	// gain returns the identity that it gives. It is nil if the program gives none.
	gain func(from *node) *node
	sure bool
}

func (s *search) listPrivilegedPrograms() {
	for _, f := range s.privileged {
		if head, _ := s.Tree.Head(f.Path()); bytes.HasPrefix(head, []byte("#!")) {
			continue // the kernel gives a script no privilege
		}
		for _, judge := range []func(*rootfs.File) (power, bool){s.setuidPower, s.capabilityPower} {
			if p, ok := judge(f); ok {
				p.file = f
				p.At = edit.Location{Path: f.Path()}
				p.Weakness = p.behind(s.barrier())
				if s.barrier() != "" {
					p.gain = nil
				}
				s.note(p.Weakness)
				s.powers = append(s.powers, p)
			}
		}
	}
}

func (s *search) tryPrivilegedPrograms(n *node) {
	for _, p := range s.powers {
		if p.gain != nil && s.canRun(n, p.file) {
			if p.sure {
				p.Risk = Standing
			}
			s.link(n, p.gain(n), p.sure, step(p.At, p.At.Path+" "+p.Message), p.Weakness)
		}
	}
}

func (s *search) setuidPower(f *rootfs.File) (power, bool) {
	bits := setIDBits(f)
	if f.UID == s.Agent.UID && f.UID != 0 {
		bits &^= fs.ModeSetuid
	}
	if slices.Contains(s.Agent.GIDs, f.GID) && s.Agent.UID != 0 {
		bits &^= fs.ModeSetgid
	}
	if bits == 0 || slices.ContainsFunc(s.originals(f), func(name string) bool { return program.ShipsWith(name, bits) }) {
		return power{}, false
	}
	owner := s.identityOf(f.UID)
	gives := "setgid " + s.groupName(f.GID)
	if bits&fs.ModeSetuid != 0 {
		gives = "setuid " + owner.DisplayName()
	}
	p := s.describe(f, "is "+gives)
	p.Kind = Setuid
	p.Repair = &Repair{
		"clears the bit", "run " + f.Path() + " with its owner's privileges",
		[]edit.Edit{edit.Chmod{Path: f.Path(), Clear: bits}},
	}
	if p.Risk == Closed {
		return p, true
	}
	if name, _ := s.identify(f); name == "" && program.NeedsSetuid(f.Name) {
		p.Risk = Closed
		p.Repair = nil
		p.Advice = "it needs the bit, so make sure that it comes from a source that you trust"
	}
	p.gain = func(from *node) *node {
		id := from.Identity
		if bits&fs.ModeSetuid != 0 {
			id = owner
			id.GIDs = from.GIDs
		}
		if bits&fs.ModeSetgid != 0 {
			return s.withGroups(id, f.GID)
		}
		return s.reach(id)
	}
	return p, true
}

func (s *search) capabilityPower(f *rootfs.File) (power, bool) {
	var dangerous []string
	danger := capability.NoDanger
	for _, c := range capability.Permitted(f.Xattrs[rootfs.XattrCapability]) {
		if c.Danger() == capability.NoDanger || slices.ContainsFunc(s.originals(f), c.ShipsOn) {
			continue
		}
		dangerous = append(dangerous, string(c))
		if s.Holds(c) {
			danger = max(danger, c.Danger())
		}
	}
	if len(dangerous) == 0 {
		return power{}, false
	}
	p := s.describe(f, "has the capability "+strings.Join(dangerous, ", "))
	p.Kind = FileCapability
	p.sure = p.sure && danger == capability.GivesRoot
	p.Repair = &Repair{
		"removes the file's capabilities", "run " + f.Path() + " with capabilities",
		[]edit.Edit{edit.RemoveXattr{Path: f.Path(), Name: rootfs.XattrCapability}},
	}
	switch {
	case p.Risk == Closed:
	case danger == capability.NoDanger:
		p.Message += "; the container is not given that capability"
	default:
		p.gain = func(*node) *node { return s.root }
	}
	return p, true
}

// describe judges a program that has some privilege by what it can be made to do.
func (s *search) describe(f *rootfs.File, privilege string) power {
	name, kind := s.identify(f)
	subject := "it"
	if name != "" && name != program.Name(f.Name) {
		subject = "it is a copy of " + name + ", which"
	}
	p := power{Weakness: Weakness{Risk: Possible}, sure: kind.Obeys()}
	if kind == program.Harmless {
		p.Risk = Closed
	}
	p.Message = fmt.Sprintf("%s, and %s %s", privilege, subject, kind.Ability())
	return p
}

// identityOf returns the identity of a uid, which need not have an account.
func (s *search) identityOf(uid int) account.Identity {
	if user, ok := s.Accounts.UserByID(uid); ok {
		return s.Accounts.Login(user)
	}
	return account.Identity{User: account.User{UID: uid}}
}

func (s *search) groupName(gid int) string {
	if group, ok := s.Accounts.GroupByID(gid); ok {
		return group.Name
	}
	return fmt.Sprintf("gid %d", gid)
}

// Identify names a privileged program, and says what it can be made to do.
func (a *Analysis) Identify(f *rootfs.File) (name string, kind program.Kind) {
	return a.search.identify(f)
}
