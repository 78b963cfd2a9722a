package rules

import (
	"cmp"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// The first six need nothing, since an image's devcontainer label can stand for a launch.
var launchRules = []*lint.Rule{
	privileged, dangerousCapability, unconfined, hostNamespace, engineSocket, policyMount,
	egressOpen, agentsConnected, launchUnknown,
}

// reportSetting reports a finding about the setting at a place in the launch, or in the image's label.
func reportSetting(p *lint.Pass, at launch.Position, f lint.Finding) {
	c := inspect.Of(p).Started()
	f.Key = c.Name + " " + cmp.Or(f.Key, f.Message)
	if label, ok := devcontainer.LabelWithout(c.Label, at); ok {
		f.Message = "the " + devcontainer.LabelName + " label: " + f.Message
		f.Fix = &lint.Fix{
			Summary: "removes this setting from the label",
			Warning: "a dev container feature that relied on what its label asked for may stop working",
			Edits:   []edit.Edit{edit.SetLabel{Name: devcontainer.LabelName, Value: label}},
		}
		f.Advice = ""
	} else {
		f.Location, f.Local = at.Location, at.Path != ""
	}
	p.Report(f)
}
