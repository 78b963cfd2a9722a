package machine

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func play(m *Machine, dir, script string) *Machine {
	m.Run(Command{Argv: []string{"/bin/sh", "-c", script}, Env: map[string]string{"PATH": rootfs.DefaultPath}, Dir: dir, Line: 1})
	return m
}

func onDebian(script string) *Machine { return play(StandIn("debian:12", script), "/", script) }

// describe spells a file as MODE UID:GID CONTENT.
func describe(m *Machine, name string) string {
	f := m.Stat(name)
	if f == nil {
		return "missing"
	}
	content, _ := m.Read(f)
	return fmt.Sprintf("%v %d:%d %s", f.Mode, f.UID, f.GID, content)
}

func TestWhatACommandLeaves(t *testing.T) {
	for _, c := range []struct{ script, name, want string }{
		{"useradd -m -u 1234 a", "/home/a", "drwxr-xr-x 1234:1234"},
		{"useradd a && useradd -r b", "/etc/passwd", "a:x:1000:1000::/home/a:/bin/sh\nb:x:100:"},
		{"useradd -G sudo a && usermod -l b a", "/etc/group", "sudo:x:27:b\n"},
		{"useradd -G sudo,disk a && usermod -G disk a", "/etc/group", "disk:x:6:a\nwheel:x:10:\nsudo:x:27:\n"},
		{"useradd -G sudo a && gpasswd -d a sudo", "/etc/gshadow", "sudo:*::\n"},
		{"useradd -m a && userdel -r a", "/home/a", "missing"},
		{"echo root:word | chpasswd", "/etc/shadow", "root:" + hashOf("word") + ":"},
		{"passwd -d root", "/etc/shadow", "root::"},
		{"useradd -m a && su a -c 'touch ~/f'", "/home/a/f", "-rw-r--r-- 1000:1000"},
		{"install -m 4750 -g sudo /usr/bin/env /opt/e", "/opt/e", "urwxr-x--- 0:27"},
		{"chmod u+s /usr/bin/env && chown 0 /usr/bin/env", "/usr/bin/env", "-rwxr-xr-x"},
		{"apt-get install -y docker.io=20.10", "/usr/bin/dockerd", "-rwxr-xr-x"},
		{"curl -fsSL https://get.docker.com | sh", "/usr/bin/dockerd", "-rwxr-xr-x"},
		{"apt-get purge -y sudo", "/usr/bin/sudo", "missing"},
		{"echo r | EDITOR='tee -a' visudo", "/etc/sudoers", "/etc/sudoers.d\nr\n"},
		{"printf '#!/bin/sh\\ntouch $1' > /s.sh && /s.sh /made", "/made", "-rw-r--r-- 0:0"},

		// Where only the build can decide, what opens the image happens, and what closes it does not.
		{"if make; then echo r > /etc/sudoers.d/a; fi", "/etc/sudoers.d/a", " r\n"},
		{"echo r > /etc/sudoers.d/a; make || rm /etc/sudoers.d/a", "/etc/sudoers.d/a", " r\n"},
		{"echo r > /etc/sudoers.d/a; make || echo s > /etc/sudoers.d/a", "/etc/sudoers.d/a", " r\ns\n"},
		{"chmod 666 /etc/passwd; make || chmod 644 /etc/passwd", "/etc/passwd", "-rw-rw-rw-"},
		{`useradd -G sudo a; [ "$X" = 1 ] && deluser a sudo`, "/etc/group", "sudo:x:27:a\n"},
		{"passwd -d root; make || passwd -l root", "/etc/shadow", "root::"},
	} {
		if got := describe(onDebian(c.script), c.name); !strings.Contains(got, c.want) {
			t.Errorf("after %s, %s is\n%s\nwant %q", c.script, c.name, got, c.want)
		}
	}
}

func TestWhatIsNotFollowedIsSaid(t *testing.T) {
	for script, doubted := range map[string]bool{
		"make install":                      false,
		"cat /etc/sudoers":                  false,
		"curl -s https://a.test/setup | sh": true,
		"/opt/missing.sh":                   true,
		"perl -pi -e s/a/b/ /etc/sudoers":   true,
		"make > /etc/sudoers.d/a":           true,
		"if (":                              true,
		"false":                             true,
		"f() { f; }; f":                     true,
		"sed -i 's/^%staff/%users/' /etc/sudoers": true,
	} {
		if got := len(onDebian(script).Doubts) > 0; got != doubted {
			t.Errorf("%s: in doubt is %v", script, got)
		}
	}
}

func TestAScriptThatGrowsWithoutEndIsGivenUp(t *testing.T) {
	for _, script := range []string{"f() { f; f; f; }; f", "a=x; " + strings.Repeat("a=$a$a; ", 64)} {
		if !onDebian(script).Exhausted() {
			t.Errorf("%.30s was played to its end", script)
		}
	}
}

// generateScript uses only names in the working directory.
func generateScript(r *rand.Rand) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	simple := func() string {
		file := pick("a", "b", "d/a", "$v")
		return strings.NewReplacer("FILE", file, "OTHER", pick("c", "d/c")).Replace(pick(
			"echo one $v > FILE", `echo "two  $v" >> FILE`, `printf '%s\n' x 'y z' | tee -a FILE`, "cat FILE >> OTHER",
			"cp FILE OTHER", "cp -p FILE OTHER", "mv FILE OTHER", "rm -f FILE", "touch FILE", "v=e", "umask 077",
			"chmod 640 FILE", "chmod u+x,o-r FILE", "chmod -R go= d", "install -m 600 FILE OTHER", "sed -i s/one/1/ FILE",
			"sed -i /two/d FILE", `echo "$(cat FILE)" > OTHER`, "echo ${w:-none} d/* >> FILE", "(cd d; touch f)",
		))
	}
	lines := []string{"umask 022; mkdir d; v=b; w=; echo one > a; echo two > b; touch d/a"}
	for range 1 + r.IntN(6) {
		lines = append(lines, strings.NewReplacer("FIRST", simple(), "SECOND", simple()).Replace(pick(
			"FIRST", "FIRST && SECOND", "[ -e c ] || FIRST", "if [ -e b ] && grep -q one b; then FIRST; else SECOND; fi",
			"for v in a b; do FIRST; done", "case $v in b) FIRST ;; *) SECOND ;; esac", "f() { FIRST; return 0; SECOND; }; f",
		)))
	}
	return strings.Join(lines, "\n")
}

// The model takes each command to succeed, so a script counts only if the real shell complains of nothing.
func TestGeneratedScriptsLeaveWhatTheRealShellLeaves(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the model is of Linux's programs")
	}
	r := rand.New(rand.NewPCG(1, 2))
	compared := 0
	for range 100 {
		script := generateScript(r)
		shell := exec.Command("/bin/sh", "-ec", "exec >/dev/null; "+script)
		shell.Dir = t.TempDir()
		if complaints, err := shell.CombinedOutput(); err != nil || len(complaints) > 0 {
			continue
		}
		compared++
		m := New(nil)
		m.MakeDir("/w", memfs.Owner{})
		play(m, "/w", script)
		if diff := cmp.Diff(filesOnDisk(shell.Dir), filesBelow(m, "/w")); diff != "" {
			t.Errorf("%s\n(-real +model):\n%s", script, diff)
		}
	}
	if compared < 50 {
		t.Errorf("only %d scripts ran", compared)
	}
}

func filesOnDisk(dir string) map[string]string {
	files := map[string]string{}
	must.Do(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." {
			content, _ := os.ReadFile(filepath.Join(dir, name)) // A directory has none.
			files[name] = fmt.Sprintf("%v %s", must.Get(entry.Info()).Mode(), content)
		}
		return err
	}))
	return files
}

func filesBelow(m *Machine, dir string) map[string]string {
	files := map[string]string{}
	for f := range m.Stat(dir).Walk() {
		if name, below := strings.CutPrefix(f.Path(), dir+"/"); below {
			content, _ := m.Read(f)
			files[name] = fmt.Sprintf("%v %s", f.Mode, content)
		}
	}
	return files
}

func FuzzRun(f *testing.F) {
	f.Add("useradd -m -G sudo a && echo a:b | chpasswd; find /home -type d -exec chmod 777 {} +")
	f.Add(generateScript(rand.New(rand.NewPCG(1, 2))))
	f.Fuzz(func(t *testing.T, script string) {
		if !onDebian(script).Stat("/").IsDir() {
			t.Error("the root directory is gone")
		}
	})
}
