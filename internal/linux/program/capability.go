package program

import (
	"encoding/binary"
	"path"
	"slices"
	"strings"
)

// capabilityNames is in the order of the kernel's numbers.
var capabilityNames = strings.Fields(`CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP
	LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT
	SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE
	AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`)

// Capabilities returns the permitted set of a security.capability attribute, as names like SETUID.
// The inheritable set gives nothing to a process that has none of its own.
func Capabilities(attribute string) (names []string) {
	const firstWord, wordStride = 4, 8 // a magic number, then pairs of permitted and inheritable words
	for number, name := range capabilityNames {
		offset := firstWord + number/32*wordStride
		if len(attribute) >= offset+4 && binary.LittleEndian.Uint32([]byte(attribute[offset:]))&(1<<(number%32)) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// A Danger says how near to root a capability brings a program that obeys its caller.
type Danger uint8

// The degrees of danger.
const (
	NoDanger Danger = iota
	MayGiveRoot
	GivesRoot
)

var dangers = index(map[Danger]string{
	MayGiveRoot: "BPF DAC_READ_SEARCH MAC_ADMIN MAC_OVERRIDE MKNOD SETGID SETPCAP SYS_CHROOT SYS_PTRACE SYS_RAWIO",
	GivesRoot:   "CHOWN DAC_OVERRIDE FOWNER SETFCAP SETUID SYS_ADMIN SYS_MODULE",
})

// DangerOf returns the danger of a capability.
func DangerOf(capability string) Danger { return dangers[capability] }

// stockCapabilities lists only the dangerous capabilities that distributions set.
var stockCapabilities = map[string][]string{
	"newuidmap":    {"SETUID"},
	"newgidmap":    {"SETGID"},
	"suexec":       {"SETUID", "SETGID"},
	"krb5_child":   {"DAC_READ_SEARCH", "SETUID", "SETGID"},
	"ldap_child":   {"DAC_READ_SEARCH"},
	"sssd_pam":     {"DAC_READ_SEARCH"},
	"snap-confine": {"CHOWN", "DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER", "SETUID", "SETGID", "SYS_CHROOT", "SYS_PTRACE", "SYS_ADMIN"},
}

// ShipsWithCapability reports whether a distribution ships the program at a path with a dangerous capability.
func ShipsWithCapability(file, capability string) bool {
	return slices.Contains(stockCapabilities[path.Base(file)], capability)
}
