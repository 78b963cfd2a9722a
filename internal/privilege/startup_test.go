package privilege_test

import (
	"testing"

	"github.com/imgharden/imgharden/lint"
)

// start returns an entrypoint of root's.
func start(lines ...string) string {
	return tools + programs("cron gosu npm supervisord") + entrypoint("/opt/start") + bash("/opt/start 0755", lines...)
}

func TestRootRunsWritable(t *testing.T) {
	job := bash("/opt/job 0755" + agents)
	all := scenarios{
		"nothing open":              {no, passes, workspace + start(`chown -R agent /workspace /home/agent/.cache`, `exec gosu agent "$@"`)},
		"the entrypoint":            {yes, repaired, entrypoint("/opt/job") + job},
		"found through PATH":        {yes, repaired, entrypoint("job") + bash("/usr/local/bin/job 0777")},
		"the command":               {yes, repaired, config("Cmd", []string{"sh", "-c", "/opt/job"}) + job},
		"the health check":          {yes, repaired, config("Healthcheck", map[string]any{"Test": []string{"CMD-SHELL", "/opt/job"}}) + job},
		"the label's entrypoint":    {yes, repaired, label(`[{"entrypoint":"/opt/job"},{"remoteUser":"agent"}]`) + job},
		"the agent's own hook":      {no, passes, label(`[{"postStartCommand":"/opt/job","remoteUser":"agent"}]`) + job},
		"called":                    {yes, repaired, start("/opt/job") + job},
		"called as the agent":       {no, passes, start("su agent -c /opt/job; gosu agent /opt/job") + job},
		"sourced from the home":     {yes, refused, start(". /home/agent/.bashrc")},
		"read into a command":       {yes, repaired, start(`$(cat /opt/job)`) + job},
		"BASH_ENV":                  {yes, repaired, start("ls") + env("BASH_ENV=/opt/job") + job},
		"HOME":                      {yes, refused, env("HOME=/home/agent")},
		"an open directory in PATH": {yes, repaired, entry("chmod /usr/local/bin 0777")},
		"a toolchain first":         {yes, refused, npmGlobal("%s:" + stockPath)},
		"a toolchain last":          {no, passes, npmGlobal(stockPath+":%s") + start("ls")},
		"a program of it":           {yes, repaired, npmGlobal(stockPath+":%s") + start("claude")},
		"a profile":                 {unknown, repaired, entry("/etc/profile.d/x.sh 0644" + agents)},
		"and a login shell":         {yes, repaired, entry("/etc/profile", "for f in /etc/profile.d/*.sh; do . $f; done") + entry("/etc/profile.d/x.sh 0666") + entrypoint("bash", "-l")},
		"a job":                     {yes, repaired, start("cron") + entry("/etc/cron.d/x", "@reboot root /opt/job") + job},
		"a job that never starts":   {unknown, repaired, entry("/etc/cron.d/x", "@reboot root /opt/job") + job},
		"a job of the agent's":      {no, passes, start("cron") + entry("/etc/cron.d/x", "* * * * * agent /opt/job") + job},
		"a job of a sudoer's": {yes, repaired, start("cron") + entry("/etc/cron.d/x", "* * * * * deploy /opt/job") + job +
			deploy + sudoers("deploy ALL=(ALL) NOPASSWD: ALL")},
		"a job's PATH":        {yes, repaired, start("cron") + entry("/etc/crontab", "PATH=/home/agent/bin:/usr/bin", "* * * * * root ls")},
		"a directory of jobs": {yes, repaired, start("service cron start") + entry("dir /etc/cron.daily 0777")},
		"a supervised job":    {yes, repaired, start("supervisord -c /opt/s.conf") + entry("/opt/s.conf", "[program:x]", "command=/opt/job") + job},
		"run as the agent":    {no, passes, start("supervisord") + entry("/etc/supervisord.conf", "[program:x]", "command=/opt/job", "user=agent") + job},
		"a Python script":     {yes, refused, start("python3 /opt/main.py") + entry("/opt/main.py 0666")},
		"a module beside it":  {unknown, refused, start("python3 /opt/main.py") + entry("/opt/main.py") + entry("/opt/util.py 0666")},
		"site-packages":       {unknown, refused, start("python3 /opt/main.py") + entry("dir /usr/local/lib/python3.11/site-packages 0755"+agents)},
		"a project":           {yes, repaired, workspace + start("npm start")},
		"no project":          {no, passes, workspace + start("npm --version; git config --system a b")},
		"a rule is added":     {yes, repaired, start("echo 'agent ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/x")},
		"a group is given":    {unknown, refused, start("usermod -aG sudo agent")},
	}
	for name, s := range all {
		all[name] = scenario{s.root, s.fix, rootStart + s.image}
	}
	all["nothing starts as root"] = scenario{no, passes, entrypoint("/opt/job") + job + entry("/etc/profile.d/x.sh 0666") + npmGlobal("%s:"+stockPath)}
	all.run(t)
}

func TestStartUpNeedsAGrant(t *testing.T) {
	both := bash(firewall+" 0755", "ls") + sudoers("agent ALL=(root) NOPASSWD: "+firewall, "agent ALL=(ALL) NOPASSWD: ALL")
	scenarios{
		"in the entrypoint":     {yes, breaks, allowAll + start("sudo chown agent /opt")},
		"in a sourced function": {yes, keepsGrant, allowAll + start(". /opt/lib; as_root ls") + entry("/opt/lib", `as_root() { sudo "$@"; }`)},
		"unless it is root":     {yes, keepsGrant, allowAll + start(`[ "$(id -u)" = 0 ] || exec sudo "$0" "$@"`)},
		"in the background":     {yes, keepsGrant, allowAll + start("sudo cron &")},
		"after dropping root":   {yes, keepsGrant, allowAll + rootStart + start("gosu agent sudo ls")},
		"in the command":        {yes, breaks, allowAll + config("Cmd", []string{"sh", "-c", "sudo ls; bash"})},
		"in a hook":             {yes, breaks, allowAll + label(`[{"postCreateCommand":{"a":["sudo","ls"]}}]`)},
		"only mentioned":        {yes, repaired, allowAll + start("echo sudo ls # sudo ls")},
		"only tried":            {yes, keepsGrant, allowAll + start("sudo ls || true; if sudo -n true; then sudo ls; fi")},
		"called by root":        {yes, repaired, allowAll + rootStart + start("sudo ls")},
		"the grant stays":       {yes, keepsGrant, both + start("sudo firewall")},
		"but not for all":       {yes, breaks, both + start("sudo firewall; sudo bash")},
		"with variables":        {yes, keepsGrant, grant("SETENV: "+firewall) + bash(firewall+" 0755") + start("sudo MODE=x firewall")},
		"a file that is closed": {yes, breaks, entry("chmod /etc/passwd 0666") + start("echo x >>/etc/passwd")},
	}.run(t)
}

func TestSwitchingTheUser(t *testing.T) {
	all := scenarios{
		"no entrypoint":     {yes, repaired, ""},
		"an init":           {yes, repaired, programs("tini") + entrypoint("tini", "--")},
		"a pass-through":    {yes, repaired, start("set -e", "echo hello", `exec "$@"`)},
		"a default program": {yes, repaired, start(`if [ "${1#-}" != "$1" ] || [ -z "$(command -v "$1")" ]; then set -- node "$@"; fi`, `exec "$@"`)},
		"a coding agent":    {yes, repaired, binary("/opt/claude 0755") + entrypoint("/opt/claude", "--verbose")},
		"any other work":    {yes, repaired, start("mkdir -p /run/app", `exec "$@"`)},
		"dropping root":     {no, breaks, start(`exec gosu agent "$@"`)},
		"a program":         {yes, breaks, binary("/opt/server 0755") + entrypoint("/opt/server")},
		"a daemon":          {yes, breaks, programs("sshd") + config("Cmd", []string{"sshd", "-D"})},
		"a command in root": {yes, breaks, bash("/root/run 0755") + config("Cmd", []string{"/root/run"})},
	}
	for name, s := range all {
		all[name] = scenario{s.root, s.fix, config("User", "") + s.image}
	}
	all.runWith(t, lint.Options{}, "worker")
}
