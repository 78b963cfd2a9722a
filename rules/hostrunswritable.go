package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var hostRunsWritable = &lint.Rule{
	ID:      "host-runs-writable",
	Summary: "The agent can write what the host runs by itself",
	Doc: "Git runs the hooks and the config of a repository, an editor its tasks, direnv its `.envrc`, and a coding " +
		"agent its settings. The next launch obeys its files and runs `initializeCommand`. A file that does not exist " +
		"yet counts too, and read-only `hooks` and `config` are not enough, since the agent can lead git elsewhere. " +
		"This is `high` with `--deny host`. Any other writable directory of the host is then `medium`, as a " +
		"repository can be made in it. Code that a person chooses to run is not covered.",
	Bad:      "docker run -v .:/workspace agent",
	Good:     "imgharden sandbox agent --workspace . --deny host",
	Severity: lint.Low,
	Needs:    lint.NeedsLaunch,
	Run:      reportFacts(inspect.HostRunsWritable),
}
