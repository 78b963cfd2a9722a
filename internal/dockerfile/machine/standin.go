package machine

import (
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// A family is a group of distributions whose programs and stock files are alike.
type family uint8

const (
	debian family = iota
	alpine
	redHat
)

var (
	alpineSign = regexp.MustCompile(`\bapk\s+(-\S+\s+)*(add|update)\b|^\S*(alpine|wolfi|busybox)`)
	redHatSign = regexp.MustCompile(`\b(yum|dnf|microdnf|tdnf)\s+(-\S+\s+)*(install|update)\b|` +
		`^\S*(fedora|centos|\bubi\d|rockylinux|almalinux|amazonlinux|oraclelinux)`)
	daemonBase = regexp.MustCompile(`(^|/)docker:.*dind|^((docker\.io/)?library/)?docker(:(latest|[\d.]+))?(@|$)`)
)

// StandIn returns a machine for a base that was not opened: a closed, stock system that has su, sudo
// and doas, since the real one may. The commands that will be run on it help to tell its family.
func StandIn(base, commands string) *Machine {
	m := New(nil)
	m.standIn = true
	m.exact = false
	switch signs := base + "\n" + commands; {
	case redHatSign.MatchString(signs):
		m.family = redHat
	case alpineSign.MatchString(signs):
		m.family = alpine
	}
	m.layOut()
	for _, name := range []string{"/usr/bin/sh", "/usr/bin/bash", "/usr/bin/env"} {
		m.ship(name, 0o755)
	}
	m.ship("/usr/bin/su", fs.ModeSetuid|0o755)
	m.install("sudo", "doas")
	if daemonBase.MatchString(base) {
		m.ship("/usr/local/bin/dockerd", 0o755)
	}
	return m
}

func (m *Machine) layOut() {
	for name := range strings.FieldsSeq(`/etc/profile.d /home /opt /root /run /srv /tmp /usr/bin /usr/lib /usr/sbin /usr/share
		/usr/local/bin /usr/local/lib /usr/local/sbin /usr/local/share /var/lib /var/log /var/tmp`) {
		m.MakeDir(name, memfs.Owner{})
	}
	m.MakeDir("/usr/lib/apk", memfs.Owner{}) // so doas reads /etc/doas.d, as the real one may
	m.SetMode(m.Stat("/root"), 0o700)
	for _, name := range []string{"/tmp", "/var/tmp"} {
		m.SetMode(m.Stat(name), fs.ModeSticky|0o777)
	}
	for _, name := range []string{"/bin", "/sbin", "/lib"} {
		m.Symlink(path.Join("usr", name), name, memfs.Owner{})
	}
	m.provide(string(passwdFile), 0o644, "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/sbin/nologin\n")
	m.provide(string(shadowFile), 0o600, "root:*:::::::\nnobody:*:::::::\n")
	m.provide(string(groupFile), 0o644, "root:x:0:\ndisk:x:6:\nwheel:x:10:\nsudo:x:27:\nshadow:x:42:\nusers:x:100:\nnogroup:x:65534:\n")
	m.provide(string(gshadowFile), 0o600, "root:*::\ndisk:*::\nwheel:*::\nsudo:*::\nshadow:*::\nusers:*::\nnogroup:*::\n")
	m.provide("/etc/pam.d/common-auth", 0o644, "auth\t[success=1 default=ignore]\tpam_unix.so nullok\n"+
		"auth\trequisite\tpam_deny.so\nauth\trequired\tpam_permit.so\n")
	m.provide("/etc/pam.d/common-account", 0o644, "account\trequired\tpam_unix.so\n")
	m.provide("/etc/pam.d/su", 0o644, stockSu[m.family == redHat]+commonStacks)
}

const commonStacks = "@include common-auth\n@include common-account\n"

// The stock files keep the spacing and the comments that Dockerfiles aim sed at.
var (
	stockSu = map[bool]string{
		false: "auth       sufficient pam_rootok.so\n# auth       required   pam_wheel.so\n# auth       sufficient pam_wheel.so trust\n",
		true:  "auth\t\tsufficient\tpam_rootok.so\n#auth\t\tsufficient\tpam_wheel.so trust use_uid\n#auth\t\trequired\tpam_wheel.so use_uid\n",
	}
	stockSudoers = map[family]string{
		debian: "Defaults\tenv_reset\nDefaults\tsecure_path=\"" + rootfs.DefaultPath + "\"\n" +
			"root\tALL=(ALL:ALL) ALL\n%admin ALL=(ALL) ALL\n%sudo\tALL=(ALL:ALL) ALL\n@includedir /etc/sudoers.d\n",
		alpine: "Defaults secure_path=\"" + rootfs.DefaultPath + "\"\nroot ALL=(ALL:ALL) ALL\n# %wheel ALL=(ALL:ALL) ALL\n" +
			"# %wheel ALL=(ALL:ALL) NOPASSWD: ALL\n# %wheel ALL=(ALL) ALL\n# %wheel ALL=(ALL) NOPASSWD: ALL\n" +
			"# %sudo ALL=(ALL:ALL) ALL\n@includedir /etc/sudoers.d\n",
		redHat: "Defaults    env_reset\nDefaults    secure_path = /sbin:/bin:/usr/sbin:/usr/bin\nroot\tALL=(ALL) \tALL\n" +
			"%wheel\tALL=(ALL)\tALL\n# %wheel\tALL=(ALL)\tNOPASSWD: ALL\n#includedir /etc/sudoers.d\n",
	}
)

// provide writes a file of root's, unless there is one.
func (m *Machine) provide(name string, mode fs.FileMode, content string) {
	if m.Stat(name) == nil {
		m.Write(m.Create(name, mode, memfs.Owner{}), content)
	}
}

func (m *Machine) detectFamily() family {
	switch {
	case m.Stat("/etc/apk") != nil:
		return alpine
	case m.Stat("/var/lib/dpkg") == nil && m.Stat("/usr/bin/rpm") != nil:
		return redHat
	}
	return debian
}
