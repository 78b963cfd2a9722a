package lint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Dockerfile is a parsed build recipe. A check reads the files that it copies from this machine,
// runs nothing, and never answers no.
type Dockerfile struct {
	dockerfileHandle //nolint:unused // dockerfile.FileOf reaches it through a promoted method.
}

// dockerfileHandle keeps the embedded field out of the API.
type dockerfileHandle = dockerfile.Handle //nolint:unused // As above.

// A Build holds what the command line of a build would say. The zero value is ready to use.
type Build struct {
	Args map[string]string
	// Target names the final stage. The default is the last.
	Target string
	// Context is the directory that COPY reads. The default is the Dockerfile's.
	Context string
}

// ReadDockerfile parses a Dockerfile. Of the options, only Limits and Platform count.
func ReadDockerfile(path string, build Build, options Options) (*Dockerfile, error) {
	settings, err := options.settings()
	if err != nil {
		return nil, err
	}
	file, err := dockerfile.Read(path, dockerfile.Build{Args: build.Args, Target: build.Target, Context: build.Context, Platform: options.Platform}, settings.Limits)
	if err != nil {
		return nil, err
	}
	d := &Dockerfile{}
	dockerfile.SetFile(d, file)
	return d, nil
}

// Base returns the name of the image that the final stage is built on, which is empty for scratch.
// An argument that has no value stands in it as ${NAME}.
func (d *Dockerfile) Base() string { return unknown.Show(dockerfile.FileOf(d).Base) }

// judgeSketch judges the image that a Dockerfile would build.
func (c checker) judgeSketch(ctx context.Context, target Target, file *dockerfile.File) (placer, Result, error) {
	options := dockerfile.Options{User: c.settings.User, Launch: target.Launch.facts(), Store: layer.NewStore(""), Limits: c.settings.Limits}
	var platform string
	if base := cmp.Or[oci.Artifact](target.Image, target.Index); base != nil {
		var err error
		options.Store = layer.StoreOf(c.options.Cache)
		options, platform, err = file.OpenBase(ctx, base, c.options.Platform, options, c.options.Progress)
		if err != nil {
			return placer{}, Result{}, fmt.Errorf("the base image: %w", err)
		}
	}
	sketch, err := file.Sketch(ctx, options)
	if err != nil {
		return placer{}, Result{}, err
	}
	input := inspect.Input{Image: sketch.Image, Launch: options.Launch, Sketch: sketch, Documents: sketch.Documents, Settings: c.settings}
	if input.Launch != nil {
		if err := input.ReadHost(); err != nil {
			return placer{}, Result{}, err
		}
	}
	judged, err := c.judge(ctx, target, input)
	judged.Platform = platform
	return placer{file, sketch, cmp.Or(options.Launch, &launch.Container{}), options.Base != nil}, judged, err
}

func (c checker) checkDockerfile(ctx context.Context, target Target) ([]Result, error) {
	file := dockerfile.FileOf(target.Dockerfile)
	if file == nil {
		return nil, errors.New("a Dockerfile must come from ReadDockerfile")
	}
	p, judged, err := c.judgeSketch(ctx, target, file)
	if err != nil {
		return nil, err
	}

	result := Result{
		Target: judged.Target, Origin: judged.Origin, Platform: judged.Platform,
		Verdict:      judged.Verdict.shown(),
		CodingAgents: []CodingAgent{}, Findings: []Finding{}, Gaps: judged.Gaps, Notes: []string{},
	}
	for _, note := range append(judged.Notes, p.sketch.Notes...) {
		result.Notes = append(result.Notes, secret.Mask(unknown.Show(note)))
	}
	for _, f := range judged.Findings {
		if inLaunch, ok := p.placeInLaunch(f); ok {
			result.Findings = append(result.Findings, inLaunch)
			continue
		}
		if c.options.Ignore != nil { // what is accepted in the image is accepted in its Dockerfile
			f.Ignored = c.options.Ignore(f)
		}
		if placed, ok := p.place(f); ok {
			result.Findings = addPlaced(result.Findings, placed)
		}
	}
	for _, step := range judged.RootPath {
		result.RootPath = append(result.RootPath, p.placeStep(step))
	}
	slices.SortFunc(result.Findings, compareFindings)
	return []Result{result}, nil
}

// shown spells what a sketch does not know as the Dockerfile does.
func (v Verdict) shown() Verdict {
	v.RootReason = unknown.Show(v.RootReason)
	v.PolicyReason = unknown.Show(v.PolicyReason)
	return v
}

// addPlaced lists a secret once, although a later chown copies its file to another layer.
func addPlaced(known []Finding, f Finding) []Finding {
	i := slices.IndexFunc(known, func(k Finding) bool { return f.Secret != nil && k.Fingerprint == f.Fingerprint && k.Line == f.Line })
	if i < 0 {
		return append(known, f)
	}
	if f.Secret.Visible {
		known[i] = f
	}
	return known
}

// A placer moves findings from a sketch to the lines that cause them. Each keeps its fingerprint,
// which so holds no line, and is mostly that of the finding in the built image.
type placer struct {
	file       *dockerfile.File
	sketch     *dockerfile.Sketch
	launch     *launch.Container
	baseOpened bool
}

// placeInLaunch reports whether the launch causes a finding: by a setting, its user, a group or a mount.
func (p placer) placeInLaunch(f Finding) (Finding, bool) {
	user := p.launch.StartsAs().At
	if f.Severity > Low && p.launch.RemoteUser.Value != "" {
		user = p.launch.RemoteUser.At
	} else if p.launch.StartsAs().Value == "" {
		user = launch.Position{}
	}
	// A group that the launch adds has no place in the image.
	added := slices.IndexFunc(p.launch.GroupAdd, func(group launch.Setting[string]) bool {
		return f.Path == "" && f.Secret == nil && group.Value == f.Key && group.At.Path != ""
	})
	switch mount, mounted := p.launch.MountAt(f.Path); {
	case f.Local:
		return f, f.Path != p.file.Path
	case f.AboutUser && user.Path != "":
		f.Location = user.Location
		f.Advice = "name a non-root account here"
	case added >= 0:
		f.Location = p.launch.GroupAdd[added].At.Location
	case mounted && mount.Type != launch.Volume && mount.At.Path != "" && f.Secret == nil:
		f.Message = withPlace(f)
		f.Location = mount.At.Location
	default:
		return f, false
	}
	f.Local = true
	f.Layer = nil
	f.Fix = nil
	f.Message = unknown.Show(f.Message)
	return f, true
}

const secretAdvice = "rotate it; give it to the one command that needs it with RUN --mount=type=secret, or to the agent at launch"

func (p placer) place(f Finding) (_ Finding, ok bool) {
	cause, ok := p.causeOf(f)
	f.Message = withPlace(f)
	f.Advice = adviceFor(f)
	switch {
	case cause.Line > 0:
		f.Layer = nil
	case f.AboutUser:
		cause.Line = p.file.BaseLine
	case p.baseOpened && (f.Path != "" || f.Secret != nil):
		cause.Line = p.file.BaseLine
		f.Message = "in the base image, " + f.Message
	case f.Severity == Low && f.Path != "":
		return f, false // it is about the stand-in for the base
	default:
		cause.Line = cmp.Or(p.sketch.UserLine(), p.file.BaseLine)
		f.Layer = nil
	}
	if cause.Doubtful {
		f.Message += "; this depends on a condition that only the build can decide"
	}
	f.Location = edit.Location{Path: p.file.Path, Line: cause.Line}
	f.Local = true
	f.Fix = nil
	f.Message = unknown.Show(f.Message)
	f.Evidence = unknown.Show(f.Evidence)
	f.Advice = unknown.Show(f.Advice)
	return f, ok
}

// withPlace returns a message that names the finding's place in the image.
func withPlace(f Finding) string {
	if f.Local || f.Path == "" || strings.HasPrefix(f.Message, f.Place()+" ") {
		return f.Message
	}
	return f.Place() + ": " + f.Message
}

func (p placer) causeOf(f Finding) (_ dockerfile.Cause, report bool) {
	switch {
	case f.Local:
		return dockerfile.Cause{Line: f.Line}, true
	case f.Secret != nil:
		return p.sketch.CauseOfSecret(f.Secret.Kind, f.Location, f.layerIndex(), f.Secret.Visible)
	case f.AboutUser:
		return dockerfile.Cause{Line: p.sketch.UserLine()}, true
	case f.Path == "":
		return p.sketch.CauseOfLabel(f.Evidence), true
	}
	return p.sketch.CauseOf(f.Location), true
}

// placeStep moves a step of the path to root to the line that allows it, if one does.
func (p placer) placeStep(step Step) Step {
	step.Account = unknown.Show(step.Account)
	step.Message = unknown.Show(step.Message)
	step.Path = unknown.Show(step.Path)
	if line := p.sketch.CauseOf(step.Location).Line; !step.Local && step.Path != "" && line > 0 {
		step.Location = edit.Location{Path: p.file.Path, Line: line}
		step.Local = true
	}
	return step
}

func adviceFor(f Finding) string {
	switch {
	case f.Secret != nil && f.Severity > Low:
		return secretAdvice
	case f.AboutUser && f.Severity > Low:
		return "end the stage with USER and a non-root account"
	case f.Fix != nil && f.Severity > Low:
		return strings.TrimSuffix("in the built image, fix "+f.Fix.Summary+"; "+f.Advice, "; ")
	}
	return f.Advice
}
