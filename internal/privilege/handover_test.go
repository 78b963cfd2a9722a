package privilege_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

// asRoot returns an image that starts a script as root, and names no other account.
func asRoot(lines ...string) string {
	return config("User", "root") + programs("setpriv runuser capsh su-exec sshd ssh-keygen claude") + start(lines...)
}

const drop = `exec gosu agent "$@"`

func TestTheAccountThatGetsTheCommandIsTheAgent(t *testing.T) {
	dropping := []string{
		`exec su agent -c "$(printf '%q ' "$@")"`, `exec su agent -c 'exec "$@"' -- sh "$@"`, `su - agent`,
		`exec gosu "${APP_USER:-agent}" "$@"`, `exec gosu "${PUID:-1000}:${PGID:-1000}" "$@"`,
		`run() { exec su-exec "$who" "$@"; }; who=agent; run "$@"`,
		`if [ "$(id -u)" = 0 ]; then mkdir -p /run/app; exec gosu agent "$0" "$@"; fi; exec "$@"`,
		`[ -n "$KEY" ] || { echo "set KEY"; exit 1; }; ` + drop,
		`gosu agent "$@"; rm -f /run/app.pid`, `gosu agent "$@" & wait`, `exec gosu agent python3 /opt/server.py`,
		`exec runuser -u agent -- claude "$@"`, `exec gosu agent sleep infinity`,
		`exec setpriv --reuid=agent --regid=agent --init-groups --inh-caps=-all "$@"`,
		`exec capsh --user=agent -- -c "$*"`, `exec chroot --userspec=agent / "$@"`, `exec chpst -u agent "$@"`,
		`exec sudo -E -H -u agent "$@"`, `exec s6-setuidgid agent "$@"`,
		`usermod -o -u "${PUID:-1000}" agent; groupmod -o -g "${PGID:-1000}" agent; chown -R agent: /home/agent; ` + drop,
		`mkdir -p /run/sshd; ssh-keygen -A; sshd; ` + drop,
		`exec setpriv --reuid "$(id -u agent)" --regid "$(id -g agent)" --init-groups "$@"`,
		`exec gosu "$(getent passwd 1000 | cut -d: -f1)" "$@"`, `exec gosu "$(stat -c %U /home/agent)" "$@"`,
		`exec gosu "$(awk -F: '$3 == 1000 { print $1 }' /etc/passwd)" "$@"`, `exec gosu "${HOST_USER:?}" "$@"`,
		`gosu agent claude & wait; rm -f /run/app.pid`,
		// Root by request
		`[ -n "$ID" ] || exit 1; [ "$ID" != 0 ] || exec "$@"; exec gosu "$ID" "$@"`,
		`[ -z "$STAY" ] || exec "$@"; ` + drop, `[ ! -d /host ] || exec "$@"; ` + drop,
		`case ${BOX_UID:-1000} in 0) exec "$@";; esac; ` + drop,
	}
	all := scenarios{}
	for _, line := range dropping {
		all[line] = scenario{no, passes, asRoot(line)}
		all[line+" with a grant"] = scenario{yes, repaired, asRoot(line) + allowAll}
	}
	for _, line := range []string{
		`gosu agent mkdir /home/agent/x; exec "$@"`, `gosu agent /opt/setup; /opt/server`, `exec gosu "${APP_USER:-root}" "$@"`,
		`if [ -n "$DROP" ]; then ` + drop + `; fi; exec "$@"`, `exec gosu "$APP_USER" "$@"`, `exec setpriv --euid agent "$@"`,
		`claude -p hello & exec gosu agent sleep infinity`, `eval "$*"; exec gosu agent true`, `gosu agent /opt/setup; bash`,
	} {
		all[line] = scenario{yes, refused, asRoot(line)}
	}
	for _, line := range []string{
		`if [ -e /home/agent/.debug ]; then exec bash; fi; ` + drop,
		`exec setpriv --reuid agent "$@"`, `exec setpriv --reuid agent --regid agent --keep-groups "$@"`,
		`exec gosu agent:root "$@"`, `exec gosu 4321 "$@"`, `exec capsh --uid=1000 -- -c "$*"`,
		`exec setpriv --reuid agent --regid agent --init-groups --inh-caps +setuid --ambient-caps +setuid "$@"`,
		`exec capsh --keep=1 --user=agent --addamb=cap_chown -- -c "$*"`,
	} {
		all[line] = scenario{unknown, refused, asRoot(line)}
	}
	all["only its usual command"] = scenario{
		no, passes, asRoot(`[ "$1" != claude ] || `+drop, `exec "$@"`) + config("Cmd", []string{"claude"}),
	}
	all["a request in the image"] = scenario{yes, refused, asRoot(`[ -z "$STAY" ] || exec "$@"`, drop) + env("STAY=1")}
	all["a request for uid 0"] = scenario{yes, refused, asRoot(`usermod -o -u "${PUID:-1000}" agent`, drop) + env("PUID=0")}
	all["a request for another uid"] = scenario{no, passes, asRoot(`usermod -o -u "$PUID" agent; exec gosu "$PUID" "$@"`) + env("PUID=501")}
	const makes = `id worker || useradd -m -u 1500 worker; `
	all["an account that start-up makes"] = scenario{no, passes, programs("useradd") + asRoot(makes+`exec gosu worker "$@"`)}
	all["and its rule"] = scenario{
		yes, repaired, programs("useradd") + asRoot(makes+`exec gosu worker "$@"`) + sudoers("worker ALL=NOPASSWD: ALL"),
	}
	all["a group that it adds"] = scenario{yes, repaired, asRoot(`exec gosu agent:users "$@"`) + sudoers("%users ALL=NOPASSWD: ALL")}
	all.run(t)
	scenarios{"named as well": {yes, repaired, asRoot("mkdir /run/app", drop) + allowAll}}.runWith(t, lint.Options{}, "agent")
}

func TestAScriptThatStartsTheAgentIsFollowedToIt(t *testing.T) {
	wrapper := func(lines ...string) string {
		return programs("codex-real") + bash("/usr/bin/codex 0755", lines...)
	}
	plain := wrapper(`exec codex-real --yolo "$@"`)
	const waits = "; exec gosu agent sleep infinity"
	scenarios{
		"as the agent":         {no, passes, plain + asRoot("gosu agent codex & wait; rm -f /run/app.pid")},
		"as root":              {yes, refused, plain + asRoot("codex exec task &", drop)},
		"through a shell":      {yes, refused, plain + asRoot("bash /usr/bin/codex exec task"+waits)},
		"which then tidies up": {yes, refused, wrapper(`codex-real "$@"`, "echo done") + asRoot("codex exec task"+waits)},
		"which drops":          {no, passes, wrapper(`exec gosu agent codex-real "$@"`) + asRoot("codex & wait")},
		"for no session":       {yes, refused, plain + asRoot("gosu agent codex --version; sleep infinity")},
	}.run(t)
}

func TestStartUpGrants(t *testing.T) {
	withPassword := sudoers("agent ALL=(ALL) ALL")
	all := scenarios{
		"a rule":               {yes, repaired, `echo 'agent ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/x`},
		"through tee":          {yes, repaired, `echo "${WHO:-agent} ALL=(ALL) NOPASSWD: ALL" | tee -a /etc/sudoers`},
		"a here-document":      {yes, repaired, "cat >/etc/sudoers.d/x <<EOF\nagent ALL=NOPASSWD: /bin/bash\nEOF"},
		"a closed rule":        {no, passes, `echo 'agent ALL=NOPASSWD: /usr/bin/true' >/etc/sudoers.d/x`},
		"another's rule":       {no, passes, `echo 'nobody ALL=NOPASSWD: ALL' >/etc/sudoers.d/x`},
		"text that is unknown": {unknown, repaired, `sed -i "s/^# *%users/%users/" /etc/sudoers`},
		"and then used":        {yes, breaks, `echo 'agent ALL=NOPASSWD: ALL' >/etc/sudoers.d/x; gosu agent sudo ls`},
		"root's password":      {yes, repaired, `echo "root:${PASSWORD:-changeme}" | chpasswd`},
		"one from the launch":  {unknown, repaired, `echo "root:$PASSWORD" | chpasswd`},
		"one of no use":        {no, passes, `echo agent:agent | chpasswd`},
	}
	for name, s := range all {
		all[name] = scenario{s.root, s.fix, asRoot(s.image, drop)}
	}
	all["a sudoer's password"] = scenario{yes, repaired, withPassword + asRoot(`echo "agent:${PW:-agent}" | chpasswd`, drop)}
	all["a password for sshd"] = scenario{
		yes, refused, entry("/etc/ssh/sshd_config", "PermitRootLogin yes") + asRoot("echo root:root | chpasswd; sshd", drop),
	}
	all["a sudoers' group"] = scenario{yes, repaired, sudoers("%users ALL=NOPASSWD: ALL") + asRoot("usermod -aG users agent", drop)}
	all.run(t)
}

func harden(t *testing.T, image string) (lint.Target, *rewrite.Result) {
	target := lint.Target{Image: imagetest.Image(t, image)}
	result, err := rewrite.Harden(t.Context(), target, rules.All(), rewrite.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { result.Close() })
	return target, result
}

func TestNarrowing(t *testing.T) {
	const rule = "agent ALL=(root) NOPASSWD: "
	const guarded = rule + "/usr/sbin/imgharden-nofollow agent "
	script := bash(firewall+" 0755", "ls")
	fixedStep := regexp.MustCompile(`/usr/sbin/imgharden-\w+-\w{6}`)
	for image, want := range map[string]string{
		start("sudo firewall || true") + script:                                                     rule + firewall + ` ""`,
		start(`sudo firewall "$@"`) + script + config("Cmd", []string{"a"}):                         rule + firewall,
		start("sudo firewall") + bash(firewall+" 0755"+agents):                                      rule + firewall + ` ""`,
		label(`[{"postStartCommand":"sudo firewall --mode=a,b"}]`) + script:                         rule + firewall + ` --mode\=a\,b`,
		start("sudo chown -R agent:agent /home/agent || true"):                                      rule + `/usr/bin/chown -R agent\:agent /home/agent`,
		start("sudo chown -R agent:agent /srv/data"):                                                rule + `/usr/bin/chown -R agent\:agent /srv/data`,
		start("if [ -d /host ]; then sudo cp -a /host/. /home/agent/; fi"):                          guarded + "cp -a /host/. /home/agent/",
		start(`for f in a b; do sudo chmod 600 /home/agent/$f; done`):                               guarded + "chmod 600 /home/agent/a\n" + guarded + "chmod 600 /home/agent/b",
		start(`sudo chmod 600 '/home/agent/a b'`):                                                   rule + `STEP ""`,
		start(`echo "$LIST" | sudo tee /etc/list.txt`):                                              rule + `STEP ""`,
		start(`t=$(mktemp); echo "$LIST" >$t; sudo cp "$t" /etc/list.txt`) + programs("mktemp"):     rule + `STEP ""`,
		start(`sudo ls; if [ -d /a ]; then sudo ls /; fi; if [ -d /b ]; then sudo sh; fi`):          rule + `/usr/bin/ls ""` + "\n" + rule + "/usr/bin/ls /",
		start("if sudo -n true; then sudo ls; sudo sh /home/agent/x; fi") + script:                  rule + `/usr/bin/ls ""`,
		start(`sudo ls; if [ -d /host ]; then sudo rm -r /home/agent/x; sudo sh /home/agent/y; fi`): rule + `/usr/bin/ls ""`,
		start(`sudo rm -r /home/agent/.config/x || true`):                                           guarded + "rm -r /home/agent/.config/x",
	} {
		_, result := harden(t, allowAll+image)
		got, err := imagetest.TreeOf(t, result.Plans[0].Repaired).ReadFile("/etc/sudoers.d/site")
		got = fixedStep.ReplaceAll(got, []byte("STEP"))
		if err != nil || strings.TrimSpace(string(got)) != want || result.Image == nil {
			t.Errorf("the rules are %q (%v), want %q\n%s\n%q", got, err, want, summary(result.After.Targets[0]), result.Plans[0].Breaks)
		}
	}
}

func TestAVolumeNeedsNoSudoAfterTheRepair(t *testing.T) {
	_, result := harden(t, allowAll+label(`[{"mounts":["type=volume,source=a,target=/home/agent/.a/b","type=volume,source=b,target=/srv/b"]}]`))
	tree := imagetest.TreeOf(t, result.Image)
	if dir := tree.Stat("/home/agent/.a/b"); dir == nil || dir.UID != 1000 || dir.Parent().UID != 1000 || tree.Stat("/srv/b") != nil {
		t.Errorf("the mount points are %+v and %+v", dir, tree.Stat("/srv/b"))
	}
}

func TestNarrowingDoas(t *testing.T) {
	image := packaged("/usr/bin/doas 4755") + entry("/etc/doas.conf 0400", "permit nopass agent")
	scenarios{
		"a closed command": {yes, keepsGrant, image + start("doas ls -l /srv")},
		"an open one":      {yes, breaks, image + start("doas sh /home/agent/x")},
	}.run(t)
}

func TestWhatIsSaidOfLostSteps(t *testing.T) {
	_, result := harden(t, allowAll+start(
		`if [ -n "$EXTRA" ]; then sudo sh /home/agent/a; fi`, `sudo sh /home/agent/b`, `[ ! -d /host ] || sudo chown agent /home/agent/c`,
		`sudo sh /home/agent/b`,
	))
	plan := result.Plans[0]
	if len(plan.Breaks) != 1 || !strings.HasPrefix(plan.Breaks[0], "/opt/start:3 runs sudo sh") ||
		!strings.Contains(plan.Breaks[0], "(also line 5). A safe form: sudo /usr/local/sbin/") {
		t.Errorf("the breaks are %q", plan.Breaks)
	}
	if len(plan.Warnings) != 1 || !strings.Contains(plan.Warnings[0], "/opt/start:2 ") || !strings.Contains(plan.Warnings[0], "(also line 4)") {
		t.Errorf("the warnings are %q", plan.Warnings)
	}
}

var (
	serverKey = entry("/etc/app/server.key", "<<private-key>>")
	hostKey   = entry("/etc/ssh/ssh_host_ed25519_key 0600", "<<private-key>>")
)

func TestStartUpNeedsARemovedFile(t *testing.T) {
	settings := entry("/etc/app/app.conf", "key /etc/app/server.key;")
	all := scenarios{
		"an argument":         {no, breaks, serverKey + start("cp /etc/app/server.key /tmp/")},
		"an option":           {no, breaks, serverKey + start("cd /etc/app; server --key=server.key")},
		"a redirection":       {no, breaks, serverKey + start("server </etc/app/server.key")},
		"a setting":           {no, breaks, serverKey + settings + start("server -c /etc/app/app.conf")},
		"if it is there":      {no, repaired, serverKey + start("if [ -f /etc/app/server.key ]; then cp /etc/app/server.key /tmp/; fi")},
		"made if missing":     {no, repaired, serverKey + start("k=/etc/app/server.key; [ -f $k ] || openssl genrsa -out $k; server $k")},
		"host keys":           {no, repaired, hostKey + asRoot("sshd", drop)},
		"as a service":        {no, repaired, hostKey + asRoot("service ssh start", drop)},
		"by its init script":  {no, repaired, hostKey + binary("/etc/init.d/ssh 0755") + asRoot("/etc/init.d/ssh start", drop)},
		"with no root at all": {no, breaks, hostKey + programs("sshd ssh-keygen") + grant(`/usr/bin/sshd ""`) + start("sudo sshd")},
	}
	all.run(t)
}

func TestAnEngineFeatureGoesWhole(t *testing.T) {
	const other = `{"id":"tool","entrypoint":"/usr/bin/true"},{"remoteUser":"agent"}]`
	for _, setting := range []string{
		`"privileged":true,"mounts":[{"type":"volume","source":"engine","target":"/var/lib/docker"}]`,
		`"mounts":[{"type":"bind","source":"/var/run/docker.sock","target":"/var/run/host.sock"}]`,
	} {
		_, result := harden(t, config("User", "root")+programs("dockerd")+bash("/opt/engine 0755", "dockerd")+
			label(`[{"id":"engine","entrypoint":"/opt/engine",`+setting+`},`+other))
		file, err := result.Plans[0].Repaired.ConfigFile()
		if err != nil || file.Config.Labels["devcontainer.metadata"] != "["+other || result.Image == nil {
			t.Errorf("the label is %s (%v); breaks: %q", file.Config.Labels, err, result.Plans[0].Breaks)
		}
	}
}

func TestARehearsalEndsAsFixDoes(t *testing.T) {
	for _, image := range []string{
		allowAll, allowAll + start("sudo ls"), allowAll + start("sudo sh /home/agent/x"), serverKey,
		serverKey + start("cat /etc/app/server.key"), hostKey + asRoot("sshd", drop), env("TOKEN=<<github>>") + allowAll,
	} {
		target, result := harden(t, image)
		stops, err := rewrite.Rehearse(t.Context(), target, result.Before, rules.All(), lint.Options{})
		if err != nil || !slices.Equal(stops, result.Plans[0].Breaks) || (len(stops) == 0) != (result.Image != nil) {
			t.Errorf("the rehearsal gives %q (%v), and fix %q", stops, err, result.Plans[0].Breaks)
		}
	}
}
