//go:build unix

package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// The entrypoint is in Perl, so that only a start can show what it needs.
const needsSudo = "FROM " + lab.BaseImage + `
RUN (id agent || useradd -m agent) && echo 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/agent
RUN echo 'system("su" . "do -n true") == 0 or die "no root"; exec @ARGV' >/opt/start.pl
USER agent
CMD ["sleep", "600"]
`

func TestVerifyAsAUserRunsIt(t *testing.T) {
	engine := lab.Docker(t)
	dir := t.TempDir()
	open := engine.Build(t, needsSudo)
	fragile := engine.Build(t, "FROM "+open+"\nCMD [\"perl\", \"/opt/start.pl\", \"sleep\", \"600\"]\n")
	command := func(args string) *exec.Cmd {
		return engine.Shell(t, dir, "XDG_CACHE_HOME=$PWD exec imgharden "+args)
	}
	want := func(exit int, text, args string) {
		t.Helper()
		cmd := command(args)
		output, _ := cmd.CombinedOutput()
		if got := cmd.ProcessState.ExitCode(); got != exit || !strings.Contains(string(output), text) {
			t.Fatalf("%s exits %d, want %d and %q:\n%s", args, got, exit, text, output)
		}
	}

	want(1, "no root", "fix --verify --output oci:broken docker-daemon:"+fragile)
	if _, err := os.Stat(dir + "/broken"); err == nil {
		t.Error("an image that does not start was written")
	}
	fixed := open + ":fixed"
	want(0, fixed, "fix --verify --output "+fixed+" docker-daemon:"+open)
	t.Cleanup(func() { engine.Run(t, nil, "rmi", fixed) })

	id := strings.TrimSpace(engine.Run(t, nil, "run", "--detach", "--pull=never", "--network=none", fixed))
	t.Cleanup(func() { engine.Run(t, nil, "rm", "--force", id) })
	want(0, "Passed", "verify container:"+id)
	engine.Run(t, nil, "exec", "--user=0", id, "sh", "-c", "echo 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/late")
	want(1, "/etc/sudoers.d/late", "verify container:"+id)
	engine.Run(t, nil, "kill", id)
	want(2, "cannot observe", "verify container:"+id)

	throwaways := func() string { return engine.Run(t, nil, "ps", "-aq", "--filter", "ancestor="+fragile) }
	interrupted := command("verify docker-daemon:" + fragile)
	must.Do(interrupted.Start())
	for deadline := time.Now().Add(time.Minute); throwaways() == ""; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("verify starts no container")
		}
	}
	must.Do(interrupted.Process.Signal(os.Interrupt))
	if err := interrupted.Wait(); interrupted.ProcessState.ExitCode() != 2 || throwaways() != "" {
		t.Errorf("Ctrl-C gives %v, and leaves %q", err, throwaways())
	}
}

func TestAStartLiftsAStopForWhatCannotBeFollowed(t *testing.T) {
	engine := lab.Docker(t)
	dir := t.TempDir()
	open := engine.Build(t, needsSudo+`USER root
RUN echo 'system("sudo -n true") if $ARGV[0]; sleep 600' >/opt/start.pl
USER agent
`)
	for _, c := range []struct {
		argument, flags string
		exit            int
		text            string
	}{
		{"0", "", 1, "add --verify"},
		{"0", "--verify", 0, "it was seen to work"},
		// It stays, although a step was refused.
		{"1", "--verify", 1, "refusals: expected none, but saw"},
	} {
		image := engine.Build(t, "FROM "+open+"\nCMD [\"perl\", \"/opt/start.pl\", \""+c.argument+"\"]\n")
		cmd := engine.Shell(t, dir, "XDG_CACHE_HOME=$PWD exec imgharden fix --dry-run "+c.flags+" docker-daemon:"+image)
		output, _ := cmd.CombinedOutput()
		if got := cmd.ProcessState.ExitCode(); got != c.exit || !strings.Contains(string(output), c.text) {
			t.Errorf("%+v exits %d:\n%s", c, got, output)
		}
	}
}
