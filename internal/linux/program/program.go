// Package program knows what common programs do for whoever controls their arguments, and which of
// them distributions ship with extra privilege.
//
// Running cat as root shows any file, and running find as root runs any command. A [Kind] names such
// a class, so that a sudo rule, a setuid bit and a capability are all judged by one table.
package program

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// A Kind says what a program can be made to do.
type Kind uint8

// The kinds, from the least known to the most obedient.
const (
	// Unknown is the kind of a program that no table lists.
	Unknown Kind = iota
	// Harmless programs neither run nor write anything, nor show a file's content.
	Harmless
	// Reader programs show any file that they are told to.
	Reader
	// Admin programs change the network or the system in narrow ways. Some have an option that does more.
	Admin
	// Writer programs write, move or give away any file that they are told to.
	Writer
	// Runner programs run any command that their arguments name.
	Runner
	// Builder programs are runners that also obey files in the current directory.
	Builder
	// Interpreter programs run a script in a language that is not read here.
	Interpreter
	// Shell programs run a script that package shell can follow.
	Shell
	// Interactive programs obey their input, whatever their arguments are.
	Interactive
)

// Obeys reports whether programs of this kind run or write whatever they are told.
func (k Kind) Obeys() bool { return k >= Writer }

var kinds = index(map[Kind]string{
	Harmless: `[ arch basename cal clear df dirname du echo expr factor false free getconf groups hostid id kill killall
		locale logname ls lsb_release lsblk lscpu mktemp netstat nologin nproc pgrep pidof ping pkill printenv printf ps pwd
		readlink realpath seq sleep stat sync test tput tr true tty uname uptime users w which who whoami yes`,
	Reader: `aggregate b2sum base32 base64 basenc bzcat cat cksum cmp column comm cut date diff dmesg egrep envsubst expand
		fgrep file fmt fold getcap getent getfacl grep head hexdump hostname ipcalc join jq logger look md5sum nl od paste pr
		rev sha1sum sha224sum sha256sum sha384sum sha512sum strings sum tac tail unexpand wc xzcat zcat`,
	Admin: `arp arptables bridge conntrack dig ebtables halt host ifconfig ip ip6tables ip6tables-restore ipset iptables
		iptables-restore locale-gen mtr nft nslookup poweroff reboot resolvconf route shutdown ss tc
		traceroute ufw update-ca-certificates update-ca-trust`,
	Writer: `7z addgroup adduser ar bunzip2 bzip2 chattr chgrp chmod chown cp cpio csplit curl dd delgroup deluser dos2unix
		dpkg-deb dpkg-divert dpkg-statoverride fallocate gpasswd groupadd groupdel groupmod gunzip gzip iconv install ip6tables-save
		iptables-save ldconfig link ln mkdir mkfifo mknod mv objcopy patch rename rm rmdir setcap setfacl setfattr shred shuf sponge squid sysctl tee tinyproxy touch truncate
		umount uniq unlink unxz unzip update-alternatives useradd userdel usermod wget xxd xz yq zstd`,
	Runner: `apk apt apt-get aptitude aria2c at awk buildah busybox bwrap capsh catatonit chpst chroot chrt containerd coreutils
		cron crond ctr dnsmasq dnf doas docker docker-init dockerd dpkg dumb-init env faketime find flock gcc gosu gpg insmod
		invoke-rc.d ionice journalctl ld ld.so logrotate logsave ltrace microdnf modprobe mount nc ncat nerdctl nginx nice nmap nohup nsenter
		openssl openvpn pacman parallel perf pkexec podman prlimit rc-service rpm rsync run-parts runc runuser s6-setuidgid scp sed
		service setarch setpriv setsid snap socat sort split ssh ssh-agent ssh-keygen sshd start-stop-daemon stdbuf strace su su-exec sudo
		supervisorctl supervisord systemctl systemd-run tar taskset tcpdump time timeout tini toybox unshare valgrind watch wg-quick xargs
		yum zip zypper`,
	Builder: `ansible ansible-playbook bundle cargo cmake composer conda docker-compose gem git go gradle hg just make mvn ninja npm npx
		pip pipx pnpm poetry pytest rake terraform tox uv uvx yarn`,
	Interpreter: `bun csh deno expect fish guile java julia lua luajit node perl php pwsh python Rscript ruby tclsh tcsh`,
	Shell:       `ash bash dash hush ksh mksh rbash sh zsh`,
	Interactive: `chpasswd claude codex cpan crontab dc debugfs ed emacs ex ftp gdb gemini htop ipython irb joe less lldb login man mc
		micro more most mysql nano newgrp newusers nvim passwd pico psql screen script sftp sg sqlite sudoedit tmux vi view vigr vim vimdiff vipw
		visudo`,
})

func index[K comparable](lists map[K]string) map[string]K {
	byName := map[string]K{}
	for value, names := range lists {
		for name := range strings.FieldsSeq(names) {
			byName[name] = value
		}
	}
	return byName
}

var (
	aliases = map[string]string{
		"gawk": "awk", "mawk": "awk", "nawk": "awk", "original-awk": "awk", "nodejs": "node", "pypy": "python",
		"platform-python": "python", "cc": "gcc", "g++": "gcc", "c++": "gcc", "clang": "gcc", "gmake": "make", "bsdtar": "tar",
		"netcat": "nc", "pager": "less", "editor": "vi", "sensible-editor": "vi", "bbsuid": "busybox",
	}
	loader     = regexp.MustCompile(`^ld(-.*)?\.so[.\d]*$`)
	triplet    = regexp.MustCompile(`^\w+-linux-(gnu|musl)\w*-`)
	flavour    = regexp.MustCompile(`-(legacy|nft|static|amd64|arm64)\b|\.(basic|tiny|nox|gtk3|static|openbsd|traditional|real|REAL|distrib|debianutils|suid|ws)$`)
	versionTag = regexp.MustCompile(`-?\d[\d.]*[mt]?(-\w+-linux-\w+)?$`)
)

// Name returns the name under which the tables know the program at a path: "python" for
// /usr/bin/python3.11, and "vim" for vim.basic. An unknown program keeps its own name.
func Name(file string) string {
	base := path.Base(file)
	if loader.MatchString(base) {
		return "ld.so"
	}
	plain := flavour.ReplaceAllString(triplet.ReplaceAllString(base, ""), "")
	for _, name := range []string{base, plain, versionTag.ReplaceAllString(plain, "")} {
		if alias, ok := aliases[name]; ok {
			return alias
		}
		if kinds[name] != Unknown {
			return name
		}
	}
	return base
}

// KindOf returns the kind of the program that has a [Name].
func KindOf(name string) Kind { return kinds[name] }

// IsMultiCall reports whether the program takes its behaviour from the name that it is called by.
func IsMultiCall(name string) bool {
	return slices.Contains([]string{"busybox", "toybox", "coreutils"}, name)
}
