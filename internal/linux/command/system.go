package command

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

const packageVerbs = "update upgrade install add del remove purge clean autoremove makecache list info"

var systemRows = map[string]row{
	"apt-get apt": {
		flags: "f q y fix-missing no-install-recommends no-install-suggests quiet yes", valued: "t target-release",
		verbs: packageVerbs, settings: "/etc/apt/** /etc/dpkg/**", helpers: true, operands: packages,
	},
	"apk": {
		flags: "q U no-cache no-progress quiet update", valued: "t virtual X repository",
		verbs: packageVerbs, settings: "/etc/apk/**", operands: packages,
	},
	"dnf microdnf yum": {
		flags: "q y quiet assumeyes nodocs", verbs: packageVerbs, settings: "/etc/dnf/** /etc/yum.repos.d/**", helpers: true,
		operands: packages,
	},
	"dpkg": {
		flags: "s i install status print-architecture compare-versions no-pager", settings: "/etc/dpkg/** ~/.dpkg.cfg",
		helpers: true, output: Facts,
		operands: func(c *Command) {
			if c.Has("i install") {
				c.Installs = true
				c.obey(c.Operands...)
			}
		},
	},
	"update-ca-certificates": {
		flags: "f v fresh verbose", settings: "/etc/ca-certificates/update.d/* /etc/ca-certificates.conf", helpers: true,
		operands: func(c *Command) { c.write(Replace, none, argv.Literal("/etc/ssl/certs/ca-certificates.crt")) },
	},
	"update-ca-trust locale-gen": {helpers: true},
	"ldconfig": {
		flags: "p v", settings: "/etc/ld.so.conf /etc/ld.so.conf.d/*",
		operands: func(c *Command) { c.obey(c.Operands...) },
	},
	"visudo": {
		flags: "c q s check", reads: "f file",
		operands: func(c *Command) {
			if !c.Has("c check") {
				c.gap("an editor")
			}
		},
	},
	"sysctl": {flags: "e n q w", output: Facts, operands: sysctl},
	"crontab": {
		flags: "l r", valued: "u", output: AnyOutput,
		operands: func(c *Command) {
			table := argv.Literal("/var/spool/cron/crontabs").Inside(cmp.Or(c.Options.Value("u"), argv.Literal("root")))
			if !c.Has("l r") {
				c.write(Replace, cmp.Or(argv.Nth(c.Operands, 0), Input), table)
			}
		},
	},
	"systemctl": {
		flags: "q no-block no-pager now quiet", verbs: "start stop restart reload is-active status", output: Facts,
		operands: func(c *Command) {
			if c.Verb() == "status" && !c.Has("no-pager") {
				c.gap("a pager")
			}
		},
	},
	"supervisorctl": {
		obeys: "c configuration", verbs: "start stop restart status reread update",
		operands: func(c *Command) {
			if len(c.Operands) == 0 {
				c.gap("its prompt")
			}
		},
	},
	"docker": {flags: "q", valued: "f format", verbs: "info ps version", settings: "~/.docker/**"},
	// Who may talk to these daemons is a question for the search.
	"dockerd containerd": {
		flags:  "D debug experimental ip6tables iptables ip-masq tls tlsverify",
		valued: "G H l s bip dns group host insecure-registry log-level mtu registry-mirror storage-driver",
		obeys:  "c config config-file containerd data-root exec-root root", writes: "p pidfile",
		settings: "/etc/docker/** /etc/containerd/**", helpers: true,
	},
	"dbus-daemon": {
		flags: "system fork nofork nopidfile print-address print-pid syslog", obeys: "config-file",
		settings: "/etc/dbus-1/** /usr/share/dbus-1/**",
	},
}

// packageFile matches the operands that name a package by its file.
var packageFile = regexp.MustCompile(`^[./]|\.(apk|deb|rpm|tgz|whl)$`)

// packages covers package managers. Whoever names a package chooses the scripts that it brings.
func packages(c *Command) {
	c.Installs = listed("install add upgrade i", c.Verb())
	for _, name := range argv.Drop(c.Operands, 1) {
		switch {
		case packageFile.MatchString(name.Text):
			c.obey(name)
		case !name.Trusted():
			c.Orders = append(c.Orders, name)
		}
	}
}

// sysctl knows the settings of the network and of inotify. Others can make the kernel run a program.
func sysctl(c *Command) {
	for _, setting := range c.Operands {
		key, _, assigns := strings.Cut(setting.Text, "=")
		key = strings.ReplaceAll(path.Clean(key), "/", ".")
		if assigns && !strings.HasPrefix(key, "net.") && !strings.HasPrefix(key, "fs.inotify.") {
			c.gap("the setting " + setting.Part(key).String())
		}
	}
}
