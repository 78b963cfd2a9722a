package rules

import "github.com/imgharden/imgharden/lint"

var privileged = &lint.Rule{
	ID:      "privileged",
	Summary: "The container is privileged, or has a disk of the host",
	Doc: "In a privileged container root has every capability and every device. It can remount a read-only " +
		"policy, and leave the container. A raw disk or `/dev/mem` gives as much, and is `high`.",
	Repair: "Removes the setting from the image's devcontainer label, or the whole entry of a feature that " +
		"has an entrypoint. In a launch file, edits the setting.",
	Bad:      "docker run --privileged agent",
	Good:     "docker run --cap-drop ALL --security-opt no-new-privileges agent",
	Severity: lint.Critical,
	Needs:    lint.NeedsNothing,
	Run: func(p *lint.Pass) error {
		if setting, ok := p.Launch().Privileged(); ok {
			p.ReportSetting(setting, lint.Finding{
				Message: "the container is privileged, so root in it is root on the host",
				Advice:  "remove it, or the Docker-in-Docker feature that asks for it; build images outside the sandbox",
				Fix:     p.Removal(setting),
			})
		}
		for _, device := range p.Launch().RawDevices() {
			p.ReportSetting(device, lint.Finding{
				Severity: lint.High, Evidence: device.Value, Key: device.Value,
				Message: "the container can open a disk or the memory of the host", Advice: "mount only the directories that the agent needs",
				Fix: p.Removal(device),
			})
		}
		return nil
	},
}
