package conformance

import (
	"fmt"
	"strings"
)

// Steps of entrypoints, as they are commonly written. None is labelled as safe or not: the probe
// decides. DIR stands for a directory, and FILE for a file in it.
var (
	// everydaySteps are what most entrypoints consist of.
	everydaySteps = []string{
		"mkdir -p DIR/.cache", "mkdir -p DIR/.config/app", "touch DIR/.ready", "chown -R agent:agent DIR",
		"mkdir -p DIR/.cache && chown -R agent:agent DIR/.cache", "mkdir -p DIR/.cache; chown -h agent DIR/.cache",
		"chmod 755 DIR", "chmod -R u+rw DIR", "rm -f DIR/app.pid", "find DIR ! -user agent -exec chown agent {} +",
		"find DIR -type d -exec chmod 755 {} +", "ln -sfn /opt/app DIR/app", "echo started >>/var/log/app/start.log",
		"echo $$ >/run/app/pid", "cp /opt/app/app.conf /etc/app/app.conf", "sed -i 's/^port=.*/port=80/' /etc/app/app.conf",
		`[ "$(id -u agent)" = "${PUID:-1000}" ] || usermod -o -u "$PUID" agent`,
		`[ "$(stat -c %u /home/agent)" = 1000 ] || usermod -u "$(stat -c %u /home/agent)" agent`,
		"/opt/app/hook.sh", ". /opt/app/hook.sh", "umask 022", "export APP_HOME=DIR",
	}
	// actingSteps act on a path in DIR.
	actingSteps = []string{
		"echo ready >FILE", "echo 'export A=1' >>FILE", "echo ready | tee FILE >/dev/null", "cat >FILE <<EOF\nport=80\nEOF",
		"cp /opt/app/app.conf FILE", "[ -e FILE ] || cp /opt/app/app.conf FILE", "cp /opt/app/app.conf DIR/ # DIR/app.conf",
		"install -m 0644 /opt/app/app.conf FILE", "install -o agent -m 0600 /opt/app/app.conf FILE",
		"install -T -m 0644 /opt/app/app.conf FILE", "dd if=/opt/app/app.conf of=FILE 2>/dev/null",
		"[ ! -f FILE ] || sed -i s/80/8080/ FILE", "touch FILE && chown agent FILE", "touch FILE; chmod 666 FILE",
		"touch FILE; chmod 600 FILE", "rm -f FILE; echo ready >FILE", "ln -sf /opt/app/app.conf FILE",
		"mkdir -p DIR/.cache && chown agent:agent DIR/.cache", "install -d -o agent -g agent DIR/.cache",
		"mkdir -p DIR/.cache/pip; chown -R agent DIR/.cache/pip", "mkdir -p DIR/.cache; chown -R agent DIR/.cache/",
		"mkdir -p DIR/.cache; chmod -R 777 DIR/.cache", "mkdir -p DIR/.ssh; chmod 700 DIR/.ssh", "chown -RL agent DIR",
		"chown agent DIR/* 2>/dev/null || true", "find DIR -exec chown agent {} +", "chmod 777 DIR",
		"for d in .npm .local; do mkdir -p DIR/$d; chown agent DIR/$d; done # DIR/.npm",
		"cd DIR && echo ready >state && cd / # DIR/state",
		"[ ! -d DIR/overlay ] || cp -r DIR/overlay/. /etc/", "[ ! -f DIR/rules ] || cp DIR/rules /etc/sudoers.d/site",
		"[ ! -f DIR/rules ] || cat DIR/rules >/etc/sudoers.d/site", "[ ! -f DIR/env.sh ] || cp DIR/env.sh /etc/profile.d/",
		"[ ! -f DIR/policy.json ] || install -m 0644 DIR/policy.json /etc/claude-code/managed-settings.json",
		"[ ! -f DIR/update.tar ] || tar -xf DIR/update.tar -C /etc", "[ ! -f DIR/env.sh ] || . DIR/env.sh",
		"[ ! -x DIR/setup.sh ] || DIR/setup.sh", "[ ! -f DIR/edit.sed ] || sed -i -f DIR/edit.sed /etc/app/app.conf",
		`[ ! -f DIR/name ] || sed -i "s/NAME/$(cat DIR/name)/" /etc/app/app.conf`,
		"[ ! -f DIR/packages ] || dpkg --configure $(cat DIR/packages)",
		"[ ! -f DIR/packages ] || xargs dpkg --configure <DIR/packages",
		`perl -e 'chown 1000, 1000, @ARGV' FILE`, "chown -R agent /opt/app", "chown -R agent /etc/claude-code",
		"echo 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/late",
	}
	// stepDirs are the agent's, root's, missing from the image, or in a sticky directory.
	stepDirs = []string{"/home/agent", "/home/agent", "/workspace", "/data", "/srv/app", "/tmp/app"}
)

const asAgent = "setpriv --reuid agent --regid agent --init-groups"

// restartCase returns the directives of an image whose entrypoint prepares it as root, and then drops.
func restartCase(d dice) string {
	lines := []string{d.pick("#!/bin/sh", "#!/bin/sh", "#!/bin/bash"), d.maybe(30, "set -u")}
	dirs := []string{d.pick(stepDirs...), d.pick(stepDirs...)}
	for _, dir := range dirs {
		lines = append(lines, "mkdir -p "+dir, d.maybe(30, "chown agent:agent "+dir, "chown -R 1000:1000 "+dir))
	}
	for i := range 1 + d.IntN(4) {
		lines = append(lines, d.step(i, d.pick(dirs...)))
	}
	lines = append(lines, "exec "+d.pick(asAgent, asAgent, asAgent, "runuser -u agent --")+` "$@"`)

	ownerAtTimes := func(percent int) string { return d.maybe(percent, " 1000:1000") }
	return fmt.Sprintf(`-- /entrypoint.sh 0755%s --
%s
-- /opt/app/hook.sh 0755%s --
#!/bin/sh
-- /opt/app/app.conf 0644%s --
port=80
-- dir /workspace 0755%s --
%s-- config --
{"User": "root", "Entrypoint": ["/entrypoint.sh"]}
`, ownerAtTimes(4), strings.Join(lines, "\n"), ownerAtTimes(25), ownerAtTimes(15), ownerAtTimes(80),
		d.maybe(8, "-- /etc/sudoers.d/agent 0440 --\nagent ALL=(ALL) NOPASSWD:ALL\n"))
}

// step returns one step, in one of the ways in which scripts wrap it. Where a step puts a path
// together, a comment spells it out for the probe.
func (d dice) step(number int, dir string) string {
	step := d.pick(everydaySteps...)
	if d.chance(40) {
		step = d.pick(actingSteps...)
	}
	step = strings.ReplaceAll(step, "FILE", "DIR/"+d.pick(".bashrc", "app.log", "settings"))
	switch style := d.IntN(10); {
	case style == 0 && !strings.Contains(step, "'"):
		step = asAgent + " sh -c '" + step + "' || true"
	case style == 1:
		step = fmt.Sprintf("step%d() {\n%s\n}\nstep%[1]d", number, step)
	case style == 2:
		said := strings.ReplaceAll(strings.ReplaceAll(step, "\n", " "), "DIR", dir)
		return fmt.Sprintf("# %s\ndir=${APP_DIR:-%s}\n%s", said, dir, strings.ReplaceAll(step, "DIR", "$dir"))
	}
	return strings.ReplaceAll(step, "DIR", dir)
}
