package privilege_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-crypt/crypt/algorithm/shacrypt"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rules"
)

func TestOtherAccounts(t *testing.T) {
	const toDeploy, deployToRoot = "agent ALL=(deploy) NOPASSWD: ALL", "deploy ALL=(root) NOPASSWD: ALL"
	const runFirewall = "agent ALL=(root) NOPASSWD: " + firewall
	toor := entry("append /etc/passwd", "toor:x:0:0::/root:/bin/sh")
	scenarios{
		"a dead end":   {no, repaired, deploy + sudoers(toDeploy)},
		"out of reach": {no, repaired, deploy + sudoers(deployToRoot)},
		"two steps":    {yes, repaired, deploy + sudoers(toDeploy, deployToRoot)},
		"a circle":     {no, repaired, deploy + sudoers(toDeploy, "deploy ALL=(agent) NOPASSWD: ALL")},
		"su, setuid and sudo": {yes, repaired, deploy + account("build", 1002, "") + sudoers(deployToRoot) +
			entry("copy /opt/sh /usr/bin/bash 4750 1001:1002")},
		"a closed command as another":    {no, keepsGrant, deploy + sudoers("agent ALL=(deploy) NOPASSWD: /usr/bin/true", deployToRoot)},
		"an unjudged command as another": {unknown, repaired, deploy + programs("x") + sudoers("agent ALL=(deploy) NOPASSWD: /usr/bin/x", deployToRoot)},
		"another owns passwd":            {yes, repaired, deploy + sudoers(toDeploy) + entry("chmod /etc/passwd 1001:0")},
		"another owns the script":        {yes, keepsGrant, deploy + sudoers(toDeploy, runFirewall) + bash(firewall+" 0755 1001:0")},
		"a stranger owns the script":     {no, passes, deploy + sudoers(runFirewall) + bash(firewall+" 0755 1001:0")},
		"another runs the agent's script": {yes, keepsGrant, deploy + bash(firewall+" 0755"+agents) +
			sudoers(toDeploy, "deploy ALL=(root) NOPASSWD: "+firewall, "agent ALL=(root) NOPASSWD: /usr/bin/true")},
		"another is in docker":       {unknown, repaired, deploy + sudoers(toDeploy) + entry("append /etc/group", "docker:x:999:deploy")},
		"a group from sudo":          {yes, repaired, sudoers("agent ALL=(:root) NOPASSWD: ALL") + entry("chmod /etc/passwd 0664")},
		"a group from setgid":        {yes, repaired, entry("copy /opt/sh /usr/bin/bash 2755 0:42") + entry("chmod /etc/shadow 0660")},
		"a second uid 0, locked":     {no, passes, toor},
		"a second uid 0, open":       {yes, repaired, toor + entry("append /etc/shadow", "toor::20000::::::")},
		"a second uid 0, as runas":   {yes, repaired, toor + sudoers("agent ALL=(toor) NOPASSWD: ALL")},
		"a second uid 0 is the user": {yes, refused, toor + config("User", "toor")},
		"a directory service":        {unknown, refused, entry("/etc/nsswitch.conf", "sudoers: files ldap")},
	}.run(t)
}

func hash(t *testing.T, password string) string {
	hasher, err := shacrypt.New(shacrypt.WithSHA512(), shacrypt.WithRounds(1000))
	if err != nil {
		t.Fatal(err)
	}
	digest, err := hasher.Hash(password)
	if err != nil {
		t.Fatal(err)
	}
	return digest.Encode()
}

func TestPasswords(t *testing.T) {
	shadow := func(root, agent string) string {
		return entry("/etc/shadow 0640 0:42", "root:"+root+":20000::::::", "agent:"+agent+":20000::::::")
	}
	const text = "not among the guesses"
	strong, withPassword := shadow(hash(t, text), "!"), sudoers("agent ALL=(ALL) ALL")
	noNullok := entry("/etc/pam.d/common-auth", "auth required pam_unix.so") + entry("copy /etc/pam.d/su-l /etc/pam.d/su")
	sshd := rootStart + programs("sshd") + entrypoint("sshd")
	scenarios{
		"root's is strong":      {no, passes, strong},
		"root's is its name":    {yes, repaired, shadow(hash(t, "root"), "!")},
		"root's is empty":       {yes, repaired, shadow("", "!")},
		"empty, but not taken":  {no, repaired, shadow("", "!") + noNullok},
		"weak, but no su":       {no, repaired, shadow(hash(t, "root"), "!") + entry("chmod /usr/bin/su 0755")},
		"the agent's is weak":   {no, repaired, shadow("*", hash(t, "agent"))},
		"and sudo asks for it":  {yes, repaired, shadow("*", hash(t, "agent")) + withPassword},
		"sudo asks for root's":  {no, repaired, shadow("*", hash(t, "agent")) + sudoers("Defaults rootpw", "agent ALL=(ALL) ALL")},
		"the agent can set one": {yes, repaired, shadow("*", "") + noNullok + withPassword + entry("copy /usr/bin/passwd /usr/bin/su")},
		"the agent's is locked": {no, passes, withPassword},
		"set by the build":      {yes, repaired, strong + entry("history", "RUN /bin/sh -c echo 'root:"+text+"' | chpasswd # buildkit")},
		"set by an old builder": {yes, repaired, strong + entry("history", `/bin/sh -c true && echo "root:`+text+`"|chpasswd`)},
		"set from an argument": {yes, repaired, shadow(hash(t, "x7-Kq"), "!") +
			entry("history", `RUN |2 A=1 P=x7-Kq /bin/bash -o pipefail -c echo "root:$P" | chpasswd`)},
		"set from an argument with spaces": {yes, repaired, strong + entry("history", `RUN |1 P=`+text+` /bin/sh -c echo "root:$P" | chpasswd`)},
		"set by the exec form":             {yes, repaired, strong + entry("history", `RUN bash -c echo 'root:`+text+`' | chpasswd # buildkit`)},
		"set at start-up": {unknown, repaired, withPassword + rootStart + entrypoint("/start") +
			bash("/start 0755", `echo "agent:$PASSWORD" | chpasswd`)},
		"PAM permits":            {yes, repaired, entry("/etc/pam.d/su", "auth sufficient pam_permit.so", "@include common-auth", "@include common-account")},
		"sshd takes a password":  {unknown, repaired, sshd + shadow(hash(t, "root"), "!") + entry("chmod /usr/bin/su 0755")},
		"sshd takes an open key": {unknown, repaired, sshd + entry("chmod /root 0755") + entry("/root/.ssh/authorized_keys 0644"+agents)},
	}.run(t)
}

func TestPrivilegedPrograms(t *testing.T) {
	capability := func(name string, number int) string {
		bits := 1 << number
		return binary(fmt.Sprintf("%s 0755 security.capability=01000002%02x%02x%02x%02x%024x", name, byte(bits), byte(bits>>8), byte(bits>>16), byte(bits>>24), 0))
	}
	const chown, setuid, netRaw, sysAdmin = 0, 7, 13, 21
	scenarios{
		"a packaged shell":             {yes, repaired, entry("chmod /usr/bin/bash 4755")},
		"a renamed copy":               {yes, repaired, entry("copy /opt/helper /usr/bin/env 4755")},
		"under a stock name":           {yes, repaired, entry("copy /usr/bin/su /usr/bin/bash 4755")},
		"under the name of fixuid":     {yes, repaired, entry("copy /opt/fixuid /usr/bin/bash 4755")},
		"under two names":              {yes, repaired, entry("copy /root/a /usr/bin/bash 4755") + entry("hardlink /opt/b /root/a")},
		"out of reach":                 {no, repaired, entry("copy /root/a /usr/bin/bash 4755")},
		"for another group":            {no, repaired, entry("copy /opt/a /usr/bin/bash 4750 0:42")},
		"the agent's own":              {no, passes, entry("copy /opt/a /usr/bin/bash 6755" + agents)},
		"harmless":                     {no, passes, entry("copy /opt/a /usr/bin/true 4755")},
		"a script":                     {no, passes, bash("/opt/a 4755")},
		"a copy of a stock one":        {no, passes, entry("copy /opt/su /usr/bin/su")},
		"a stranger":                   {unknown, repaired, binary("/opt/a 4755")},
		"a changed stock one":          {unknown, repaired, entry("append /usr/bin/su", "more")},
		"fixuid":                       {unknown, refused, binary("/usr/local/bin/fixuid 4755") + entrypoint("fixuid", "-q")},
		"needed to start":              {unknown, breaks, binary("/opt/a 4755") + entrypoint("/opt/a")},
		"SETUID on an interpreter":     {yes, repaired, capability("/usr/bin/python3.11", setuid)},
		"CHOWN on chown":               {yes, repaired, capability("/usr/bin/chown", chown)},
		"SETUID on a stranger":         {unknown, repaired, capability("/opt/a", setuid)},
		"NET_RAW":                      {no, passes, capability("/usr/bin/python3", netRaw)},
		"one that the container lacks": {no, repaired, capability("/usr/bin/python3", sysAdmin)},
	}.run(t)
}

func TestSystemFiles(t *testing.T) {
	groupRoot := config("User", "1000:0")
	noHelpers := entry("chmod /usr/bin/su 0755") + entry("chmod /usr/bin/sudo 0755")
	scenarios{
		"passwd":                        {yes, repaired, groupRoot + entry("chmod /etc/passwd 0664")},
		"group root alone":              {no, passes, groupRoot},
		"passwd, with no su":            {no, repaired, groupRoot + noHelpers + entry("chmod /etc/passwd 0664")},
		"passwd, read at each start":    {yes, repaired, noHelpers + entry("chmod /etc/passwd 0666")},
		"shadow":                        {yes, repaired, entry("chmod /etc/shadow 0666")},
		"group":                         {unknown, repaired, entry("chmod /etc/group 0666")},
		"group, with a rule":            {yes, repaired, entry("chmod /etc/group 0666") + sudoers("%users ALL=(ALL) NOPASSWD: ALL")},
		"etc":                           {yes, repaired, entry("chmod /etc 0755" + agents)},
		"etc, sticky":                   {yes, repaired, entry("chmod /etc 1777")},
		"sudoers, which sudo trusts":    {yes, repaired, groupRoot + entry("chmod /etc/sudoers 0660")},
		"one that sudo refuses":         {no, repaired, entry("/etc/sudoers.d/x 0440"+agents, "agent ALL=(ALL) NOPASSWD: ALL")},
		"a directory that sudo refuses": {no, repaired, entry("chmod /etc/sudoers.d 0777")},
		"the stack of su":               {yes, repaired, entry("chmod /etc/pam.d/common-auth 0666")},
		"a stack linked to the home":    {yes, repaired, entry("copy /home/agent/su /etc/pam.d/su") + entry("symlink /etc/pam.d/su /home/agent/su")},
		"another stack":                 {unknown, repaired, entry("/etc/pam.d/cron 0666")},
		"ld.so.preload":                 {yes, repaired, entry("/etc/ld.so.preload 0666")},
		"a preloaded library":           {yes, repaired, entry("/etc/ld.so.preload", "/opt/x.so") + binary("/opt/x.so 0644"+agents)},
		"one in the home":               {yes, refused, entry("/etc/ld.so.preload", "/home/agent/x.so")},
		"the C library":                 {yes, repaired, binary("/usr/lib/x86_64-linux-gnu/libc.so.6 0777")},
		"another library":               {unknown, repaired, binary("/usr/lib/x86_64-linux-gnu/libz.so.1 0644" + agents)},
		"ld.so.conf":                    {unknown, repaired, entry("dir /etc/ld.so.conf.d 0777")},
		"the agent's own in /usr":       {no, passes, entry("chmod /usr/local 0777") + entry("dir /usr/lib/node_modules 0755"+agents)},
	}.run(t)
}

func TestDocker(t *testing.T) {
	both := member("docker") + programs("docker dockerd")
	start := func(lines ...string) string { return both + entrypoint("/start") + bash("/start 0755", lines...) }
	const unit = "/usr/lib/systemd/system/docker.service"
	scenarios{
		"the client":        {no, passes, programs("docker podman")},
		"the group":         {unknown, repaired, member("docker")},
		"lxd":               {unknown, repaired, member("lxd")},
		"disk":              {unknown, repaired, member("disk")},
		"the daemon":        {no, repaired, programs("dockerd")},
		"nothing starts it": {unknown, repaired, both},
		"a label":           {yes, repaired, both + config("Labels", map[string]string{"com.docker.sandboxes.start-docker": "true"})},
		"a unit":            {yes, repaired, both + entry(unit, "[Unit]") + entry("symlink /etc/systemd/system/multi-user.target.wants/docker.service "+unit)},
		"a disabled unit":   {unknown, repaired, both + entry(unit, "[Unit]")},
		"in the background": {yes, repaired, rootStart + start("dockerd &", `exec "$@"`)},
		"and waited for":    {yes, breaks, rootStart + start("dockerd &", "until docker info; do sleep 1; done")},
		"as a service":      {yes, breaks, rootStart + start("service docker start")},
		"by the agent":      {unknown, repaired, start("dockerd &")},
		"by a closed grant": {yes, keepsGrant, both + grant(firewall) + bash(firewall+" 0755", "dockerd &")},
		"with an open port": {unknown, breaks, rootStart + programs("dockerd") + entrypoint("dockerd", "-H", "tcp://127.0.0.1:2375")},
	}.run(t)
}

// No case here is timed: without the search's bounds, each would outlast the test's deadline.
func TestHostileImagesEnd(t *testing.T) {
	var links, crowd, jobs strings.Builder
	for i := range 40 {
		links.WriteString(entry(fmt.Sprintf("symlink /loop/%d .", i)))
		jobs.WriteString(entry(fmt.Sprintf("/etc/cron.d/%d", i), strings.Repeat("* * * * * root /endless\n", 6)))
	}
	for i := range 300 {
		fmt.Fprintf(&crowd, "u%d:x:%d:100::/:/bin/sh\n", i, 2000+i)
	}
	deep := "/loop" + strings.Repeat("/*", 20)
	endless := bash("/endless 0755", strings.Repeat("while x; do a=$a.; ", 40)+strings.Repeat("done; ", 40))
	for name, c := range map[string]struct {
		root  lint.Answer
		image string
	}{
		"a pattern through links": {no, links.String() + grant(deep)},
		"in a script":             {no, links.String() + script("cat "+deep)},
		"its own interpreter":     {unknown, grant(firewall) + entry(firewall+" 0755", "#!"+firewall)},
		"endless jobs":            {unknown, rootStart + programs("cron") + entrypoint("cron") + endless + jobs.String()},
		"a crowd":                 {unknown, entry("append /etc/passwd", crowd.String()) + sudoers("ALL ALL=(%users) NOPASSWD: ALL")},
		"an endless crowd":        {unknown, entry("append /etc/passwd", crowd.String()) + endless + sudoers("ALL ALL=(%users) NOPASSWD: /endless")},
	} {
		report, err := lint.Check(t.Context(), lint.Target{Image: imagetest.Image(t, c.image)}, rules.All(), lint.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if result := report.Targets[0]; result.Verdict.CanBecomeRoot != c.root {
			t.Errorf("%s: root is %s, want %s: %s", name, result.Verdict.CanBecomeRoot, c.root, summary(result))
		}
	}
}
