package agent_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/imgharden/imgharden/internal/image/rootfs"
)

func TestOnlyTheScriptOfAHookIsProtected(t *testing.T) {
	for _, command := range []string{
		"uv run --with x /opt/a /tmp/x", "deno run -A /opt/a /tmp/x", "python3 -E -W ignore /opt/a", "bash -l /opt/a",
	} {
		p := loadOne(t, fmt.Sprintf("-- /etc/codex/requirements.toml --\n[[hooks.PreToolUse]]\nhooks = [{command = %q}]\n", command))
		got := slices.DeleteFunc(p.Protected, func(name string) bool { return rootfs.Within(name, p.Dir) })
		if !slices.Equal(got, []string{"/opt/a"}) {
			t.Errorf("%s protects %q", command, got)
		}
	}
}
