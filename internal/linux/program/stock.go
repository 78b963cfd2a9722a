package program

import (
	"io/fs"
	"path"
	"slices"
)

// stockBits holds the bits that Debian, Ubuntu, Alpine, Fedora, UBI, Wolfi or Arch ship a program with.
var stockBits = index(map[fs.FileMode]string{
	fs.ModeSetuid: `abuild-sudo bbsuid bwrap chfn chrome-sandbox chrome_sandbox chsh dbus-daemon-launch-helper
		dbus-daemon-launch-helper-1 dmcrypt-get-device doas exim4 fusermount fusermount-glusterfs fusermount3 gpasswd
		grub2-set-bootflag krb5_child ksu ldap_child lxc-user-nic mount mount.cifs mount.nfs msedge-sandbox newgidmap newgrp newuidmap
		ntfs-3g pam_timestamp_check passwd ping ping6 pkexec polkit-agent-helper-1 pppd snap-confine su su-rs sudo sudo-rs sudo.ws
		traceroute6.iputils umount userhelper cockpit-session mount.davfs mount.ecryptfs_private
		nvidia-modprobe proxy_child qemu-bridge-helper selinux_child sg suexec usernetctl`,
	fs.ModeSetgid: `bsd-write camel-lock-helper-1.2 dotlock.mailutils dotlockfile locate lockdev lockfile mail-lock mail-touchlock
		mail-unlock mlocate mutt_dotlock netreport pam_extrausers_chkpwd plocate postdrop postqueue ssh-agent utempter wall write write.ul
		groupmems sendmail.sendmail`,
	fs.ModeSetuid | fs.ModeSetgid: `at chage crontab expiry procmail ssh-keysign unix_chkpwd Xorg.wrap`,
})

// ShipsWith reports whether a distribution ships the program at a path with these setuid and setgid bits.
func ShipsWith(file string, bits fs.FileMode) bool { return bits&^stockBits[path.Base(file)] == 0 }

// NeedsSetuid reports whether the program at a path is one that images install by hand with the
// setuid bit, and that is useless without it.
func NeedsSetuid(file string) bool {
	return slices.Contains([]string{"bwrap", "fixuid", "chrome-sandbox", "chrome_sandbox"}, path.Base(file))
}
