package rules

import "github.com/imgharden/imgharden/lint"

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
	Run: func(p *lint.Pass) error {
		for _, m := range p.HostRuns() {
			f := lint.Finding{
				Key: m.Target, Message: "the host runs what the agent can write in " + m.Target + ": " + m.What,
				Advice: "mount it read-only, or give the agent a copy with imgharden sandbox --deny host",
			}
			switch certain, denied := m.ReachesHost == lint.Yes, p.Denies("host"); {
			case certain && denied:
				f.Severity = lint.High
			case denied:
				f.Severity, f.Key, f.Message = lint.Medium, m.Target+" unknown", m.Target+" may lead to the host: "+m.What
			case !certain:
				continue
			}
			p.ReportSetting(m.Setting, f)
		}
		return nil
	},
}
