package privilege_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rules"
)

// wrapped holds ways to run COMMAND. Those with WHO run it as that account.
var wrapped = []string{
	`env -u X A=1 COMMAND`, `env -S 'A=1 COMMAND'`, `timeout -s KILL 5 COMMAND`, `timeout --sig KILL 5 COMMAND`,
	`flock -w 5 /tmp/lock COMMAND`, `flock /tmp/lock -c 'COMMAND'`, `flock /tmp/lock sh -c 'COMMAND'`,
	`nice --adjustment 5 COMMAND`, `nohup setsid -w COMMAND`, `ionice --class 3 chrt -b 0 taskset -c 0 COMMAND`,
	`stdbuf -o L COMMAND`, `tini -p SIGKILL -- COMMAND`, `dumb-init --rewrite 15:2 COMMAND`, `exec -a name COMMAND`,
	`command -p COMMAND`, `xargs --max-procs 2 COMMAND </dev/null`, `busybox env COMMAND`, `eatmydata COMMAND`,
	`bash -euo pipefail -c 'COMMAND'`, `bash +o history -O extglob -c 'COMMAND'`,
	`sudo -u WHO A=1 COMMAND`, `doas -u WHO COMMAND`, `su -s /bin/sh WHO -c 'COMMAND'`, `runuser -u WHO -- COMMAND`,
	`gosu WHO COMMAND`, `su-exec WHO COMMAND`, `s6-setuidgid WHO COMMAND`, `chpst -n 5 -u WHO COMMAND`,
	`setpriv --pdeathsig keep --reuid WHO COMMAND`, `capsh --user=WHO -- -c 'COMMAND'`, `chroot --userspec=WHO / COMMAND`,
}

func TestAWrappedCommandMeansTheSameEverywhere(t *testing.T) {
	job := bash("/opt/job 0755" + agents)
	for _, form := range wrapped {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			line := func(who, command string) string {
				return strings.NewReplacer("WHO", who, "COMMAND", command).Replace(form)
			}
			image := func(files string) lint.Target { return lint.Target{Image: imagetest.Image(t, files+job)} }

			hooks := fmt.Sprintf(`{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": %q}]}]}}`, line("root", "/opt/job"))
			if !finds(t, image(programs("claude")+entry("/etc/claude-code/managed-settings.json", hooks)), "policy-writable") {
				t.Error("it hides the program of a hook")
			}
			if !finds(t, image(config("User", "root")+start(line("root", "/opt/job"))), "root-runs-writable") {
				t.Error("it hides what the entrypoint runs")
			}
			if strings.Contains(form, "WHO") && finds(t, image(config("User", "root")+start(line("agent", "/opt/job"))), "root-runs-writable") {
				t.Error("it hides that the entrypoint leaves root")
			}
			if !finds(t, dockerfile(t, line("root", "usermod -aG docker agent")), "docker-group") {
				t.Error("it hides what a Dockerfile runs")
			}

			// A run command is refused where a shell, further words or another directory could change its meaning.
			wantRefusal := regexp.MustCompile(`'COMMAND'|^xargs|^chroot`).MatchString(form)
			text := strings.TrimSuffix(line("root", "docker run image"), "</dev/null")
			words, err := shell.Fields(text, nil)
			if err != nil {
				t.Fatal(err)
			}
			launches, err := lint.ParseRunCommand(t.Context(), words, lint.Options{})
			if refused := err != nil; refused != wantRefusal || !refused && launches[0].Image() != "image" {
				t.Errorf("as a run command it gives %v, %v", launches, err)
			}
		})
	}
}

func dockerfile(t *testing.T, command string) lint.Target {
	path := filepath.Join(t.TempDir(), "Dockerfile")
	text := "FROM debian:12\nRUN useradd -m agent && groupadd docker\nRUN " + command + "\nUSER agent\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := lint.ReadDockerfile(path, lint.Build{}, lint.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return lint.Target{Dockerfile: file}
}

func finds(t *testing.T, target lint.Target, rule string) bool {
	report, err := lint.Check(t.Context(), target, rules.All(), lint.Options{User: "agent"})
	if err != nil {
		t.Fatal(err)
	}
	return slices.ContainsFunc(report.Targets[0].Findings, func(f lint.Finding) bool { return f.Rule == rule })
}
