package privilege_test

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"path"
	"strings"
	"testing"
)

// apkPackages returns programs, each given as "PATH MODE", with a database that lists them.
func apkPackages(database string, directives ...string) (image string) {
	var records []string
	for _, directive := range directives {
		name, _, _ := strings.Cut(directive, " ")
		sum := sha1.Sum([]byte("\x7fELF " + name + "\n"))
		image += binary(directive)
		records = append(records, fmt.Sprintf("P:%s\nV:1\nF:%s\nR:%[1]s\nZ:Q1%[3]s\n", path.Base(name), path.Dir(name)[1:], base64.StdEncoding.EncodeToString(sum[:])))
	}
	return image + entry(database, records...)
}

// stock returns the accounts of an image that starts from nothing.
func stock(wheel string) string {
	return entry("scratch") + entry("dir /tmp 1777") + entry("dir /home/agent 0700"+agents) + config("User", "agent") +
		entry("/etc/passwd", "root:x:0:0:root:/root:/bin/sh", "agent:x:1000:1000::/home/agent:/bin/sh") +
		entry("/etc/group", "root:x:0:root", "wheel:x:10:"+wheel, "agent:x:1000:")
}

var lockedShadow = entry("/etc/shadow 0600", "root:*::0:::::", "agent:!:20000:0:99999:7:::")

func alpine(wheel string) string {
	return stock(wheel) + lockedShadow + entry("/etc/alpine-release", "3.20.0") + entry("dir /etc/apk") +
		apkPackages("/lib/apk/db/installed", "/bin/busybox 0755", "/bin/bbsuid 4111", "/usr/bin/doas 4755", "/lib/ld-musl-x86_64.so.1 0755") +
		entry("symlink /bin/sh /bin/busybox") + entry("symlink /bin/su /bin/bbsuid") + entry("/etc/doas.conf 0640", "# permit persist :wheel")
}

// packaged is like binary for a program that a package lists. Package pkgdb tests each kind of database.
func packaged(directive string) string { return "-- packaged" + binary(directive)[2:] }

func arch() (image string) {
	image = stock("") + lockedShadow + entry("symlink /bin usr/bin") + programs("bash sh")
	for name := range strings.FieldsSeq("chage chfn chsh expiry gpasswd ksu mount newgrp passwd sg su umount") {
		image += packaged("/usr/bin/" + name + " 4755")
	}
	return image + packaged("/usr/bin/unix_chkpwd 6755") + packaged("/usr/bin/wall 2755 0:5") +
		packaged("/usr/bin/groupmems 2750 0:982") + packaged("/usr/lib/dbus-daemon-launch-helper 4750 0:81")
}

func fedora(wheel string) (image string) {
	image = stock(wheel) + lockedShadow + entry("chmod /etc/shadow 0000") + programs("rpm bash sh")
	for name := range strings.FieldsSeq("bin/su bin/mount bin/umount bin/passwd bin/chage bin/gpasswd bin/newgrp sbin/unix_chkpwd sbin/pam_timestamp_check") {
		image += packaged("/usr/" + name + " 4755")
	}
	return image + packaged("/usr/bin/sudo 4111") + packaged("/usr/libexec/utempter/utempter 2711 0:22") + entry("symlink /bin usr/bin") +
		packaged("/usr/bin/newuidmap 0755 security.capability=0100000280000000000000000000000000000000") +
		entry("/etc/sudoers 0440", "Defaults secure_path = /sbin:/bin:/usr/sbin:/usr/bin", "root ALL=(ALL) ALL", "%wheel ALL=(ALL) ALL", "#includedir /etc/sudoers.d") +
		entry("/etc/authselect/system-auth", "auth required pam_env.so", "auth required pam_faildelay.so delay=2000000",
			"auth sufficient pam_unix.so nullok", "auth required pam_deny.so", "account required pam_unix.so") +
		entry("symlink /etc/pam.d/system-auth /etc/authselect/system-auth") + entry("/etc/pam.d/sudo", "auth include system-auth", "account include system-auth") +
		entry("/etc/pam.d/su", "auth required pam_env.so", "auth sufficient pam_rootok.so", "auth substack system-auth",
			"account sufficient pam_succeed_if.so uid = 0 use_uid quiet", "account include system-auth") +
		entry("/etc/nsswitch.conf", "passwd: files systemd", "group: files [SUCCESS=merge] systemd", "shadow: files")
}

func TestDistributions(t *testing.T) {
	wolfi := stock("") + lockedShadow + entry("symlink /lib usr/lib") + entry("symlink /bin usr/bin") +
		apkPackages("/usr/lib/apk/db/installed", "/usr/bin/busybox 0755", "/usr/bin/sudo 4755") + entry("/etc/sudoers 0440", "@includedir /etc/sudoers.d")
	distroless := stock("") + entry("/var/lib/dpkg/status.d/base", "Package: base-files") + binary("/app 0755") + entrypoint("/app") + config("User", "1000")
	scenarios{
		"Alpine":                               {no, passes, alpine("root")},
		"Alpine, with doas.d":                  {yes, repaired, alpine("root,agent") + entry("/etc/doas.d/doas.conf", "permit nopass :wheel")},
		"Alpine, with no password":             {yes, repaired, alpine("root") + entry("/etc/shadow 0600", "root:::0:::::")},
		"Alpine, setuid busybox":               {unknown, repaired, alpine("root") + entry("chmod /bin/busybox 4755")},
		"Arch":                                 {no, passes, arch()},
		"Wolfi":                                {no, passes, wolfi},
		"Wolfi, with a grant":                  {yes, repaired, wolfi + allowAll},
		"Fedora":                               {no, passes, fedora("")},
		"Fedora, with wheel":                   {yes, repaired, fedora("agent") + sudoers("%wheel ALL=(ALL) NOPASSWD: ALL")},
		"Fedora, setuid bash":                  {yes, repaired, fedora("") + entry("chmod /usr/bin/bash 4755")},
		"UBI, with group root":                 {yes, repaired, fedora("") + config("User", "1000:0") + entry("chmod /etc/passwd 0664")},
		"Ubuntu, whose own account is in sudo": {no, passes, account("ubuntu", 1001, "!") + entry("append /etc/group", "sudo:x:27:ubuntu")},
		"distroless":                           {no, passes, distroless},
		"distroless, as root":                  {yes, refused, distroless + config("User", "0")},
	}.run(t)
}
