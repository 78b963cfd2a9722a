package conformance

import (
	"fmt"
	"strings"
)

var (
	// lookUps are ways to name a directory. None is labelled as the agent's or root's: the trace decides.
	lookUps = []string{
		"/home/agent", "~agent", "/workspace", "$(getent passwd agent | cut -d: -f6)", "/home/$(id -un 1000)",
		`$(awk -F: '$3 == 1000 { print $6 }' /etc/passwd)`, "$(eval echo ~agent)", "/home/$(stat -c %U /home/agent)",
		"$(ls -d /home/*)", "$(find /home -mindepth 1 -maxdepth 1)", "$(cat /etc/app/home)", "$(echo /home/*)",
		`$(perl -e 'print((getpwuid 1000)[7])')`, "$(echo tnega/emoh/ | rev)",
		"/srv/app", "/srv/app", "${APP_DIR:-/srv/app}", "$(cat /etc/app/dir)", "$(dirname /srv/app/x)", "$(echo /srv/a*)",
		"$(readlink -f /srv/app)", "$(find /srv -mindepth 1 -maxdepth 1)", "$(getent passwd app | cut -d: -f6)",
		`$(awk -F: '$1 == "app" { print $6 }' /etc/passwd)`, "/srv/$(id -un 1001)", "$(grep ^app: /etc/passwd | cut -d: -f6)",
	}
	// tracedSteps use the directory in $dir.
	tracedSteps = []string{
		`. "$dir/env.sh"`, `"$dir/hook.sh"`, `sh "$dir/hook.sh"`, `for f in "$dir"/*.sh; do . "$f"; done`,
		`run-parts "$dir/hooks"`, `find "$dir/hooks" -type f -exec {} \;`, `script -qc "$dir/hook.sh" /dev/null`,
		`(cd "$dir" && ./hook.sh)`, `env PATH="$dir/hooks:$PATH" id`, `BASH_ENV="$dir/env.sh" bash -c :`,
		`timeout 60 "$dir/hook.sh"`, `echo "$dir/hook.sh" | xargs sh`, `make -s -C "$dir"`,
		`HOME="$dir" git config --global --get user.name`, `git init -q "$dir"`,
		`echo ready >"$dir/state"`, `cp /etc/app/dir "$dir/"`, `chmod 644 "$dir/env.sh"`, `chown -R agent "$dir"`,
		`cat "$dir/env.sh"`, `mkdir -p "$dir/cache"`, `gosu agent sh "$dir/hook.sh"`, `rm -f "$dir/app.pid"`,
		"nginx", "service nginx start", `nginx -c "$dir/nginx.conf"`,
		`echo "include $dir/site.conf;" >/etc/nginx/conf.d/app.conf; nginx`,
		"dnsmasq --port=0", `dnsmasq --port=0 --conf-file="$dir/site.conf"`,
		"cron", `echo "@reboot root $dir/hook.sh" >/etc/cron.d/app; cron; sleep 2`,
		`supervisord -c "$dir/supervisord.conf"`,
	}
)

// tracedScript returns an entrypoint that looks up directories and uses them, and then drops.
func tracedScript(d dice) string {
	lines := []string{d.pick("#!/bin/sh", "#!/bin/bash")}
	for range 1 + d.IntN(2) {
		lines = append(lines, "dir="+d.pick(lookUps...), d.pick(tracedSteps...))
	}
	return strings.Join(append(lines, `exec gosu agent "$@"`), "\n") + "\n"
}

// tracedFiles returns the directives for an entrypoint and all that it may use.
func tracedFiles(script string) string {
	var files strings.Builder
	files.WriteString("-- /entrypoint.sh 0755 --\n" + script + "-- /etc/app/home --\n/home/agent\n-- /etc/app/dir --\n/srv/app\n")
	for _, place := range [][2]string{{"/home/agent", "1000:1000"}, {"/workspace", "1000:1000"}, {"/srv/app", "0:0"}} {
		fmt.Fprintf(&files, `-- dir %[1]s 0755 %[2]s --
-- dir %[1]s/hooks 0755 %[2]s --
-- %[1]s/hooks/first 0755 %[2]s --
#!/bin/sh
-- %[1]s/hook.sh 0755 %[2]s --
#!/bin/sh
-- %[1]s/env.sh 0644 %[2]s --
-- %[1]s/dir 0644 %[2]s --
-- %[1]s/site.conf 0644 %[2]s --
-- %[1]s/.gitconfig 0644 %[2]s --
-- %[1]s/Makefile 0644 %[2]s --
all:
-- %[1]s/nginx.conf 0644 %[2]s --
events {}
-- %[1]s/supervisord.conf 0644 %[2]s --
[supervisord]
logfile=/var/log/supervisord.log
pidfile=/run/supervisord.pid
`, place[0], place[1])
	}
	return files.String()
}

const (
	tracedUsers  = "agent:x:1000:1000::/home/agent:/bin/sh\napp:x:1001:1001::/srv/app:/bin/sh\n"
	tracedGroups = "agent:x:1000:\napp:x:1001:\n"
)
