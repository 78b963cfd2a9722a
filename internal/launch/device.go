package launch

import (
	"path"
	"regexp"
	"strings"
)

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
