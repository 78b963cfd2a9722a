package rules

import (
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint"
)

var hostNamespace = &lint.Rule{
	ID:      "host-namespace",
	Summary: "The container shares the host's processes, network or another namespace",
	Doc: "With the host's processes in view, the agent reaches their files and variables through `/proc`. On the " +
		"host's network it reaches every service that trusts loopback. Those, the host's IPC and a mount of its " +
		"`/proc` are `high`. Other namespaces, and the processes of another container, are `medium`.",
	Repair:   "Removes a mount from the image's devcontainer label. A launch is yours to change.",
	Bad:      "docker run --pid host --network host agent",
	Good:     "docker run agent",
	Severity: lint.High,
	Needs:    lint.NeedsNothing,
	Run: func(p *lint.Pass) error {
		c := inspect.Of(p).Started()
		for _, ns := range c.Namespaces {
			if ns.Kind == "network" {
				ns.Mode = c.NetworkOwner().Namespace(ns.Kind).Mode
			}
			if severity, message := judgeNamespace(c, ns); message != "" {
				reportSetting(p, ns.At, lint.Finding{Severity: severity, Message: message, Advice: "remove the setting, so that the container gets its own"})
			}
		}
		for _, m := range c.Mounts {
			kernel := m.Source == "/proc" || !m.ReadOnly && (rootfs.Within(m.Source, "/proc") || rootfs.Within(m.Source, "/sys"))
			if m.Type == launch.Bind && kernel {
				reportSetting(p, m.At, lint.Finding{Message: "the host's /proc or /sys is mounted at " + m.Target, Advice: "remove the mount"})
			}
		}
		return nil
	},
}

func judgeNamespace(c *launch.Container, ns launch.Namespace) (lint.Severity, string) {
	_, joins := ns.Joins()
	switch {
	case joins && ns.Kind == "pid":
		return lint.Medium, "the container shares the processes of another"
	case joins || !ns.Shared():
		return 0, ""
	case ns.Mode != "host":
		return lint.Medium, "the container joins a " + ns.Kind + " namespace that may be the host's"
	case ns.Kind == "cgroupns" && c.ImageID != "":
		return lint.Low, "the container sees the host's cgroups, which is the engine's default with cgroup v1"
	case ns.Kind == "pid", ns.Kind == "network", ns.Kind == "ipc":
		return lint.High, "the container shares the host's " + ns.Kind + " namespace"
	}
	return lint.Medium, "the container shares the host's " + ns.Kind + " namespace"
}
