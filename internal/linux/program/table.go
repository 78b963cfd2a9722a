package program

import "strings"

// kinds gives each program the worst that any of its usual implementations can do: GNU's, BusyBox's or uutils'.
var kinds = index(map[Kind]string{
	Harmless: `[ arch basename cal clear df dir dirname echo expr factor false findmnt free getconf getopt groups
		hostid id ipcs ischroot kill killall locale logname ls lsattr lsb_release lsblk lscpu lsipc lslocks lsmem
		lsmod lsns mktemp mountpoint namei ncal netstat nologin nproc numfmt pathchk pgrep pidof pidwait ping ping4
		ping6 pinky pkill pmap printenv printf ps pstree pwd pwdx readlink realpath seq sleep stat sync test tload
		tput tr tracepath true tty uname uptime users usleep uuidgen vdir vmstat w whereis which who whoami yes`,
	Reader: `aggregate b2sum base32 base64 basenc bc bzcat cat cksum cmp column comm cut date diff dircolors dmesg
		du egrep envsubst expand fgrep file fmt fold getcap getent getfacl grep hd head hexdump hostname ipcalc join
		jq last lastb logger look lsof lzcat md5sum nl od paste pr ptx readelf rev sha1sum sha224sum sha256sum
		sha384sum sha3sum sha512sum strings sum tac tail tsort ul unexpand wc xzcat zcat zstdcat`,
	Admin: `arp arping arptables blkid brctl bridge chronyc conntrack dig ebtables ethtool fuser getpcaps halt
		host hwclock ifconfig ifdown ifup ip ip6tables ip6tables-restore ip6tables-translate ipset iptables
		iptables-restore iptables-translate iw locale-gen lspci lsusb mtr nft nslookup ntpdate poweroff
		reboot renice resolvconf resolvectl route shutdown ss stty swapoff swapon tc traceroute ufw
		ssh-keyscan update-ca-certificates update-ca-trust wg`,
	Writer: `7z 7za 7zr add-shell addgroup adduser ar as bsdcpio bunzip2 bzip2 chattr chcon chgrp chmod chown cp
		cpio csplit curl dd delgroup deluser dos2unix dpkg-deb dpkg-divert dpkg-statoverride e2fsck fallocate gpasswd
		groupadd groupdel groupmod gunzip gzip hardlink iconv install ip6tables-save iptables-save ldconfig link ln
		losetup lz4 lzma lzop mkdir mke2fs mkfifo mkfs mknod mkswap msgcat msgfmt mv objcopy patch pax pigz pv rename
		rename.ul rm rmdir setcap setfacl setfattr setfiles shred shuf sponge squid strip sysctl systemd-sysusers
		systemd-tmpfiles tee tic tinyproxy touch tree truncate umount uniq unix2dos unlink unlzma unxz unzip unzstd
		update-alternatives useradd userdel usermod uudecode wget wipefs xmllint xxd xz yq zic zstd`,
	Runner: `agetty apk apt apt-cache apt-get apt-mark aptitude aria2c at awk buildah busctl busybox bwrap capsh
		catatonit cgexec choom chpst chroot chrt containerd coreutils cpulimit cron crond crun ctr daemonize
		dbus-run-session debconf diff3 dmsetup dnf dnsmasq doas docker docker-init dockerd dpkg dpkg-reconfigure
		dropbear dumb-init eatmydata entr env fakeroot faketime fd find firejail flock fzf gcc getty gosu gpg
		hyperfine i386 insmod invoke-rc.d ionice journalctl ld ld.so linux32 linux64 logrotate logsave ltrace m4
		machinectl microdnf modprobe mount msgfilter nc ncat nerdctl nginx nice nmap nohup nsenter openrc-run openssl
		openvpn pacman parallel perf pkexec podman prlimit rc-service rg rlwrap rpm rpmbuild rpmdb rpmquery rsync
		run-parts run0 runc runcon runsv runsvdir runuser s6-setuidgid scp sdiff sed service setarch setlock setpriv
		setsid snap socat sort split ssh ssh-agent ssh-keygen sshd sshfs sshpass start-stop-daemon stdbuf strace su
		su-exec su-rs sudo sudo-rs supervisorctl supervisord switch_root systemctl systemd-cat systemd-inhibit
		systemd-nspawn systemd-run tar taskset tcpdump tdnf time timeout tini toybox tshark uclampset unshare
		update-rc.d valgrind watch wg-quick x86_64 xargs xvfb-run yum zip zypper anacron dbus-daemon rsyslogd`,
	Builder: `ansible ansible-playbook ant bazel bundle bundler cargo cmake composer conda docker-compose dotnet
		gem git go gradle helm hg just make makepkg meson mvn ninja npm npx pip pipx pnpm poetry pytest rake rustup
		sbt scons svn terraform tox uv uvx vagrant yarn`,
	Interpreter: `bun csh deno elixir erl expect fish gnuplot groovy guile java jrunscript julia lua luajit node
		octave perl php pwsh python R racket Rscript ruby sbcl slsh tclsh tcsh wish`,
	Shell: `ash bash dash hush ksh mksh rbash sh zsh`,
	Interactive: `alpine bashbug bzless bzmore cfdisk chgpasswd chpasswd claude codex cpan cpanm crontab dc
		debugfs ed elinks emacs ex fdisk ftp gdb gdisk gemini htop info ipython irb joe less lftp links lldb login
		lynx mail mailx man mariadb mc micro more most mutt mysql nano ncdu ncftp newgrp newusers nnn nvim parted
		passwd pdb pg pico pry psql ranger redis-cli rview rvim screen script sensible-browser sensible-pager sftp sg
		smbclient sqlite sudoedit sulogin telnet tftp tig tmux top vi view vigr vim vimdiff vipw visudo w3m xzless
		xzmore zless zmore`,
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
