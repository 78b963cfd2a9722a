package conformance

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// TestNoFollow runs the guard that fix installs, since a trace takes its promise on trust.
func TestNoFollow(t *testing.T) {
	engine := lab.Docker(t)
	files := imagetest.Tar(
		fileEntry(shell.NoFollowPath[1:], 0o755, shell.NoFollow),
		fileEntry("cases.sh", 0o644, string(must.Get(os.ReadFile("testdata/nofollow/cases.sh")))),
	)
	for _, tools := range []string{"gnu", "busybox"} {
		output := engine.Run(t, bytes.NewReader(files), "run", "--rm", "--interactive", "--pull=never", "--network=none",
			"--tmpfs=/given:ro", lab.DaemonsImage, "sh", "-c", "tar -xp && exec dash /cases.sh "+tools)
		if strings.TrimSpace(output) != "finished" {
			t.Errorf("with %s tools:\n%s", tools, output)
		}
	}
}
