package rules

import (
	"slices"

	"github.com/imgharden/imgharden/lint"
)

var dangerousCapability = &lint.Rule{
	ID:      "dangerous-capability",
	Summary: "The launch adds a capability that reaches past the container",
	Doc: "`SYS_ADMIN` lets root remount a read-only policy, and several others lead to the host's kernel or files. " +
		"`SYS_PTRACE` is `medium`. `NET_ADMIN` is `low`, since many agent images raise their firewall with it. " +
		"Both are `high` if the namespace that they act on is the host's. Podman gives added capabilities to " +
		"any account, so there `SETUID`, `CHOWN` and their like count too.",
	Repair:   "Removes the capability from the image's devcontainer label. In a launch file, edits the setting.",
	Bad:      "docker run --cap-add SYS_ADMIN agent",
	Good:     "docker run --cap-drop ALL agent",
	Severity: lint.High,
	Needs:    lint.NeedsNothing,
	Run: func(p *lint.Pass) error {
		for _, added := range p.Launch().Capabilities() {
			f := lint.Finding{Advice: "do not add it"}
			danger, dangerous := addedCapabilities[added.Value]
			onHost := slices.ContainsFunc(p.Launch().Namespaces(), func(ns lint.Namespace) bool {
				return ns.Kind == danger.namespace && ns.Value == "host"
			})
			switch {
			case dangerous:
				f.Severity, f.Key = danger.severity, added.Value
				f.Message = "the capability " + added.Value + " lets root " + danger.lets
			case added.GivesRoot == lint.No:
				continue
			default:
				f.Message = "podman gives the capability " + added.Value + " to the agent itself"
				if added.GivesRoot == lint.Unknown {
					f.Severity = lint.Medium
				}
			}
			if onHost {
				f.Severity, f.Message = lint.High, f.Message+", here those of the host"
			}
			f.Fix = p.Removal(added.Setting)
			p.ReportSetting(added.Setting, f)
		}
		return nil
	},
}

var addedCapabilities = map[string]struct {
	severity        lint.Severity
	lets, namespace string
}{
	"ALL":                {severity: lint.High, lets: "do all that the kernel can"},
	"SYS_ADMIN":          {severity: lint.High, lets: "remount what is read-only, and leave the container"},
	"SYS_MODULE":         {severity: lint.High, lets: "load code into the host's kernel"},
	"SYS_RAWIO":          {severity: lint.High, lets: "write to the host's hardware"},
	"SYS_BOOT":           {severity: lint.High, lets: "load another kernel"},
	"DAC_READ_SEARCH":    {severity: lint.High, lets: "open files of the host by their handles"},
	"BPF":                {severity: lint.High, lets: "load programs into the host's kernel"},
	"MAC_ADMIN":          {severity: lint.High, lets: "change the host's AppArmor or SELinux policy"},
	"MAC_OVERRIDE":       {severity: lint.High, lets: "pass over mandatory access control"},
	"PERFMON":            {severity: lint.Medium, lets: "watch the host's kernel and processes"},
	"SYSLOG":             {severity: lint.Medium, lets: "read the log and the addresses of the host's kernel"},
	"SYS_TIME":           {severity: lint.Medium, lets: "set the host's clock"},
	"AUDIT_CONTROL":      {severity: lint.Medium, lets: "turn off auditing"},
	"CHECKPOINT_RESTORE": {severity: lint.Medium, lets: "read and forge the state of processes"},
	"SYS_PTRACE":         {lint.Medium, "take over other processes", "pid"},
	"NET_ADMIN":          {lint.Low, "change routes and firewall rules", "network"},
}
