package rules

import (
	"strings"

	"github.com/imgharden/imgharden/lint"
)

var unconfined = &lint.Rule{
	ID:      "unconfined",
	Summary: "The launch turns off seccomp, AppArmor, SELinux or the masks on /proc",
	Doc: "These filters keep a process from the parts of the kernel through which containers are left. " +
		"Turning off SELinux labels is `medium`, as is a seccomp profile that allows every call it does not name. " +
		"Any other profile of your own is `low`, because it is not judged.",
	Repair:   "Removes the option from the image's devcontainer label. In a launch file, edits the setting.",
	Bad:      "docker run --security-opt seccomp=unconfined agent",
	Good:     "docker run --security-opt no-new-privileges agent",
	Severity: lint.High,
	Needs:    lint.NeedsNothing,
	Run: func(p *lint.Pass) error {
		for _, option := range p.Launch().SecurityOptions() {
			if severity, message := judgeSecurityOption(option); message != "" {
				p.ReportSetting(option.Setting, lint.Finding{
					Severity: severity, Message: message, Advice: "remove the option, so that the engine's default applies",
					Fix: p.Removal(option.Setting),
				})
			}
		}
		return nil
	},
}

func judgeSecurityOption(o lint.SecurityOption) (lint.Severity, string) {
	switch text := o.Name + "=" + o.Value; {
	case text == "seccomp=unconfined":
		return lint.High, "seccomp is off, so the agent can make every system call"
	case text == "apparmor=unconfined":
		return lint.High, "AppArmor is off"
	case text == "systempaths=unconfined", o.Name == "unmask":
		return lint.High, "the host's settings in /proc and /sys are not masked"
	case text == "label=disable", strings.HasSuffix(text, "type:spc_t"), strings.HasSuffix(text, "type:unconfined_t"):
		return lint.Medium, "SELinux does not confine the container"
	case o.Name == "writable-cgroups" && o.Value != "false":
		return lint.Medium, "the container can write to its cgroups"
	case o.Permissive:
		return lint.Medium, "the seccomp profile allows every system call that it does not name"
	case o.Name == "seccomp" && o.Value != "builtin", o.Name == "apparmor" && o.Value != "docker-default":
		return lint.Low, "a profile of your own replaces the engine's for " + o.Name + ", and is not judged"
	}
	return 0, ""
}
