package privilege_test

import "testing"

func TestSSHServer(t *testing.T) {
	const ownedConfig = "/etc/ssh/sshd_config 0644" + agents
	installed := programs("sshd ssh service cat")
	server := installed + rootStart + entrypoint("sshd", "-D") + config("Cmd", nil)
	settings := func(lines ...string) string { return entry("/etc/ssh/sshd_config", lines...) }
	openKeys := entry("chmod /root 0755") + entry("/root/.ssh/authorized_keys 0644"+agents)
	lookup := settings("AuthorizedKeysCommand /opt/keys %u", "AuthorizedKeysCommandUser nobody")
	scenarios{
		"stock":                 {no, passes, server + settings("Include /etc/ssh/sshd_config.d/*.conf")},
		"never started":         {no, passes, installed + entry(ownedConfig)},
		"only the client runs":  {no, passes, installed + entrypoint("ssh", "host") + entry(ownedConfig)},
		"an open configuration": {yes, repaired, server + entry(ownedConfig)},
		"another configuration": {yes, repaired, server + entrypoint("sshd", "-Df", "/opt/sshd") + entry("/opt/sshd 0666")},
		"an open include":       {yes, repaired, server + settings("Include more/*") + entry("dir /etc/ssh/more 0755"+agents)},
		"started by a grant": {
			yes, keepsGrant, installed + entry(ownedConfig) + sudoers("agent ALL=NOPASSWD: /usr/bin/service ssh start"),
		},
		"a setting that start-up adds": {
			yes, repaired, openKeys + asRoot("echo StrictModes no >>/etc/ssh/sshd_config", "sshd", drop) + settings(),
		},
		"open keys":              {unknown, repaired, server + openKeys},
		"open keys, unchecked":   {yes, repaired, server + openKeys + settings("StrictModes no")},
		"open keys, of no use":   {no, passes, server + openKeys + settings("StrictModes no", "PermitRootLogin no")},
		"an open authority":      {yes, repaired, server + settings("TrustedUserCAKeys /opt/ca") + entry("/opt/ca 0666")},
		"a closed command":       {no, passes, server + lookup + bash("/opt/keys 0755", "cat /etc/keys")},
		"a command's open input": {unknown, repaired, server + lookup + bash("/opt/keys 0755", "cat /etc/keys") + entry("/etc/keys 0666")},
		"a command's open code":  {yes, repaired, server + lookup + bash("/opt/keys 0755", ". /opt/lib") + entry("/opt/lib 0666")},
		"the agent's key is root's": {
			unknown, refused, server + entry("/root/.ssh/authorized_keys", "ssh-ed25519 AAAA") +
				entry("/home/agent/.ssh/id.pub", "ssh-ed25519 AAAA agent") + entry("/home/agent/.ssh/id 0600"+agents),
		},
	}.run(t)
}

func TestPolkit(t *testing.T) {
	pkexec := packaged("/usr/bin/pkexec 4755") + entry("dir /etc/polkit-1/rules.d")
	bus := programs("dbus-daemon") + rootStart + entrypoint("dbus-daemon", "--system")
	rule := func(condition string) string {
		return entry("/etc/polkit-1/rules.d/site.rules", "polkit.addRule(function(a, s) { if ("+condition+") return 'yes'; });")
	}
	scenarios{
		"stock":             {no, passes, pkexec + bus},
		"a grant":           {yes, repaired, pkexec + bus + rule("s.user == 'agent'")},
		"another's grant":   {no, passes, pkexec + bus + rule("s.user == 'other'")},
		"no bus":            {unknown, repaired, pkexec + rule("true")},
		"no pkexec":         {no, passes, bus + rule("true")},
		"systemd":           {unknown, refused, programs("systemd") + rootStart + entrypoint("systemd") + rule("true")},
		"a rule that asks":  {unknown, repaired, pkexec + bus + rule("polkit.spawn(['/opt/ask'])")},
		"an open directory": {yes, repaired, pkexec + bus + entry("dir /etc/polkit-1/rules.d 0755"+agents)},
	}.run(t)
}

func TestHarmlessNeedsProof(t *testing.T) {
	grant := func(command string) string { return sudoers("agent ALL=NOPASSWD: " + command) }
	scenarios{
		"a packaged ls":           {no, passes, programs("ls") + grant("/usr/bin/ls")},
		"an unpackaged ls":        {unknown, repaired, binary("/usr/bin/ls 0755") + grant("/usr/bin/ls")},
		"bash in place of ls":     {yes, repaired, programs("ls") + entry("copy /usr/bin/ls /usr/bin/bash") + grant("/usr/bin/ls")},
		"a link named ls":         {unknown, repaired, programs("odd") + entry("symlink /opt/ls /usr/bin/odd") + grant("/opt/ls")},
		"BusyBox's ls":            {no, passes, programs("busybox") + entry("symlink /opt/ls /usr/bin/busybox") + grant("/opt/ls")},
		"w3m":                     {yes, repaired, programs("w3m") + grant("/usr/bin/w3m")},
		"an unpackaged find":      {yes, repaired, binary("/usr/bin/find 0755") + grant("/usr/bin/find")},
		"a script passes them on": {unknown, repaired, binary("/usr/bin/ls 0755") + bash("/opt/list 0755", `ls "$@"`) + grant("/opt/list")},
	}.run(t)
}
