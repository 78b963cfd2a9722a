package service

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

// files is a container with some settings, and no variable.
type files map[string]string

func (f files) Texts(name string) ([]string, bool) { return []string{f[name]}, true }
func (files) IsStock(string) bool                  { return false }
func (files) Getenv(string) argv.Value             { return argv.Unknown }
func (files) Dir() argv.Value                      { return argv.Literal("/work") }

func (f files) Glob(pattern string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(name string) bool {
		matches, _ := path.Match(pattern, name)
		return !matches
	})
}

// stepsOf starts a daemon, and words each part of its plan.
func stepsOf(line string, system files) (steps []string) {
	words := strings.Fields(line)
	plan := Start(words[0], argv.Literals(words[1:]...), system)
	for _, use := range plan.Uses {
		steps = append(steps, map[Role]string{Named: "names ", Obeyed: "obeys ", Written: "writes "}[use.Role]+use.Path.String())
	}
	for _, job := range plan.Jobs {
		steps = append(steps, fmt.Sprint(job.User, " runs ", strings.TrimSpace(job.Script)))
	}
	for _, d := range plan.Doubts {
		steps = append(steps, d.Reason)
	}
	return steps
}

var settingsOf = map[string]string{
	"nginx": "/etc/nginx/nginx.conf", "dnsmasq": "/etc/dnsmasq.conf", "rsyslogd": "/etc/rsyslog.conf",
	"squid": "/etc/squid/squid.conf", "tinyproxy": "/etc/tinyproxy/tinyproxy.conf", "sshd": "/etc/ssh/sshd_config",
	"supervisord": "/etc/supervisord.conf", "cron": "/etc/crontab", "systemd": "/etc/systemd/system/a.service",
}

func TestPlans(t *testing.T) {
	for _, c := range []struct{ line, settings, want string }{
		{"nginx", "http { include conf.d/*.conf; }", "obeys /etc/nginx/conf.d/*.conf"},
		{"nginx", "server {\n access_log\n /srv/log main; # x\n}", "writes /srv/log"},
		{"nginx", "user root;", "have user, which is not modelled"},
		{"nginx -p /srv", "", "have the option p, which is not modelled"},
		{"nginx", "", "writes /run/nginx.pid"},
		{"dnsmasq", "dhcp-script=/opt/lease", "root runs /opt/lease"},
		{"dnsmasq -7 conf", "", "obeys /work/conf/*"},
		{"sshd", "PidFile /srv/pid", "writes /srv/pid"},
		{"cron", "# m h\n*/5 * * * * app /opt/job >/dev/null", "app runs /opt/job >/dev/null"},
		{"supervisord", "[supervisord]", "writes /work/supervisord.log"},
		{"supervisord", "[program:a]\ncommand=%(here)sa ; note\nuser=app", "app runs /etc/a"},
		{"supervisord", "[program:a]\nuser=app\nstdout_logfile=/srv/%(program_name)s", "writes /srv/a"},
		{"supervisord", "[program:a]\ncommand=%(ENV_X)s", "use the variable X, which is not known"},
		{"supervisord", "[include]\nfiles=/etc/supervisord.conf", "lie in too many files to follow"},
		{"systemd", "[Service]\nExecStart=-/opt/a", "root runs /opt/a"},
	} {
		for _, ending := range []string{"\n", "\r\n"} {
			text := strings.ReplaceAll(c.settings+"\n", "\n", ending)
			got := stepsOf(c.line, files{settingsOf[strings.Fields(c.line)[0]]: text})
			if !slices.Contains(got, c.want) {
				t.Errorf("%s with %q: got %q, want %q", c.line, text, got, c.want)
			}
		}
	}
}

func TestAPathInASettingThatIsNotKnownCounts(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		daemon := rapid.SampledFrom([]string{"nginx", "dnsmasq", "rsyslogd", "squid", "tinyproxy"}).Draw(t, "daemon")
		name := rapid.StringMatching(`(/[a-z]{1,4}){1,3}`).Draw(t, "path")
		setting := rapid.StringMatching(`(#[a-z ]*\n)?zz[a-z_]{0,6}( on)?[ =\t]("%s"|'%s'|%s)( #[a-z]*)?\n`).Draw(t, "setting")
		got := stepsOf(daemon, files{settingsOf[daemon]: fmt.Sprintf(setting, name)})
		if !slices.Contains(got, "names "+name) {
			t.Fatalf("got %q", got)
		}
	})
}

func FuzzStart(f *testing.F) {
	f.Add("[program:a]\ncommand=a\n b\nenvironment=A=\"1\"\n[include]\nfiles=*")
	f.Add("PATH=/bin\n@reboot root a\n")
	f.Add("include /etc/*; http { error_log x; }\nInclude *\n")
	f.Fuzz(func(t *testing.T, text string) {
		for daemon, file := range settingsOf {
			for _, job := range Start(daemon, nil, files{file: text}).Jobs {
				if job.Offset < 0 || job.Offset > len(text) {
					t.Errorf("%s: a repair would insert at %d, outside the file", daemon, job.Offset)
				}
			}
		}
	})
}
