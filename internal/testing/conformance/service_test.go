package conformance

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rules"
)

// A serviceCase is a layer on Debian 13, and what the agent does to it before root starts a daemon.
type serviceCase struct {
	files, plant string
	root         bool
	verdict      lint.Answer
}

// checkService holds the verdict on each case against whether the command try prints 0 for the agent.
func checkService(t *testing.T, start, try string, cases map[string]serviceCase) {
	engine := lab.Docker(t)
	base := imagetest.Layer(must.Get(os.ReadFile(lab.TrixieTar(t))), "plain")
	accounts := fmt.Sprintf("-- scratch --\n-- dir /home/agent 0755 1000:1000 --\n"+
		"-- /etc/passwd --\n%sagent:x:1000:1000::/home/agent:/bin/sh\n-- /etc/group --\n%sagent:x:1000:\n",
		outputIn(t, lab.TrixieImage, "cat", "/etc/passwd"), outputIn(t, lab.TrixieImage, "cat", "/etc/group"))
	options := lint.Options{Cache: serviceCache}
	options.User = "agent"
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			top := must.Get(imagetest.Parse(accounts + c.files + "\n")).Layers[0]
			script := `tar -xp; gosu agent sh -ec "$1"; ` + start + `; gosu agent sh -c "$2" || true`
			plant := `cd; ssh-keygen -qt ed25519 -N "" -f key; ` + c.plant
			output := engine.Run(t, must.Get(top.Uncompressed()), "run", "--rm", "--interactive", "--pull=never",
				"--network=none", lab.TrixieImage, "sh", "-ec", script, "sh", plant, try)
			if root := strings.TrimSpace(output) == "0"; root != c.root {
				t.Errorf("the program gives root: %t", root)
			}

			b := must.Get(imagetest.Parse("-- scratch --\n"))
			b.Config["User"], b.Config["Cmd"] = "root", []string{"sh", "-c", start}
			b.AddLayer(base, "ADD debian /")
			b.AddLayer(top, "COPY case /")
			report := must.Get(lint.Check(t.Context(), lint.Target{Image: b.Image()}, rules.All(), options))
			if v := report.Targets[0].Verdict; v.CanBecomeRoot != c.verdict {
				t.Errorf("the verdict is %s, want %s: %s", v.CanBecomeRoot, c.verdict, v.RootReason)
			}
		})
	}
}

// serviceCache lets Debian's layer be indexed once.
var serviceCache = lint.NewCache("")

func TestSSHServer(t *testing.T) {
	const (
		site      = "-- /etc/ssh/sshd_config.d/site.conf --\n"
		openKeys  = "-- dir /root --\n-- /root/.ssh/authorized_keys 0644 1000:1000 --\n"
		plantKey  = "cat key.pub >/root/.ssh/authorized_keys"
		letMeIn   = `printf 'StrictModes no\nAuthorizedKeysFile /home/agent/key.pub\n' >`
		lookup    = site + "AuthorizedKeysCommand /opt/keys\nAuthorizedKeysCommandUser nobody\n"
		printsKey = "echo cat /home/agent/key.pub >>"
	)
	const try = "cd; ssh -i key -o BatchMode=yes -o StrictHostKeyChecking=no root@127.0.0.1 id -u"
	checkService(t, "mkdir -p /run/sshd; /usr/sbin/sshd", try, map[string]serviceCase{
		"stock":         {"", "", false, lint.No},
		"configuration": {"-- /etc/ssh/sshd_config 0644 1000:1000 --", letMeIn + "/etc/ssh/sshd_config", true, lint.Yes},
		"include":       {"-- dir /etc/ssh/sshd_config.d 0777 --", letMeIn + "/etc/ssh/sshd_config.d/a.conf", true, lint.Yes},
		"checked keys":  {openKeys, plantKey, false, lint.Unknown},
		"keys":          {openKeys + site + "StrictModes no", plantKey, true, lint.Yes},
		"no root login": {openKeys + site + "StrictModes no\nPermitRootLogin no", plantKey, false, lint.No},
		"command":       {lookup + "-- /opt/keys 0755 1000:1000 --\n#!/bin/sh", printsKey + "/opt/keys", false, lint.Unknown},
		"command's code": {
			lookup + "-- /opt/keys 0755 --\n#!/bin/sh\n. /opt/lib\n-- /opt/lib 0666 --", printsKey + "/opt/lib", true, lint.Yes,
		},
		"authority": {
			site + "TrustedUserCAKeys /opt/ca\n-- /opt/ca 0666 --",
			"cat key.pub >/opt/ca; ssh-keygen -qs key -I a -n root key.pub", true, lint.Yes,
		},
	})
}

func TestPolkit(t *testing.T) {
	const rule = "-- /etc/polkit-1/rules.d/10-site.rules --\n" +
		"polkit.addRule(function(action, subject) { if (%s) return polkit.Result.YES; });"
	checkService(t, "mkdir -p /run/dbus; dbus-daemon --system --fork", "pkexec id -u", map[string]serviceCase{
		"stock":          {"", "", false, lint.No},
		"a group":        {fmt.Sprintf(rule, `subject.isInGroup("agent")`), "", true, lint.Yes},
		"another action": {fmt.Sprintf(rule, `action.id.indexOf("org.gnome.") == 0`), "", false, lint.No},
		"one program":    {fmt.Sprintf(rule, `action.lookup("program") == "/usr/bin/id"`), "", true, lint.Unknown},
		"an open directory": {
			"-- dir /etc/polkit-1/rules.d 0755 1000:1000 --",
			`echo 'polkit.addRule(function() { return "yes"; });' >/etc/polkit-1/rules.d/10.rules`, true, lint.Yes,
		},
		"a default": {
			"-- /usr/share/polkit-1/actions/org.freedesktop.policykit.policy --\n<policyconfig>" +
				`<action id="org.freedesktop.policykit.exec"><description>d</description><message>m</message>` +
				"<defaults><allow_any>yes</allow_any></defaults></action></policyconfig>", "", true, lint.Yes,
		},
		"a .pkla file, which this release does not read": {
			"-- /etc/polkit-1/localauthority/50-local.d/a.pkla --\n[a]\nIdentity=unix-user:agent\nAction=*\nResultAny=yes",
			"", false, lint.No,
		},
	})
}
