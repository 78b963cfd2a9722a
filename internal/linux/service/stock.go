package service

import "strings"

// initScripts holds what Debian's script of each service comes to, once it has read /etc/default.
var initScripts = map[string]string{
	"cron":       "cron $EXTRA_OPTS",
	"crond":      "crond",
	"dbus":       "dbus-daemon --system $PARAMS",
	"messagebus": "dbus-daemon --system",
	"dnsmasq":    "dnsmasq -7 /etc/dnsmasq.d $DNSMASQ_OPTS",
	"docker":     "dockerd $DOCKER_OPTS",
	"containerd": "containerd",
	"nginx":      "nginx $DAEMON_OPTS",
	"rsyslog":    "rsyslogd $RSYSLOGD_OPTIONS",
	"squid":      "squid",
	"ssh":        "sshd $SSHD_OPTS",
	"sshd":       "sshd $SSHD_OPTS",
	"supervisor": "supervisord -c /etc/supervisor/supervisord.conf $DAEMON_OPTS",
	"tinyproxy":  "tinyproxy",
}

// stockScripts holds the part of other packaged scripts that the agent could have a say in.
var stockScripts = map[string]string{
	"/etc/cron.daily/apt-compat":                            "apt-get update",
	"/etc/cron.daily/dpkg":                                  "touch /var/backups/dpkg.status.0",
	"/etc/cron.daily/logrotate":                             "logrotate /etc/logrotate.conf",
	"/etc/cron.daily/man-db":                                "touch /var/cache/man/index.db",
	"/etc/cron.weekly/man-db":                               "touch /var/cache/man/index.db",
	"/etc/cron.daily/passwd":                                "touch /var/backups/passwd.bak",
	"/etc/periodic/daily/logrotate":                         "logrotate /etc/logrotate.conf",
	"/usr/lib/x86_64-linux-gnu/e2fsprogs/e2scrub_all_cron":  ". /etc/e2scrub.conf",
	"/usr/lib/aarch64-linux-gnu/e2fsprogs/e2scrub_all_cron": ". /etc/e2scrub.conf",
	"/usr/sbin/e2scrub_all":                                 ". /etc/e2scrub.conf",
}

// Summary returns a short script that stands for a packaged one. The real ones probe the system in
// many ways that cannot be followed, and that the agent has no say in.
func Summary(file string) (script string, ok bool) {
	name, isInit := strings.CutPrefix(file, "/etc/init.d/")
	if !isInit {
		script, ok = stockScripts[file]
		return script, ok
	}
	start, ok := initScripts[name]
	return "[ ! -f /etc/default/" + name + " ] || . /etc/default/" + name + "\n" +
		"PATH=$PATH:/usr/sbin:/sbin\ncd /\ncase $1 in *start) " + start + ";; esac", ok
}
