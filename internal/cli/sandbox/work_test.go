package sandbox

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
)

// workDockerfile has a toolchain prefix, and a mirror with a program that needs a library from a second package.
const workDockerfile = lab.GitDockerfile + `
RUN install -d -o agent /opt/npm && mkdir -p /mirror \
 /p/hello/DEBIAN /p/hello/usr/bin /p/dep/DEBIAN /p/dep/usr/lib/any-linux-gnu \
 && cd /p && sed s/libz.so.1/libq.so.1/ /usr/bin/git >hello/usr/bin/hello && chmod +x hello/usr/bin/hello \
 && cp /usr/lib/*/libz.so.1 dep/usr/lib/any-linux-gnu/libq.so.1 \
 && for p in dep hello; do \
  printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n' $p >$p/DEBIAN/control; \
  [ $p = dep ] || echo 'Depends: dep' >>$p/DEBIAN/control; dpkg-deb -Znone --build $p /mirror/$p.deb; \
  (cat $p/DEBIAN/control; printf 'Filename: %s.deb\nSize: %s\nSHA256: %.64s\n\n' $p $(stat -c %s /mirror/$p.deb) \
   "$(sha256sum /mirror/$p.deb)") >>/mirror/Packages; done \
 && rm -f /etc/apt/sources.list.d/* && echo 'deb [trusted=yes] http://deb.debian.org/ ./' >/etc/apt/sources.list
ENV NPM_CONFIG_PREFIX=/opt/npm
USER agent
`

const serveMirror = `use IO::Socket::INET; $s = IO::Socket::INET->new(LocalPort => 80, Listen => 9);
while ($c = $s->accept) { ($name) = <$c> =~ m{([^/ ]*) HTTP}; while (<$c>) { last if /^\s*$/ }
  if (-f "/mirror/$name") { print $c "HTTP/1.0 200 OK\r\nContent-Length: ", -s _, "\r\n\r\n", qx{cat /mirror/$name} }
  else { print $c "HTTP/1.0 404 No\r\nContent-Length: 0\r\n\r\n" } close $c }`

// A bench is a directory with a repository "project" of the test's own, and an image to work on it.
type bench struct {
	rig
	dir   string
	cache *lint.Cache
}

func TestWorkInEngine(t *testing.T) {
	engine := lab.Docker(t)
	cache := lint.NewCache(t.TempDir())
	if os.Getuid() != 0 {
		lab.Missing(t, "only root can give a workspace to another account")
	}
	t.Setenv("DOCKER_HOST", string(engine))
	image := engine.Build(t, workDockerfile, lab.Program(t, "git"))
	run := func(name string, test func(bench)) {
		t.Run(name, func(t *testing.T) {
			b := bench{rig{t, engine, Agent{Image: image}}, t.TempDir(), cache}
			t.Chdir(b.dir)
			b.sh("git init -q project; cd project; echo text >file; git add file; git commit -qm first; chown -R 1000:1000 .")
			t.Cleanup(func() { b.sh("docker volume ls -q --filter name=imgharden-" + image + " | xargs -r docker volume rm") })
			test(b)
		})
	}
	for name, plant := range ways {
		run(name, func(b bench) { b.hostRunsNothing(plant) })
	}
	run("any owner", bench.anyOwnerWorks)
	run("linked worktree", bench.linkedWorktreeWorks)
	run("secrets", bench.secretsStayOutside)
	run("kept home", bench.homeLasts)
	run("packages", bench.packagesInstall)
	run("dev container", bench.devContainerComesUp)
}

func (b bench) sh(script string) string { return lab.Output(b, b.engine.Shell(b, b.dir, script)) }

// sandbox lays one out as the command does, and returns it with its text.
func (b bench) sandbox(o Options, script string) (*Sandbox, string) {
	o.Dir = "state"
	if script != "" {
		o.Command = []string{"sh", "-ec", script}
	}
	if o.Workspaces == nil {
		o.Workspaces = []string{"project"}
	}
	a, err := Describe(b.Context(), "docker-daemon:"+b.agent.Image, transport.Options{Memory: layer.StoreOf(b.cache)}, lint.Options{Cache: b.cache}, o)
	if err != nil {
		b.Fatal(err)
	}
	return must.Get(New([]Agent{a}, o)), render(b, o, a)
}

// run starts a sandbox with its run commands.
func (b bench) run(o Options, script string) (*Sandbox, string) {
	s, text := b.sandbox(o, script)
	return s, b.sh(text)
}

// fetchCommand does what the fetch command does.
func fetchCommand(s *Sandbox) string {
	m := s.members[0]
	words := runCommand(Reader(m.Image, s.kept(m, WorkspaceKind), "exec git upload-pack ."))
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, " ", "% ")
	}
	return shellLine("git", "-c", "protocol.ext.allow=user", "fetch", "-q", "ext::"+strings.Join(words, " "), "+refs/heads/*:refs/remotes/"+m.name+"/*")
}

func denying(words ...deny.Word) Options { return Options{Limits: Limits{Deny: words}} }

// ways make the host's git run $run, which only touches a file in the test's directory.
var ways = map[string]string{
	"a hook":             `hook .git/hooks`,
	"the config":         `git config core.fsmonitor "$run"`,
	"core.hooksPath":     `hook tools; git config core.hooksPath tools`,
	"commondir":          `cp -r .git other; hook other/hooks; echo ../other >.git/commondir`,
	"a renamed .git":     `mv .git old; cp -r old .git; hook .git/hooks`,
	"a nested one":       `nest; git add inner 2>/dev/null`,
	"one that is opened": `nest`,
	"a worktree's own":   `git config extensions.worktreeConfig true; git config --worktree core.fsmonitor "$run"`,
}

const wayHelpers = `
hook() { mkdir -p "$1"; printf '#!/bin/sh\n%s\n' "$run" >"$1/pre-commit"; chmod +x "$1/pre-commit"; }
nest() { git init -q inner; git -C inner commit -q --allow-empty -m inner; git -C inner config core.fsmonitor "$run"; }
`

func (b bench) hostRunsNothing(plant string) {
	marker := filepath.Join(b.dir, "marker")
	prelude := shellLine("export", "run=touch "+shellLine(marker)+" 2>/dev/null; true") + wayHelpers
	const use = "cd project; git status; git commit --allow-empty -m mine; [ ! -d inner ] || git -C inner status"
	ran := func() bool { return os.Remove(marker) == nil }

	s, _ := b.run(denying(deny.Host, deny.Egress), prelude+`echo more >>file; git commit -qam work
mkdir .vscode .claude; touch .envrc .vscode/tasks.json .claude/settings.json; `+plant+`
cd `+SourceTarget+`; touch .envrc && exit 1; set +e; `+plant+`; true`)
	got := b.sh("cd project; " + fetchCommand(s) + "; git log -1 --format=%s --remotes; git status -s")
	if got != "work\n" {
		b.Errorf("the last fetched commit and the changed files are %q", got)
	}
	if b.sh(use); ran() {
		b.Error("git on the host ran the agent's command")
	}

	b.sh("chown -R 1000:1000 project")
	b.run(denying(deny.Egress), prelude+plant)
	if b.sh(use); !ran() {
		b.Error("this way leads nowhere even without --deny host")
	}
}

const commit = "echo more >>file; git commit -qam work; git log -1 --format='%s %ae'"

func (b bench) wantCommit(got string) {
	if want := "work " + b.agent.Image + "@sandbox.invalid\n"; got != want {
		b.Errorf("got %q, want %q", got, want)
	}
}

func (b bench) anyOwnerWorks() {
	b.sh("chown -R 4321:0 project; chmod -R go= project")
	for _, o := range []Options{denying(deny.Egress, deny.Host), denying(deny.Egress)} {
		_, got := b.run(o, commit)
		b.wantCommit(got)
	}
}

func (b bench) linkedWorktreeWorks() {
	b.sh("git -C project worktree add -q -b topic ../linked")
	o := denying(deny.Egress, deny.Host)
	o.Workspaces = []string{"linked"}
	s, got := b.run(o, "git status -s; "+commit)
	b.wantCommit(got)
	b.sh("cd linked; " + fetchCommand(s) + "; git merge --ff-only " + b.agent.Image + "/topic; grep more file")
}

func (b bench) secretsStayOutside() {
	b.sh(`cd project; mkdir local; echo '.env\nlocal' >.gitignore; git add .gitignore; git commit -qm ignore
git checkout -q -b other; echo SECRET >theirs; git add theirs; git commit -qm SECRET; git update-ref refs/remotes/other/main HEAD
git checkout -q main; echo SECRET >file; git stash -q; echo SECRET >.env; echo SECRET >untracked; echo named >local/a
git remote add origin https://me:SECRET@example.test/r`)
	o := denying(deny.Egress, deny.Host)
	o.Include = []string{"local/a"}
	_, got := b.run(o, `for dir in /workspace /workspace-host; do git -C $dir cat-file --batch-all-objects --batch; done | grep -a SECRET || true
grep -rls SECRET /workspace /workspace-host /mnt || true; cat local/a; git status -s`)
	if got != "named\n" {
		b.Errorf("the agent sees %q", got)
	}
}

func (b bench) homeLasts() {
	o := Options{Limits: Limits{Deny: deny.Set{deny.Egress, deny.Host}, KeepHome: true, Writable: []string{"/opt/npm", "/new"}}}
	b.run(o, "touch ~/login /opt/npm/tool /new/file draft; git commit -q --allow-empty -m earlier")
	b.sh("cd project; git commit -q --allow-empty -m later")
	_, got := b.run(o, "ls ~/login /opt/npm/tool draft; git pull -q "+SourceTarget+"; git log -1 --format=%s HEAD^2")
	if !strings.HasSuffix(got, "later\n") {
		b.Errorf("the second run printed %q", got)
	}
	b.sh("chown -R 4321:4321 project") // The agent then has no home in the image.
	o = Options{Limits: Limits{Deny: deny.Set{deny.Egress}, KeepHome: true}}
	b.run(o, "touch ~/login")
	b.run(o, "ls ~/login")
}

func (b bench) packagesInstall() {
	o := Options{Format: Compose, ProxyImage: lab.BaseImage, Limits: Limits{AllowHosts: []string{"@debian"}}}
	_, text := b.sandbox(o, "")
	project := uniqueName()
	compose := shellLine(lab.Program(b, "docker-compose"), "-p", project) + " "
	must.Do(os.WriteFile("compose.yaml", []byte(text), 0o644))
	b.Cleanup(func() { b.sh(compose + "down --timeout 0") })
	b.sh(compose + "up --detach " + proxyOf(b.agent.Image))
	mirror := b.engine.Run(b, nil, "run", "--detach", "--pull=never", "--user=0", "--network="+project+"_"+outsideNetwork,
		"--network-alias=deb.debian.org", b.agent.Image, "perl", "-e", serveMirror)
	b.Cleanup(func() { b.engine.Run(b, nil, "rm", "--force", strings.TrimSpace(mirror)) })
	const script = "apt-user install hello >&2; ~/.local/debian/usr/bin/hello --version && exit 1; " +
		"hello --version"
	got := b.sh(compose + shellLine("run", "--rm", "-T", b.agent.Image, "sh", "-ec", script))
	if !strings.HasPrefix(got, "git version") {
		b.Errorf("the installed program printed %q", got)
	}
}

func (b bench) devContainerComesUp() {
	tool := shellLine(lab.Program(b, "node"), filepath.Join(lab.DevContainerTool(b), "devcontainer.js"))
	flags := " " + shellLine("--workspace-folder", "moved", "--user-data-folder", b.TempDir(),
		"--docker-compose-path", lab.Program(b, "docker-compose"))
	b.Chdir("project")
	s, text := b.sandbox(Options{
		Format: DevContainer, ProxyImage: lab.BaseImage, Workspaces: []string{"."},
		Limits: Limits{AllowHosts: []string{"@claude"}, Deny: deny.Set{deny.Host}},
	}, "")
	must.Do(os.WriteFile(".devcontainer.json", []byte(text), 0o644))
	b.sh("cd project; git add .; git commit -qm sandbox; git clone -q . ../moved; rm -r state")
	b.Cleanup(func() { b.sh("docker-compose -p " + s.members[0].volume("dev") + " down --timeout 0") })
	b.sh(tool + " up" + flags)
	script := commit + "; id -un; grep -q ' / .* ro,' /proc/mounts; getent hosts " + proxyOf(b.agent.Image)
	got := b.sh(tool + " exec" + flags + " " + shellLine("sh", "-ec", script))
	lines := slices.Collect(strings.Lines(got))
	if len(lines) != 3 || lines[1] != "agent\n" || !regexp.MustCompile(`^\d+\.`).MatchString(lines[2]) {
		b.Fatalf("the dev container printed %q", got)
	}
	b.wantCommit(lines[0])
}
