package rules

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/lint"
)

var policyWritable = &lint.Rule{
	ID:      "policy-writable",
	Summary: "The agent can edit, replace or add to a managed policy",
	Doc: "A policy limits nothing if the account that it limits can change it. That takes no more than one open " +
		"file, drop-in directory, link target, policy helper or managed hook, or any directory above them: whoever can " +
		"write a directory can replace root's files in it. An account or group that the agent can take on counts too, " +
		"and is `medium` if that step cannot be judged. So does a step of root's at start-up that copies the agent's " +
		"file over the policy, or gives the policy away. `--protect PATH` holds other paths to the same standard.",
	Repair: "Gives the file or directory to root and keeps it readable. A link into the agent's home or toolchain " +
		"gives way to a copy, since the agent keeps those directories.",
	Bad:      "RUN install -d -o agent /etc/claude-code\nCOPY managed-settings.json /etc/claude-code/",
	Good:     "COPY --chmod=0644 managed-settings.json /etc/claude-code/\nRUN chmod 0755 /etc/claude-code",
	Severity: lint.Critical,
	Run: func(p *lint.Pass) error {
		for _, e := range inspect.Of(p).Exposures() {
			if e.Mounted {
				continue // that is the launch's fault, and policy-mount names it there
			}
			f := lint.Finding{Message: e.Way + ", and so can change " + e.Subject}
			if !e.Sure {
				f.Severity = lint.Medium
			}
			f.Path = e.Path()
			switch effect := "change " + e.Subject; {
			case e.Edits == nil:
				f.Advice = "move what must be protected to a directory that only root can write"
			case e.Copied:
				f.Fix = &lint.Fix{Summary: "cuts the link that leads here, and keeps a copy that is root's", Effect: effect, Edits: e.Edits}
			default:
				f.Fix = &lint.Fix{Summary: "lets only root write it", Effect: effect, Edits: e.Edits}
			}
			p.Report(f)
		}
		for _, o := range inspect.Of(p).Overwrites() {
			f := lint.Finding{Message: o.Way + ", which changes " + o.Subject, Location: o.At, Key: o.Path, Advice: o.Advice}
			if !o.Sure {
				f.Severity = lint.Medium
			}
			p.Report(f)
		}
		return nil
	},
}
