package live

import (
	"fmt"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// No engine of the lab remaps users or has gVisor, so the records are written as their manuals show them.
func TestWhatAnEngineHidesIsUnread(t *testing.T) {
	for _, test := range []struct{ options, hostConfig, want string }{
		{`"name=seccomp"`, `"Runtime": "runc", "Tmpfs": {"/t": "exec"}`, ""},
		{`"name=userns"`, `"Runtime": "runc"`, "remaps users"},
		{`"name=userns"`, `"UsernsMode": "host"`, ""},
		{``, `"Runtime": "runsc"`, "the runtime runsc"},
		{``, `"Runtime": "io.containerd.kata.v2"`, "the runtime io.containerd.kata.v2"},
		{``, `"Tmpfs": {"/t": "suid,exec"}`, "the tmpfs at /t"},
		{``, `"Tmpfs": {"/t": "suid,exec"}, "SecurityOpt": ["no-new-privileges"]`, ""},
	} {
		c := must.Get(Read(Engine{
			Info:      func() ([]byte, error) { return fmt.Appendf(nil, `{"SecurityOptions": [%s]}`, test.options), nil },
			Container: func(string) ([]byte, error) { return fmt.Appendf(nil, `{"HostConfig": {%s}}`, test.hostConfig), nil },
		}, "agent"))
		hidden := c.Present.(*present).hidden
		if (len(hidden) == 0) != (test.want == "") || !strings.Contains(fmt.Sprint(hidden), test.want) {
			t.Errorf("%s with %s hides %v, want %q", test.hostConfig, test.options, hidden, test.want)
		}
	}
}
