package inside

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/imgharden/imgharden/internal/image/directory"
)

// No test can start a virtual machine, so its /proc is written as proc(5) describes it.
func TestAMachine(t *testing.T) {
	root := fstest.MapFS{}
	for pid, process := range []struct{ parent, uid, command string }{
		1: {"0", "0", "/sbin/init"},
		2: {"0", "0", ""},
		3: {"1", "0", "sshd: /usr/sbin/sshd -D [listener]"},
		4: {"3", "1000", "-bash"},
		5: {"4", "0", "sudo\x00imgharden\x00check"},
		6: {"5", "0", "imgharden\x00check"},
	} {
		const status = "Name:\tsshd\nPPid:\t%s\nUid:\t%[2]s\t%[2]s\nCapBnd:\t000001ffffffffff\nSeccomp:\t0\n"
		root[fmt.Sprintf("proc/%d/status", pid)] = &fstest.MapFile{Data: fmt.Appendf(nil, status, process.parent, process.uid)}
		root[fmt.Sprintf("proc/%d/cmdline", pid)] = &fstest.MapFile{Data: []byte(process.command)}
	}
	system := System{root, []directory.Mount{{Target: "/"}, {Target: "/work", Type: "virtiofs", Source: "/"}}, 6}
	c := system.Read(false)
	var commands []string
	for _, hook := range c.Hooks {
		commands = append(commands, hook.Argv...)
	}
	if got := strings.Join(commands, " "); got != "/sbin/init sshd" {
		t.Errorf("root runs %s", got)
	}
	if system.IsContainer() || c.Privileged.Value || len(c.CapAdd)+len(c.SecurityOptions)+len(c.Unknown) > 0 || !c.Mounts[0].IsAgents() {
		t.Errorf("got %+v", c)
	}
	system.Mounts = []directory.Mount{{Target: "/etc/hosts"}, {Target: "/etc/resolv.conf"}}
	if !system.IsContainer() || !system.Read(false).Privileged.Value {
		t.Error("with an engine's mounts, it is no privileged container")
	}
}

func TestAContainerWithPartsOfItsHost(t *testing.T) {
	c := System{PID: 1, Root: fstest.MapFS{
		".dockerenv": {}, "dev/sda": {Mode: fs.ModeDevice}, "dev/null": {Mode: fs.ModeDevice | fs.ModeCharDevice},
		"proc/1/status": {Data: []byte("Uid:\t1000\nGid:\t1000\nGroups:\t27 999\nCapPrm:\t80\nSeccomp:\t2\n")},
		"proc/2/status": {Data: []byte("Name:\tkthreadd\n")},
	}}.Read(true)
	got := fmt.Sprintln(c.User.Value, len(c.GroupAdd), c.Inside.Capabilities, len(c.RawDevices()), c.Namespace("pid").Mode)
	if got != "1000:1000 2 [SETUID] 1 host\n" {
		t.Errorf("got %s", got)
	}
}
