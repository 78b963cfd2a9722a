package lint

import (
	"cmp"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/linux/capability"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Setting is one choice that a [Launch] makes. It knows where it is written, for [Pass.ReportSetting].
type Setting struct {
	Value string
	at    launch.Position
}

// A Capability is one that a launch adds. Its value is the name, such as SYS_ADMIN, or ALL.
type Capability struct{ Setting }

// A SecurityOption is one --security-opt, such as seccomp with the value unconfined.
type SecurityOption struct {
	Setting
	Name string
}

// A Mount puts something from outside the image at Target. Its value is the source.
type Mount struct {
	Setting
	// Type is that of --mount, such as bind or volume.
	Type, Target string
	ReadOnly     bool
}

// Launch returns how the container is started: by the target's launch, or else by a dev container
// tool that follows the image's label. With neither, it sets nothing.
func (p *Pass) Launch() *Launch { return launchOf(inspect.Of(p).Started()) }

// ReportSetting records a finding at the place of a setting. Its key defaults to its message.
// A setting in the image's label gets the fix that removes it.
func (p *Pass) ReportSetting(s Setting, f Finding) {
	c := inspect.Of(p).Started()
	f.Key = c.Name + " " + cmp.Or(f.Key, f.Message)
	if label, ok := devcontainer.LabelWithout(c.Label, s.at); ok {
		f.Message = "the " + devcontainer.LabelName + " label: " + f.Message
		f.Advice = ""
		f.Fix = &Fix{
			Summary: "removes this setting from the label",
			Warning: "a dev container feature that relied on what its label asked for may stop working",
			Edits:   []edit.Edit{edit.SetLabel{Name: devcontainer.LabelName, Value: label}},
		}
		if id := devcontainer.EngineFeature(s.at); id != "" {
			f.Fix.Summary = "removes the feature " + id + " from the label, with its entrypoint and mounts"
			f.Fix.Warning = ""
			f.Fix.Effect = "use the container engine of that feature"
		}
	} else {
		f.Location = s.at.Location
		f.Local = s.at.Path != ""
	}
	p.Report(f)
}

// Privileged reports whether the container is privileged.
func (l *Launch) Privileged() (Setting, bool) {
	return Setting{at: l.facts().Privileged.At}, l.facts().Privileged.Value
}

// Capabilities returns those that the launch adds.
func (l *Launch) Capabilities() []Capability {
	return convert(l.facts().CapAdd, func(added launch.Setting[capability.Capability]) Capability {
		return Capability{Setting{string(added.Value), added.At}}
	})
}

// SecurityOptions returns the options in the order in which they are given.
func (l *Launch) SecurityOptions() []SecurityOption {
	return convert(l.facts().SecurityOptions, func(o launch.SecurityOption) SecurityOption {
		return SecurityOption{Setting{o.Value, o.At}, o.Name}
	})
}

// Mounts returns what the launch mounts.
func (l *Launch) Mounts() []Mount { return convert(l.facts().Mounts, mountOf) }

func mountOf(m launch.Mount) Mount {
	return Mount{Setting{m.Source, m.At}, string(m.Type), m.Target, m.ReadOnly}
}

// convert never returns nil, which JSON would spell as null.
func convert[From, To any](list []From, each func(From) To) []To {
	result := make([]To, len(list))
	for i, item := range list {
		result[i] = each(item)
	}
	return result
}
