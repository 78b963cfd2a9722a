package rules

import (
	"fmt"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint"
)

var dangerousCapability = &lint.Rule{
	ID:      "dangerous-capability",
	Summary: "The launch adds a capability that reaches past the container",
	Doc: "`SYS_ADMIN` lets root remount a read-only policy, and several others lead to the host's kernel or files. " +
		"`SYS_PTRACE` is `medium`. `NET_ADMIN` is `low`, since many agent images raise their firewall with it. " +
		"Both are `high` if the namespace that they act on is the host's. Podman gives added capabilities to " +
		"any account, so there `SETUID`, `CHOWN` and their like count too.",
	Repair:   "Removes the capability from the image's devcontainer label. A launch is yours to change.",
	Bad:      "docker run --cap-add SYS_ADMIN agent",
	Good:     "docker run --cap-drop ALL agent",
	Severity: lint.High,
	Needs:    lint.NeedsNothing,
	Run: func(p *lint.Pass) error {
		c := inspect.Of(p).Started()
		for _, added := range c.CapAdd {
			danger, ok := addedCapabilities[added.Value]
			if !ok {
				continue
			}
			if c.Namespace(danger.namespace).Mode == "host" {
				danger.severity, danger.lets = lint.High, danger.lets+", here those of the host"
			}
			reportSetting(p, added.At, lint.Finding{
				Severity: danger.severity, Key: string(added.Value),
				Message: fmt.Sprintf("the capability %s lets root %s", added.Value, danger.lets), Advice: "do not add it",
			})
		}
		for _, added := range c.AmbientCapabilities() {
			if _, reported := addedCapabilities[added.Value]; reported {
				continue
			}
			f := lint.Finding{Message: fmt.Sprintf("podman gives the capability %s to the agent itself", added.Value), Advice: "do not add it"}
			if !added.Value.GivesRoot() {
				f.Severity = lint.Medium
			}
			reportSetting(p, added.At, f)
		}
		return nil
	},
}

var addedCapabilities = map[launch.Capability]struct {
	severity        lint.Severity
	lets, namespace string
}{
	launch.AllCapabilities: {severity: lint.High, lets: "do all that the kernel can"},
	"SYS_ADMIN":            {severity: lint.High, lets: "remount what is read-only, and leave the container"},
	"SYS_MODULE":           {severity: lint.High, lets: "load code into the host's kernel"},
	"SYS_RAWIO":            {severity: lint.High, lets: "write to the host's hardware"},
	"SYS_BOOT":             {severity: lint.High, lets: "load another kernel"},
	"DAC_READ_SEARCH":      {severity: lint.High, lets: "open files of the host by their handles"},
	"BPF":                  {severity: lint.High, lets: "load programs into the host's kernel"},
	"MAC_ADMIN":            {severity: lint.High, lets: "change the host's AppArmor or SELinux policy"},
	"MAC_OVERRIDE":         {severity: lint.High, lets: "pass over mandatory access control"},
	"PERFMON":              {severity: lint.Medium, lets: "watch the host's kernel and processes"},
	"SYSLOG":               {severity: lint.Medium, lets: "read the log and the addresses of the host's kernel"},
	"SYS_TIME":             {severity: lint.Medium, lets: "set the host's clock"},
	"AUDIT_CONTROL":        {severity: lint.Medium, lets: "turn off auditing"},
	"CHECKPOINT_RESTORE":   {severity: lint.Medium, lets: "read and forge the state of processes"},
	"SYS_PTRACE":           {lint.Medium, "take over other processes", "pid"},
	"NET_ADMIN":            {lint.Low, "change routes and firewall rules", "network"},
}
