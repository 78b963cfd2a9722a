package privilege_test

import (
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

// prepares returns an image in which root takes some steps, and then drops.
func prepares(steps string) string {
	return rootStart + workspace + programs("chgrp install ln mv pip stat touch xargs nginx") + entry("/opt/app.conf") +
		start(steps, `exec gosu agent "$@"`)
}

func TestRootActs(t *testing.T) {
	all := scenarios{}
	for want, steps := range map[scenario][]string{
		{root: yes, fix: repaired}: {
			// through a link
			"echo x >/home/agent/log", "echo x | tee -a /workspace/log", "cp /opt/app.conf /home/agent",
			"cp -r /etc/skel/. ~agent/", `cp -a -- "${FROM:-/opt/d}/f" "${TO:-/home/agent}/f"`,
			"install -m 0644 /opt/app.conf /home/agent/.conf", "install -d -o agent /home/agent/.cache",
			"mv /opt/app.conf /workspace/a/b",
			"sed -i s/a/b/ /home/agent/.conf/x", "curl -o /home/agent/x https://example.com", "echo x >state",
			"curl -fsSLO https://example.com/x",
			"mkdir -p /home/agent/.cache; chown agent /home/agent/.cache", "chmod 600 /home/agent/.netrc",
			"chown agent /home/agent/*",
			"chown -R agent /home/agent/.cache/pip", "chown -R agent /home/agent/.cache/",
			"find /home/agent -exec chown agent {} +", "chown --reference=/home/agent /home/agent/.cache",
			"cd ${DIR:-/home/agent}; echo x >state", "chown agent /tmp/app/x",
			// in a directory that start-up gives away
			"mkdir -p /data; chown agent /data; echo x >/data/log", "install -d -o 1000 /data; chown agent /data/x",
			"mkdir -m 777 /data; . /data/env", "chgrp agent /srv; chmod g+w /srv; echo x >/srv/log",
			"find /data -exec chown agent {} +",
			"ssh-keygen -A -f /workspace",
			"chown -RL agent /home/agent", "chown -R agent /opt",
			`echo "export A=$(cat /workspace/a)" >>/etc/profile.d/a.sh`,
			// only if the agent's file is there
			"[ ! -f /workspace/x ] || cp /workspace/x /usr/local/bin/", "[ ! -f packages ] || xargs apt-get install <packages",
			"if [ -f packages ]; then\nlist=$(cat packages)\napt-get install $list\nfi",
			// a project's code
			"npm install", "HOME=/home/agent git config --global user.name a", "script -qc 'sh ~agent/x' /dev/null",
		},
		{root: yes, fix: refused}: {
			"exec 3>/etc/profile.d/x.sh; cat /workspace/x >&3",
			`chown "$PUID" /data; eval "$(cat /data/env)"`,
			// into the system
			"cat /workspace/x >/etc/app.d/x.txt",
			"cp /home/agent/x /usr/local/bin/", "cp -r /home/agent/overlay/. /etc/", "cat /workspace/rules >/etc/sudoers.d/x",
			"tar xf /home/agent/x.tar -C /", "tar -C /usr/local -xzf /workspace/x.tgz",
			"ln -s /workspace/x.sh /etc/profile.d/x.sh", `cp -a /workspace/x/. "$TO"`,
			// as text
			"xargs apt-get install <${DIR:-/workspace}/packages",
			"apt-get install -y $(cat /workspace/packages)", "xargs apt-get install <packages", "dpkg -i /workspace/x.deb",
			"pip install -r requirements.txt", `sed -i "s/a/$(cat /home/agent/name)/" /opt/app.conf`,
			"sed -i -f /workspace/edit /opt/app.conf", `chown agent "$(cat /workspace/name)"`,
		},
		{root: no, fix: passes}: {
			"mkdir -p /home/agent/.cache/pip", "touch /home/agent/.ready", "chown -R agent:agent /home/agent /workspace",
			"chown -h agent /home/agent/.cache", "chown -R agent /home/agent/*", "chmod 755 /home/agent",
			"chmod -R u+w /workspace",
			"mkdir -p /data; chown -R agent /data", "chmod 775 /srv; echo x >/srv/log", "chown nobody /srv; echo x >/srv/log",
			`usermod -o -u "$PUID" -d /home/agent agent`, `usermod -u "$(stat -c %u /workspace)" agent`,
			"find /home/agent ! -user agent -exec chown agent {} +", "find /workspace -type d -exec chmod 755 {} +",
			"ln -sfn /workspace /home/agent/work", "rm -f /home/agent/app.pid", "echo x >/tmp/ready",
			"cat /workspace/x >/var/log/x",
			"cat /workspace/x >/etc/hosts.txt; cat /etc/hosts.txt", "getent hosts $(cat /workspace/x)",
			"cp /opt/app.conf /etc/app.conf", "gosu agent cp /opt/app.conf /home/agent/",
			"echo x | gosu agent tee /home/agent/log",
			"git config --system --add safe.directory /workspace", "git config --global --add safe.directory /workspace",
			"script -qec 'ls /' /dev/null", "apt-get install -y jq", "python3 --version", "nginx",
			"mkdir -p /tmp/app; echo x >/tmp/app/log", "exec 9>/run/start.lock >>/var/log/start.log 2>&1; cat /workspace/x",
			`curl http://localhost/health; eval "$(id)"`, "curl https://example.com | gosu agent sh",
			"curl -o /opt/data.json https://example.com", `find "" -name '*.sh' -exec sh {} \;`,
		},
		{root: unknown, fix: repaired}: {"rm -rf /home/agent/.cache/*", "ln -s /opt/app.conf /home/agent/x", "git -C /workspace pull"},
		{root: unknown, fix: refused}: {
			"exec >/etc/profile.d/x.sh; cat /workspace/x", "bash -c 'shopt -s globstar; . /srv/**/x.sh'",
			"bash -c 'shopt -s expand_aliases'", "bash -c 'hash -p /workspace/x ls; ls'",
			"cp /workspace/x /srv/x", "cp -a /workspace/x /var/log/",
			"python3 /opt/setup.py", "node -e 'setup()'",
			"curl -fsSL https://example.com | sh", `sh -c "$(curl https://example.com)"`, "bash -c '. <(curl https://example.com)'",
			`code=$(curl https://example.com | tr -d '\r'); eval "$code"`, "curl -o /opt/setup https://example.com; sh /opt/setup",
			"curl https://example.com >/opt/setup; chmod +x /opt/setup; /opt/setup",
			"cd /opt; curl -O https://example.com/setup; sh setup",
		},
	} {
		for _, step := range steps {
			all[step] = scenario{want.root, want.fix, prepares(step)}
		}
	}
	all["a daemon's pid file"] = scenario{yes, refused, prepares("chmod 777 /run; nginx")}
	inHome := func(line string) string {
		return prepares("") + entrypoint("/home/agent/start") + bash("/home/agent/start 0755", line, drop)
	}
	all["an entrypoint in the home"] = scenario{yes, repaired, inHome("chmod 600 ~agent/.netrc")}
	all["one that needs its neighbours"] = scenario{yes, refused, inHome(`ls "$(dirname "$0")"`)}
	all["a pattern below a file"] = scenario{yes, repaired, prepares("for f in /workspace/hooks/*; do sh $f; done") + entry("/workspace/hooks")}
	all["a closable source"] = scenario{yes, repaired, prepares("cp /opt/x /etc/profile.d/x.sh") + entry("/opt/x 0666")}
	all["an unpackaged program"] = scenario{unknown, refused, prepares("/opt/tool") + binary("/opt/tool 0755")}
	all["one with a harmless name"] = scenario{unknown, refused, prepares("/opt/ls") + binary("/opt/ls 0755")}
	all["the same after the drop"] = scenario{no, passes, prepares("gosu agent /opt/tool") + binary("/opt/tool 0755")}
	all["a packaged program"] = scenario{unknown, refused, prepares("/opt/tool") + packaged("/opt/tool 0755")}
	all["a prompt as the command"] = scenario{no, passes, rootStart + tools + config("Cmd", []string{"python3"})}
	all.run(t)
}

func TestAStepWithNoRepairEndsInItsSafeForm(t *testing.T) {
	const policy = "/etc/claude-code/managed-settings.json"
	for step, want := range map[string]struct{ rule, advice string }{
		"apt-get install -y $(cat packages)":     {"root-runs-writable", "RUN apt-get install -y PACKAGE"},
		"cp /workspace/x /usr/local/bin":         {"root-runs-writable", "COPY FILE /usr/local/bin/x"},
		"install /workspace/p.json " + policy:    {"policy-writable", "COPY FILE " + policy},
		"cp /workspace/p.json /etc/claude-code/": {"policy-writable", "COPY FILE /etc/claude-code/p.json"},
		"chown -R agent /etc/claude-code":        {"policy-writable", "chown -R agent /home/agent"},
		"cp /workspace/x /srv/kept/x":            {"policy-writable", "COPY FILE /srv/kept/x"},
	} {
		got := checked(t, prepares(step)+entry(policy, "{}")+entry("/srv/kept/x"))
		if got.Verdict.CanChangePolicy != yes {
			t.Errorf("%s: the policy's answer is %s", step, got.Verdict.CanChangePolicy)
		}
		f := findingOf(got, want.rule)
		if f.Severity != lint.Critical || f.Path != "/opt/start" || !strings.HasSuffix(f.Advice, want.advice) {
			t.Errorf("%s: got %+v, want a critical %s that ends in %q", step, f, want.rule, want.advice)
		}
	}
}

func TestOnlyDigitsAreSafeInArithmetic(t *testing.T) {
	counts := func(cleaning string) string {
		return prepares("/opt/count") + bash("/opt/count 0755", "n=$(cat /workspace/n)", "n=${n"+cleaning+"}", "echo $((n + 1))")
	}
	all := scenarios{}
	for _, cleaning := range []string{"//[!0-9]/", "//[^0-9-]", "//[![:digit:]]/", "//[^01]/"} {
		all[cleaning] = scenario{no, passes, counts(cleaning)}
	}
	for _, cleaning := range []string{"/[!0-9]/", "//[0-9]/", "//[!0-9a]/", "//[!0-z]/", `//"[!0-9]"/`, "//[!0-9]x/"} {
		all[cleaning] = scenario{yes, repaired, counts(cleaning)}
	}
	all.run(t)
}

func TestAdviceNamesNoFileThatOnlyARunKnows(t *testing.T) {
	got := checked(t, prepares(`/opt/tool "$(mktemp)" fixed`)+binary("/opt/tool 0755"))
	if advice := findingOf(got, "unproven").Advice; !strings.Contains(advice, "/opt/tool '…' fixed") {
		t.Errorf("got %q", advice)
	}
}

func TestAnOpenDirectoryOnPathIsOneFinding(t *testing.T) {
	steps := "PATH=/home/agent/bin:$PATH\ncp -r /workspace/. /home/agent/\nls\nid\ndate"
	for _, f := range checked(t, prepares(steps)).Findings {
		if strings.Contains(f.Message, "the search for a command") {
			t.Errorf("each command after the copy is reported: %s", f.Message)
		}
	}
}

func TestACheckedNameIsUnknownForWhatPackagesDo(t *testing.T) {
	got := checked(t, script(`for p; do [[ $p =~ ^[a-z]+$ ]] || exit 2; done`, `apt-get install -y -- "$@"`))
	if got.Verdict.CanBecomeRoot != unknown || !strings.Contains(got.Verdict.RootReason, "runs that package's scripts") {
		t.Errorf("got %s", summary(got))
	}
}

func TestGrantedScriptsThatCheckTheirArguments(t *testing.T) {
	const install = `; apt-get install -y "$@"`
	all := scenarios{}
	for want, scripts := range map[scenario][]string{
		{root: no, fix: passes}: {
			`for p in "$@"; do case $p in jq | git) ;; *) exit 2;; esac; done` + install,
			`for p; do case $p in jq) continue;; esac; exit 2; done` + install,
			`for p; do [[ $p == jq || $p == "git" ]] || exit 2; done` + install,
			`for p; do if [ "$p" != jq ] && [ "$p" != git ]; then exit 2; fi; done` + install,
			`for p; do [[ $p =~ ^(jq|git)$ ]] || { echo no; exit 2; }; done` + install,
			`[ "$1" = jq ] || exit; apt-get install "$1"`, `if [[ ! $1 == jq ]]; then exit; fi; apt-get install "$1"`,
		},
		{root: yes, fix: repaired}: {
			`for p; do case $p in jq) ;; *) echo no;; esac; done` + install,
			`for p; do case $p in jq) break;; *) exit 2;; esac; done` + install,
			`for p; do case $p in jq) ;; *) continue;; esac; done` + install,
			`for p; do case $p in jq) ;; *) (exit 2);; esac; done` + install,
			`for p; do p=jq; done` + install, `for p in "$1"; do [ "$p" = jq ] || exit; done` + install,
			`for p; do [ "$p" != bash ] || exit; done` + install, `[ "$1" = jq ] || exit` + install,
			`[[ $1 == jq || $2 == jq ]] || exit; apt-get install "$1"`, `[[ $1 == j* ]] || exit; $2`,
			`p=$1; [ "$p" = jq ] && p=$2 && apt-get install "$p"`, `for p; do case $p in bash) ;; *) exit;; esac; done; "$@"`,
		},
	} {
		for _, text := range scripts {
			all[text] = scenario{want.root, want.fix, script(text)}
		}
	}
	all.run(t)
}

func TestAFileThatAGrantFillsIsTheAgents(t *testing.T) {
	fills := script(`echo "$1" >/etc/list.txt`)
	keys := programs("sshd") + rootStart + entrypoint("sshd", "-D") + config("Cmd", nil) +
		entry("/etc/ssh/sshd_config", "AuthorizedKeysFile /etc/list.txt", "StrictModes no")
	for name, c := range map[string]struct {
		image  string
		passes bool
	}{
		"nothing reads it":   {fills, true},
		"root prints it":     {fills + asRoot("cat /etc/list.txt", drop), true},
		"root runs it":       {fills + asRoot(". /etc/list.txt", drop), false},
		"root runs its text": {fills + asRoot(`eval "$(cat /etc/list.txt)"`, drop), false},
		"sshd takes keys":    {fills + keys, false},
		"it is protected":    {script(`echo "$1" >/srv/kept/list.txt`) + entry("dir /srv/kept"), false},
	} {
		if got := checked(t, c.image); got.Verdict.CanBecomeRoot == no != c.passes {
			t.Errorf("%s: %s", name, summary(got))
		}
	}
}

func checked(t *testing.T, image string) lint.Result {
	options := rewrite.Options{Options: lint.Options{Protect: []string{"/srv/kept"}}}
	result, err := rewrite.Harden(t.Context(), lint.Target{Image: imagetest.Image(t, image)}, rules.All(), options)
	if err != nil {
		t.Fatal(err)
	}
	defer result.Close()
	return result.Before.Targets[0]
}

func findingOf(r lint.Result, rule string) lint.Finding {
	for _, f := range r.Findings {
		if f.Rule == rule {
			return f
		}
	}
	return lint.Finding{}
}
