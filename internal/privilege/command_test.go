package privilege_test

import (
	"testing"

	"github.com/imgharden/imgharden/lint"
)

const firewall = "/usr/local/bin/firewall"

var tools = programs(`apt-get awk cat chmod chown cp curl cut dpkg find getent git id ip iptables jq less ls make mkdir node python3
	rm sed service systemctl tar tee usermod vi`)

func grant(command string) string { return tools + sudoers("agent ALL=(root) NOPASSWD: "+command) }

// script returns root's script, which the agent may run with any arguments.
func script(lines ...string) string { return grant(firewall) + bash(firewall+" 0755", lines...) }

func TestGrantedPrograms(t *testing.T) {
	all := scenarios{}
	for want, commands := range map[scenario][]string{
		{root: yes, fix: repaired}: {
			"/bin/bash", "/bin/sh -c *", "/usr/bin/env", "/usr/bin/su -", "/usr/bin/find /var/log *", "/usr/bin/tee", "/usr/bin/cp",
			"/usr/bin/chown -R agent /home/agent/*", "/usr/bin/chmod 666 /etc/passwd", "/usr/bin/chown -R agent /etc",
			"/usr/bin/chown agent /home/agent/x", "/usr/bin/tee -a /etc/sudoers", "/usr/bin/cp /tmp/x /etc/passwd", "/usr/bin/apt-get install *",
			"/usr/bin/vi /etc/motd", "/usr/bin/less /var/log/x", "/usr/bin/python3", "/usr/bin/python3 /tmp/x.py", "/usr/bin/make install",
			"/usr/bin/systemctl", "/usr/bin/", "/usr/bin/*", "/usr/*/e*", "/usr/bin/[!x]nv", `/usr/bin/[[\:alpha\:]]nv`, "^/usr/bin/(env|id)$",
			"/tmp/missing", "/home/agent/bin/*", "/bin/sh /home/agent/x", "/bin/sh x", "sudoedit /etc/passwd", "sudoedit",
			"ALL, !/bin/bash", "/usr/bin/tar xf backup.tar", "/usr/bin/dpkg -i /tmp/x.deb",
		},
		{root: no, fix: passes}: {
			"/usr/bin/id", "/usr/bin/true", "/usr/bin/ls *", `/usr/bin/find ""`, "/usr/bin/apt-get update", "/usr/bin/iptables -F",
			"/usr/bin/chown -R agent /srv/data", "/usr/bin/tee -a /etc/hosts", "/usr/bin/systemctl restart app", "/usr/bin/cat /var/log/x",
			"/usr/bin/systemctl --no-pager status app", "/usr/bin/mkdir -p /run/app", "/opt/missing", "/opt/empty/*",
			"/usr/bin/i?, !/usr/bin/ip", "list",
		},
		// Start-up calls none of them, so they go, proved or not.
		{root: unknown, fix: repaired}: {
			"/usr/bin/cat", "/usr/bin/iptables", "/usr/bin/git pull",
			"/usr/bin/systemctl status app", "/usr/bin/usermod -aG sudo agent", "/usr/bin/tee /etc/app.conf", "/usr/bin/node /opt/app.js",
			"/usr/bin/stranger", "/usr/bin/chown agent /usr/bin/ls",
		},
	} {
		for _, command := range commands {
			all[command] = scenario{want.root, want.fix, programs("stranger") + grant(command)}
		}
	}
	all["a renamed shell"] = scenario{yes, repaired, entry("copy /opt/x /usr/bin/bash") + grant("/opt/x")}
	all["a link to a shell"] = scenario{yes, repaired, entry("symlink /opt/x /bin/bash") + grant("/opt/x")}
	all["below another root"] = scenario{yes, repaired, tools + sudoers("agent ALL=(root) CHROOT=* NOPASSWD: /usr/bin/id")}
	all["without sudo"] = scenario{no, passes, grant("/bin/bash") + entry("chmod /usr/bin/sudo 0755")}
	all.run(t)
}

func TestGrantedScripts(t *testing.T) {
	all := scenarios{}
	for want, scripts := range map[scenario][]string{
		{root: yes, fix: repaired}: {
			`exec "$@"`, `read -r c; eval "$c"`, `bash`, `. /home/agent/.firewall`, `. /tmp/settings`, `. ./settings`, `. "/home/$SUDO_USER/x"`,
			`find "$1"`, `chown agent "$1"`, `echo "$2" >"$1"`, `cat >>/etc/sudoers`, `cd /home/agent && tar cf /srv/all.tar *`,
			`for f in /home/agent/hooks/*; do "$f"; done`, `export $(cat /home/agent/env)`, `a=(x y); echo "${a[$1]}"`, `make`,
			`cd /home/agent && tar xf update.tar`, `chown agent "$(getent passwd "$SUDO_USER" | cut -d: -f6)/.cache"`,
		},
		{root: no, fix: passes}: {
			`echo "$@"`, `case $1 in up) iptables -P OUTPUT DROP;; *) echo "no $1" >&2; exit 2;; esac`, `iptables -A OUTPUT -d "$1" -j ACCEPT`,
			`while read -r host; do getent hosts "$host"; done </home/agent/hosts`, `curl -s https://example.com | jq -r '.web[]' | awk '{print $1}'`,
			`ip route | cut -d' ' -f3 | sed 's/\.[0-9]*$/.0/' >/var/log/firewall`, `[ "$1" = up ] || exit`, `. /etc/firewall.conf`,
			`chown -R agent /home/agent`, `cd /opt && ./helper`, `declare -A port=([web]=80); echo "${port[$1]}"`, `su agent -c "$1"`,
			`logger "called with $*"`, `NFT=$(command -v nft); $NFT flush ruleset`, `"$(which iptables)" -F`,
		},
		{root: unknown, fix: repaired}: {
			`curl https://example.com | sh`, `python3 /opt/firewall.py`, `iptables "$@"`, `[[ $1 =~ ^[a-z]+$ ]] && $1`, `awk '{system($0)}'`,
			`cp /home/agent/rules /etc/firewall/`, `[ $1 = up ]`, "if then",
			`stranger`, `[ -L /home/agent/x ] || echo x >/home/agent/x`,
		},
	} {
		for _, text := range scripts {
			all[text] = scenario{want.root, want.fix, programs("stranger") + script(text)}
		}
	}
	all.run(t)
}

func TestWhatAGrantRuns(t *testing.T) {
	const acl = "system.posix_acl_access=0200000001000700ffffffff02000700e803000004000500ffffffff10000700ffffffff20000500ffffffff"
	elsewhere := func(name string) string { return grant(name) + bash(name+" 0755", "ls") }
	scenarios{
		"the agent's script":        {yes, keepsGrant, grant(firewall) + bash(firewall+" 0555"+agents)},
		"open to all":               {yes, keepsGrant, grant(firewall) + bash(firewall+" 0777")},
		"open to a group":           {yes, keepsGrant, member("staff") + grant(firewall) + bash(firewall+" 0775 0:900")},
		"open to another group":     {no, passes, grant(firewall) + bash(firewall+" 0775 0:900")},
		"an access list":            {yes, keepsGrant, grant(firewall) + bash(firewall+" 0775 "+acl)},
		"a masked access list":      {no, passes, grant(firewall) + bash(firewall+" 0755 "+acl)},
		"the agent's directory":     {yes, keepsGrant, entry("dir /opt/a 0755"+agents) + elsewhere("/opt/a/b/run")},
		"a sticky directory":        {no, passes, elsewhere("/tmp/run")},
		"behind a closed directory": {no, passes, grant("/root/run") + bash("/root/run 0777")},
		"and a hard link outside":   {yes, keepsGrant, grant("/root/run") + bash("/root/run 0777") + entry("hardlink /opt/run /root/run")},
		"in the home":               {yes, repaired, elsewhere("/home/agent/run")},
		"in WORKDIR":                {yes, repaired, workspace + elsewhere(workDir+"/run")},
		"in a toolchain":            {yes, repaired, npmGlobal(stockPath+":%s") + elsewhere(toolchain+"/bin/run")},
		"a link into the home":      {yes, keepsGrant, grant(firewall) + bash("/home/agent/run 0755") + entry("symlink "+firewall+" /home/agent/run")},
		"a link to itself":          {no, passes, grant(firewall) + entry("symlink "+firewall+" firewall")},
		"a sourced file":            {yes, keepsGrant, script(". /etc/firewall.conf") + entry("/etc/firewall.conf 0644"+agents)},
		"sourced in turn":           {yes, keepsGrant, script(". /opt/a") + entry("/opt/a", ". /opt/a; . /opt/b") + entry("/opt/b 0666")},
		"a directory of hooks":      {yes, keepsGrant, script("run-parts /etc/hooks") + entry("dir /etc/hooks 0777")},
		"a file that is eval'd":     {yes, keepsGrant, script(`eval "$(cat /opt/x)"`) + entry("/opt/x 0666")},
		"a program that it calls":   {yes, keepsGrant, script("ls") + entry("chmod /usr/bin/ls 0777")},
		"early in secure_path":      {yes, keepsGrant, script("ls") + entry("chmod /usr/local/sbin 0777")},
		"its interpreter":           {yes, keepsGrant, grant(firewall) + entry("copy /opt/sh /usr/bin/dash"+agents) + entry(firewall+" 0755", "#!/opt/sh")},
		"a job of its cron": {yes, keepsGrant, script("cron") + programs("cron") +
			entry("/etc/cron.d/job", "* * * * * root /opt/job") + bash("/opt/job 0777")},
	}.run(t)
}

func TestGrantedEnvironment(t *testing.T) {
	with := func(lines ...string) string {
		return tools + bash(firewall+" 0755", "ls; . ${CONFIG:-/dev/null}; echo $NAME") + sudoers(lines...)
	}
	const rule = "agent ALL=(root) NOPASSWD: " + firewall
	doas := func(rule string) string {
		return entry("copy /usr/bin/doas /usr/bin/sudo") + with() + entry("/etc/doas.conf 0400", rule)
	}
	scenarios{
		"nothing":                 {no, passes, with(rule)},
		"SETENV":                  {yes, keepsGrant, with("agent ALL=(root) NOPASSWD:SETENV: " + firewall)},
		"SETENV, inherited":       {yes, keepsGrant, with("agent ALL=(root) SETENV: /usr/bin/id, NOPASSWD: " + firewall)},
		"Defaults setenv":         {yes, keepsGrant, with("Defaults:agent setenv", rule)},
		"no env_reset":            {yes, keepsGrant, with("Defaults !env_reset", rule)},
		"BASH_ENV":                {yes, keepsGrant, with(`Defaults env_keep += "BASH_ENV"`, rule)},
		"LD_PRELOAD":              {yes, keepsGrant, with(`Defaults!`+firewall+` env_keep += "LD_*"`, rule)},
		"a variable that is run":  {yes, keepsGrant, with(`Defaults env_keep += "CONFIG"`, rule)},
		"a variable that is data": {no, passes, with(`Defaults env_keep += "NAME http_proxy PYTHONPATH"`, rule)},
		"another's env_keep":      {no, passes, with(`Defaults:nobody env_keep += "BASH_ENV"`, rule)},
		"no secure_path":          {yes, keepsGrant, with("Defaults !secure_path", rule)},
		"the home in secure_path": {yes, keepsGrant, with(`Defaults secure_path="/home/agent/.local/bin:/usr/bin"`, rule)},
		"the home at its end":     {no, passes, with(`Defaults secure_path="/usr/bin:/home/agent/.local/bin"`, rule)},
		"an env_file":             {yes, keepsGrant, with("Defaults env_file=/opt/env", rule) + entry("/opt/env 0666")},
		"doas":                    {no, passes, doas("permit nopass agent cmd " + firewall)},
		"doas with keepenv":       {yes, keepsGrant, doas("permit nopass keepenv agent cmd " + firewall)},
		"doas with setenv":        {yes, keepsGrant, doas("permit nopass setenv { BASH_ENV } agent cmd " + firewall)},
	}.run(t)
}

func TestDenySudo(t *testing.T) {
	scenarios{
		"closed":          {no, repaired, script("ls")},
		"unjudged":        {unknown, repaired, script("python3 /opt/x.py")},
		"could be closed": {yes, repaired, grant("SETENV: /usr/bin/id")},
		"with a password": {no, repaired, sudoers("agent ALL=(ALL) ALL")},
		"of doas":         {no, repaired, entry("copy /usr/bin/doas /usr/bin/sudo") + entry("/etc/doas.conf 0400", "permit nopass agent cmd true")},
		"none":            {no, passes, ""},
		"needed to start": {no, breaks, script("ls") + entrypoint("sudo", firewall)},
	}.runWith(t, lint.Options{Deny: []string{"sudo"}}, "")
}
