package launch

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/capability"
)

// ParseCapabilities reads one name, or the list with commas that podman and nerdctl take.
func ParseCapabilities(text string, at Position) (list []Setting[capability.Capability]) {
	for name := range strings.SplitSeq(text, ",") {
		if parsed := capability.Parse(name); parsed != "" {
			list = append(list, Set(parsed, at))
		}
	}
	return list
}

// Holds reports whether root in the container has a capability, and which setting added it, if any did.
func (c *Container) Holds(wanted capability.Capability) (at Position, ok bool) {
	if c.Privileged.Value {
		return c.Privileged.At, true
	}
	_, dropped := find(c.CapDrop, wanted)
	if at, all := find(c.CapAdd, capability.All); all {
		return at, !dropped
	}
	if at, added := find(c.CapAdd, wanted); added {
		return at, true
	}
	_, droppedAll := find(c.CapDrop, capability.All)
	return Position{}, !dropped && !droppedAll && wanted.IsDefault()
}

func find[T comparable](list []Setting[T], value T) (Position, bool) {
	for _, s := range list {
		if s.Value == value {
			return s.At, true
		}
	}
	return Position{}, false
}

// A SecurityOption is one --security-opt, such as seccomp=unconfined.
type SecurityOption struct {
	Name, Value string
	// Permissive is set for a seccomp profile that allows every call which it does not name.
	Permissive bool
	At         Position
}

var securityOptions = []string{
	"apparmor", "credentialspec", "label", "mask", "no-new-privileges", "seccomp", "systempaths", "unmask",
}

// AddSecurityOption reads NAME=VALUE, and the older NAME:VALUE that engines still take.
func (c *Container) AddSecurityOption(text string, at Position) {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		name, value, _ = strings.Cut(text, ":")
	}
	if name == "disable" {
		name = "label"
		value = "disable"
	}
	if !slices.Contains(securityOptions, name) {
		c.Unknown.Add(at, "the security option %s is not known", name)
	}
	// An engine's record has the profile itself in the place of its name.
	c.SecurityOptions = append(c.SecurityOptions, SecurityOption{name, value, isPermissive([]byte(value)), at})
}

// NoNewPrivileges reports whether setuid bits and file capabilities have no effect. The last option wins.
func (c *Container) NoNewPrivileges() (s Setting[bool]) {
	for _, option := range c.SecurityOptions {
		if option.Name == "no-new-privileges" {
			s = Setting[bool]{option.Value == "" || IsTrue(option.Value), option.At}
		}
	}
	return s
}

func isPermissive(seccompProfile []byte) bool {
	var profile struct{ DefaultAction string }
	return json.Unmarshal(seccompProfile, &profile) == nil &&
		(profile.DefaultAction == "SCMP_ACT_ALLOW" || profile.DefaultAction == "SCMP_ACT_LOG")
}

var (
	rawDevice = regexp.MustCompile(`^/dev($|/((s|h|v|xv)d[a-z]+\d*|(nvme|mmcblk|md|dm-|loop|nbd|sg|pmem)\d.*|` +
		`(mapper|disk|block)(/.*)?|mem|kmem|port|root|zfs)$)`)
	// rawDeviceRule matches all devices, any block device, and the character devices around /dev/mem.
	rawDeviceRule = regexp.MustCompile(`^(a|b|c +(\*|1:[*124] ))`)
)

// RawDevices returns the devices and device rules that give away the host's disks or memory.
func (c *Container) RawDevices() (raw []Setting[string]) {
	for _, device := range c.Devices {
		if rawDevice.MatchString(path.Clean(device.Value)) {
			raw = append(raw, device)
		}
	}
	for _, rule := range c.DeviceRules {
		if rawDeviceRule.MatchString(strings.TrimSpace(rule.Value)) {
			raw = append(raw, rule)
		}
	}
	return raw
}
