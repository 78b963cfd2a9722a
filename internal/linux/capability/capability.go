// Package capability knows the pieces into which Linux splits root's power, and how near to root
// each one brings an ordinary account. An account gets one from a program's file or from the engine.
package capability

import (
	"encoding/binary"
	"path"
	"slices"
	"strings"
)

// A Capability is named in upper case and without its prefix, such as SYS_ADMIN.
type Capability string

// All stands for every capability in --cap-add and --cap-drop.
const All Capability = "ALL"

// Parse reads a name as engines do: in any case, with or without CAP_.
func Parse(name string) Capability {
	return Capability(strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(name)), "CAP_"))
}

// byNumber is in the kernel's order.
var byNumber = strings.Fields(`CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP
	LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT
	SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE
	AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF
	CHECKPOINT_RESTORE`)

// Permitted returns the permitted set of a file's security.capability attribute.
// The inheritable set gives nothing to a process that has none of its own.
func Permitted(attribute string) (set []Capability) {
	const firstWord, wordStride = 4, 8 // a magic number, then pairs of permitted and inheritable words
	for number, name := range byNumber {
		offset := firstWord + number/32*wordStride
		if len(attribute) >= offset+4 && binary.LittleEndian.Uint32([]byte(attribute[offset:]))&(1<<(number%32)) != 0 {
			set = append(set, Capability(name))
		}
	}
	return set
}

// FromMask returns the known capabilities in a set as /proc spells it.
func FromMask(mask uint64) (set []Capability) {
	for number, name := range byNumber {
		if mask&(1<<number) != 0 {
			set = append(set, Capability(name))
		}
	}
	return set
}

// IsDefault reports whether Docker gives the capability unasked. Podman gives a part of these.
func (c Capability) IsDefault() bool {
	return slices.Contains([]Capability{
		"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE",
		"NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
	}, c)
}

// A Danger says how near to root a capability brings an account that can use it freely.
type Danger uint8

// The degrees of danger.
const (
	NoDanger Danger = iota
	MayGiveRoot
	GivesRoot
)

// Danger rates the capability. SETFCAP gives root, since it can put SETUID on any program of one's own.
// MKNOD also needs a disk that the device cgroup allows, and SETPCAP a program with an inheritable set.
func (c Capability) Danger() Danger {
	switch c {
	case All, "CHOWN", "DAC_OVERRIDE", "FOWNER", "SETFCAP", "SETUID", "SYS_ADMIN", "SYS_MODULE":
		return GivesRoot
	case "BPF", "DAC_READ_SEARCH", "MAC_ADMIN", "MAC_OVERRIDE", "MKNOD", "SETGID", "SETPCAP", "SYS_CHROOT",
		"SYS_PTRACE", "SYS_RAWIO":
		return MayGiveRoot
	}
	return NoDanger
}

// stock lists only the dangerous capabilities that distributions set.
var stock = map[string][]Capability{
	"newuidmap":  {"SETUID"},
	"newgidmap":  {"SETGID"},
	"suexec":     {"SETUID", "SETGID"},
	"krb5_child": {"DAC_READ_SEARCH", "SETUID", "SETGID"},
	"ldap_child": {"DAC_READ_SEARCH"},
	"sssd_pam":   {"DAC_READ_SEARCH"},
	"snap-confine": {
		"CHOWN", "DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER", "SETUID", "SETGID", "SYS_CHROOT", "SYS_PTRACE", "SYS_ADMIN",
	},
}

// ShipsOn reports whether a distribution sets this dangerous capability on the program at a path.
func (c Capability) ShipsOn(file string) bool { return slices.Contains(stock[path.Base(file)], c) }
