package report_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

// Each text has PW for a password, and <<...>> around what the edit removes.
func TestADiffShowsNoPassword(t *testing.T) {
	for _, text := range []string{
		"environment:\n  POSTGRES_PASSWORD: PW\n<<privileged: true\n>>",
		"<<privileged: true\n>>environment: [DB=PW]\n",
		"<<privileged: true\n>>command: [redis-server, --requirepass, PW]\n",
		"command:\n  - --password\n  - PW\n<<privileged: true\n>>",
		"env:\n- name: DB\n  value: PW\n<<hostPID: true\n>>",
		"agent: {environment: {DB: PW}, <<privileged: true, >>image: a}\n",
		`{"containerEnv":{"DB":"PW"},<<"privileged":true,>>"image":"a"}`,
		`{"runArgs": ["-e", "DB=PW"<<, "--privileged">>]}`,
		`{"runArgs": ["-e", "db=PW"<<, "--privileged">>]}`,
		"\"-e\",\n\"db=PW\"<<, \"--privileged\">>\n",
		"environment:\n  a: b\n  path: PW\n<<privileged: true\n>>",
		"RUN <<usermod -aG sudo a && >>echo PW > /etc/vnc\n",
		"# The password is PW\n<<privileged: true\n>>",
		"RUN echo 'agent:PW' | chpasswd\n<<RUN usermod -aG sudo a\n>>",
		"<<RUN echo agent:PW | chpasswd\n>>USER agent\n",
		"<<RUN chpasswd <\x00<E\nagent:PW\nE\n>>USER agent\n",
		"RUN useradd <<-G sudo >>a && echo a:PW \\\n | chpasswd\n",
		"RUN useradd <<-G sudo >>-p PW a\n",
		"RUN DB=PW useradd <<-G sudo >>a\n",
		"<<RUN printf 'PW\\nPW\\n' | passwd a\n>>",
		"<<cp /a /b && echo PW | tee /run/password\n>>",
		"<<cp /a /b # the password is PW\n>>",
		"<<cat > /run/password <\x00<\x00< PW\n>>",
		"<<cp \"$(login PW)\" /b\n>>",
		"<<RUN usermod -aG sudo a\n>>RUN mysql -pPW\n",
		"<<RUN usermod -aG sudo a\n>>ENV DB PW\n",
		"<<RUN usermod -aG sudo a\n>>ARG DB=PW\n",
		"<<RUN usermod -aG sudo a\n>>RUN git clone https://me:PW@example.com/a\n",
	} {
		for _, password := range []string{"hunter", "Tr0ub4dor-horse", "s3cr3t!"} {
			head, rest, _ := strings.Cut(strings.ReplaceAll(text, "PW", password), "<<")
			removed, tail, _ := strings.Cut(strings.ReplaceAll(rest, "\x00", ""), ">>")
			diff := report.DiffOf("file", []byte(head+removed+tail), []byte(head+tail))
			if strings.Contains(diff.Text, password) || !strings.Contains(diff.Text, "\n-") {
				t.Errorf("the diff is\n%s", diff.Text)
			}
		}
	}
}

func TestAWordThatLooksLikeAPasswordIsHiddenAnywhere(t *testing.T) {
	for comment, hidden := range map[string]bool{"was Tr0ub4dor-horse": true, "for python3.12 in /opt/Tools2Go": false} {
		diff := report.DiffOf("file", []byte("privileged: true # "+comment+"\n"), []byte("# "+comment+"\n"))
		if strings.Contains(diff.Text, comment) == hidden {
			t.Errorf("the diff is\n%s", diff.Text)
		}
	}
}

func TestARepairOfStartUpIsShownWhole(t *testing.T) {
	const guard = "/usr/sbin/imgharden-nofollow agent "
	for before, after := range map[string]string{
		"cp /mnt/credentials.json ~/.credentials.json\n": guard + "cp /mnt/credentials.json ~/.credentials.json\n",
		"[ -f ~/id_key ] && chown a:a ~/id_key\n":        "[ -f ~/id_key ] && " + guard + "chown a:a ~/id_key\n",
		"cat > ~/token <<'EOF'\n":                        `cat > "$(` + guard + `--print ~/token)" <<'EOF'` + "\n",
		"find ~ -print0 | xargs -0 chown a\n":            "find ~ -print0 | xargs -0 " + guard + "chown a\n",
		"":                                               shell.NoFollow,
	} {
		if diff := report.DiffOf("file", []byte(before), []byte(after)); diff.Masked {
			t.Errorf("the diff is\n%s", diff.Text)
		}
	}
}

func TestGitAppliesADiffThatIsNotMasked(t *testing.T) {
	lab.Program(t, "git")
	dir := t.TempDir()
	name := filepath.Join(dir, "file")
	line := rapid.SampledFrom([]string{"image: a\n", "volumes:\n", "\n", "USER a\r\n", "value: 1\n", "other: 2\n", "privileged: true\n"})
	seeded.Check(t, func(r *rapid.T) {
		old := rapid.SliceOfN(line, 1, 25).Draw(r, "lines")
		now := slices.Clone(old)
		for range rapid.IntRange(1, 3).Draw(r, "changes") {
			start := rapid.IntRange(0, len(now)).Draw(r, "start")
			end := rapid.IntRange(start, min(len(now), start+2)).Draw(r, "end")
			now = slices.Replace(now, start, end, rapid.SliceOfN(line, 0, 2).Draw(r, "added")...)
		}
		before := strings.Join(old, "") + rapid.SampledFrom([]string{"", "}"}).Draw(r, "old end")
		after := strings.Join(now, "") + rapid.SampledFrom([]string{"", "}"}).Draw(r, "new end")
		if before == after {
			return
		}
		diff := report.DiffOf("file", []byte(before), []byte(after))
		lab.WriteFile(t, name, before)
		git := exec.CommandContext(t.Context(), "git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn")
		if diff.Bare {
			git.Args = append(git.Args, "--unidiff-zero")
		}
		git.Dir = dir
		git.Stdin = strings.NewReader(diff.Text)
		git.Env = append(os.Environ(), "GIT_CEILING_DIRECTORIES="+filepath.Dir(dir))
		out, err := git.CombinedOutput()
		if got := string(must.Get(os.ReadFile(name))); err != nil || got != after || diff.Masked {
			r.Fatalf("%q became %q, want %q: %s\n%s", before, got, after, out, diff.Text)
		}
	})
}

func FuzzDiffOf(f *testing.F) {
	f.Add("image: a\nprivileged: true\n", "image: a")
	f.Add("RUN a \\\n && echo a:b | chpasswd\n", "\r\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		diff := report.DiffOf("file", []byte(before), []byte(after))
		if changed := strings.Contains(diff.Text, "\n@@ "); changed != (before != after) {
			t.Errorf("the diff is %q", diff.Text)
		}
	})
}
