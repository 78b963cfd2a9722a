package verify

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

func status(p process) string {
	words := func(ids []int) string { return strings.Trim(fmt.Sprint(ids), "[]") }
	return fmt.Sprintf("Name:\t%s\nState:\tS (sleeping)\nPid:\t%d\nPPid:\t0\nUid:\t%s\nGroups:\t%s \nCapPrm:\t%016x\n",
		p.name, p.pid, words(p.uids), words(p.groups), p.capabilities)
}

func TestAProcessCannotNameItselfIntoAnother(t *testing.T) {
	ids := rapid.SliceOfN(rapid.IntRange(0, 70000), 4, 4)
	seeded.Check(t, func(t *rapid.T) {
		want := process{
			pid: rapid.IntRange(1, 9999).Draw(t, "pid"), name: rapid.StringMatching(`(Uid:\t0|Name:\t|[ -~]){0,4}`).Draw(t, "name"),
			uids: ids.Draw(t, "uids"), groups: ids.Draw(t, "groups"), capabilities: rapid.Uint64().Draw(t, "capabilities"),
		}
		if diff := cmp.Diff(processes{want, want}, parseStatus(status(want)+status(want)), cmp.AllowUnexported(want)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestStartUpIsOverOnlyOnceRootHasFinished(t *testing.T) {
	as := func(name string, uids ...int) process { return process{name: name, uids: uids} }
	agent := as("bash", 1000, 1000, 1000)
	for _, test := range []struct {
		running processes
		want    bool
	}{
		{processes{agent}, true},
		{processes{as("tini", 0, 0, 0), agent}, true},
		{processes{as("tini", 0, 0, 0)}, false},
		{processes{as("python3", 0, 0, 0), agent}, false},
		{processes{as("python3", 0, 1000, 0), agent}, false},
		{processes{as("redis", 99, 99, 99), agent}, false},
	} {
		if _, got := test.running.receiver(); got != test.want {
			t.Errorf("%+v: got %t", test.running, got)
		}
	}
}

func TestTheDeepestMountDecides(t *testing.T) {
	const mounts = "/ rw\n/etc/a\\040b ro\n/opt rw\n/opt ro\n/opt/x rw\n"
	for name, want := range map[string]bool{"/etc": false, "/etc/a b/c": true, "/opt/xy": true, "/opt/x/y": false} {
		if isReadOnly(mounts, name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func FuzzParseStatus(f *testing.F) {
	f.Add(status(process{pid: 1, name: "sh", uids: []int{0, 0, 0, 0}}))
	f.Fuzz(func(t *testing.T, text string) {
		if uid, ok := parseStatus(text).receiver(); ok && uid == 0 {
			t.Error("root is taken for the agent")
		}
	})
}
