package rules

import (
	"strings"

	"github.com/imgharden/imgharden/lint"
)

var hostNamespace = &lint.Rule{
	ID:      "host-namespace",
	Summary: "The container shares the host's processes, network or another namespace",
	Doc: "With the host's processes in view, the agent reaches their files and variables through `/proc`. On the " +
		"host's network it reaches every service that trusts loopback. Those, the host's IPC and a mount of its " +
		"`/proc` are `high`. Other namespaces, and the processes of another container, are `medium`.",
	Repair:   "Removes a mount from the image's devcontainer label. In a launch file, edits the setting.",
	Bad:      "docker run --pid host --network host agent",
	Good:     "docker run agent",
	Severity: lint.High,
	Needs:    lint.NeedsNothing,
	Run: func(p *lint.Pass) error {
		for _, ns := range p.Launch().Namespaces() {
			if severity, message := judgeNamespace(ns, p.Launch().Running()); message != "" {
				var fix *lint.Fix
				if ns.Kind != "network" { // Its ports would have to be published instead.
					fix = p.Removal(ns.Setting)
				}
				p.ReportSetting(ns.Setting, lint.Finding{
					Severity: severity, Message: message, Advice: "remove the setting, so that the container gets its own",
					Fix: fix,
				})
			}
		}
		for _, m := range p.Launch().Mounts() {
			kernel := strings.HasPrefix(m.Value+"/", "/proc/") || strings.HasPrefix(m.Value+"/", "/sys/")
			if m.Type == "bind" && (m.Value == "/proc" || kernel && !m.ReadOnly) {
				p.ReportSetting(m.Setting, lint.Finding{
					Message: "the host's /proc or /sys is mounted at " + m.Target, Advice: "remove the mount",
				})
			}
		}
		return nil
	},
}

func judgeNamespace(ns lint.Namespace, running bool) (lint.Severity, string) {
	switch {
	case ns.Joined && ns.Kind == "pid":
		return lint.Medium, "the container shares the processes of another"
	case ns.Joined || !ns.Shared:
		return 0, ""
	case ns.Value != "host":
		return lint.Medium, "the container joins a " + ns.Kind + " namespace that may be the host's"
	case ns.Kind == "cgroupns" && running:
		return lint.Low, "the container sees the host's cgroups, which is the engine's default with cgroup v1"
	case ns.Kind == "pid", ns.Kind == "network", ns.Kind == "ipc":
		return lint.High, "the container shares the host's " + ns.Kind + " namespace"
	}
	return lint.Medium, "the container shares the host's " + ns.Kind + " namespace"
}
