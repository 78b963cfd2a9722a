package launch

import (
	"encoding/json"
	"path"
	"regexp"
	"strings"
)

// A SecurityOption is one --security-opt, such as seccomp=unconfined.
type SecurityOption struct {
	Name, Value string
	// Permissive is set for a seccomp profile that allows every call which it does not name.
	Permissive bool
	At         Position
}

// AddSecurityOption reads NAME=VALUE, and the older NAME:VALUE that engines still take.
func (c *Container) AddSecurityOption(text string, at Position) {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		name, value, _ = strings.Cut(text, ":")
	}
	if name == "disable" {
		name, value = "label", "disable"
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
