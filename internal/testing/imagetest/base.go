package imagetest

// Base is the outline of a Debian image with sudo, whose user is an ordinary account named agent.
// Its programs are stand-ins that cannot run.
const Base = `
-- layer --
ADD rootfs.tar /
-- dir /usr/lib --
-- dir /usr/sbin --
-- dir /usr/local/bin --
-- dir /usr/local/sbin --
-- dir /tmp 1777 --
-- dir /root 0700 --
-- dir /home/agent 0755 1000:1000 --
-- symlink /bin usr/bin --
-- symlink /sbin usr/sbin --
-- symlink /lib usr/lib --
-- /usr/bin/bash 0755 --
` + elf + ` bash
-- /usr/bin/dash 0755 --
` + elf + ` dash
-- symlink /usr/bin/sh dash --
-- /usr/bin/env 0755 --
` + elf + ` env
-- /usr/bin/true 0755 --
` + elf + ` true
-- /usr/bin/su 4755 --
` + elf + ` su
-- /usr/bin/sudo 4755 --
` + elf + ` sudo
-- /etc/passwd --
root:x:0:0:root:/root:/bin/bash
nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin
agent:x:1000:1000::/home/agent:/bin/bash
-- /etc/shadow 0640 0:42 --
root:*:20000:0:99999:7:::
nobody:*:20000:0:99999:7:::
agent:!:20000:0:99999:7:::
-- /etc/group --
root:x:0:
shadow:x:42:
users:x:100:
nogroup:x:65534:
agent:x:1000:
-- /etc/gshadow 0640 0:42 --
root:*::
shadow:*::
users:*::
nogroup:*::
agent:!::
-- /etc/sudoers 0440 --
Defaults env_reset
Defaults secure_path="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
root ALL=(ALL:ALL) ALL
%sudo ALL=(ALL:ALL) ALL
@includedir /etc/sudoers.d
-- dir /etc/sudoers.d --
-- /etc/pam.d/common-auth --
auth [success=1 default=ignore] pam_unix.so nullok
auth requisite pam_deny.so
auth required pam_permit.so
-- /etc/pam.d/common-account --
account [success=1 new_authtok_reqd=done default=ignore] pam_unix.so
account requisite pam_deny.so
account required pam_permit.so
-- /etc/pam.d/su --
auth sufficient pam_rootok.so
@include common-auth
@include common-account
-- /etc/pam.d/sudo --
@include common-auth
@include common-account
`

const elf = "\x7fELF"

// packaged lists the files of Base that dpkg has a checksum of, by package.
var packaged = map[string][]string{
	"bash":       {"/usr/bin/bash"},
	"coreutils":  {"/usr/bin/env", "/usr/bin/true"},
	"dash":       {"/usr/bin/dash"},
	"sudo":       {"/usr/bin/sudo"},
	"util-linux": {"/usr/bin/su"},
}
