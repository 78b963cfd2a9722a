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
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Dockerfile is a parsed build recipe. A check reads the files that it copies from this machine,
// runs nothing, and gives no verdict.
type Dockerfile struct{ file *dockerfile.File }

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
	return &Dockerfile{file}, nil
}

// WithContent returns the same build of the Dockerfile with other text, as an edit would leave it.
func (d *Dockerfile) WithContent(content []byte) (*Dockerfile, error) {
	file, err := d.file.With(content)
	if err != nil {
		return nil, err
	}
	return &Dockerfile{file}, nil
}

// Base returns the name of the image that the final stage is built on, which is empty for scratch.
// An argument that has no value stands in it as ${NAME}.
func (d *Dockerfile) Base() string { return unknown.Show(d.file.Base) }

func (c checker) checkDockerfile(ctx context.Context, target Target) ([]Result, error) {
	file := target.Dockerfile.file
	if file == nil || target.Launch != nil {
		return nil, errors.New("a Dockerfile must come from ReadDockerfile, and takes no launch")
	}
	options := dockerfile.Options{User: c.settings.User, Store: layer.NewStore(""), Limits: c.settings.Limits}
	base, err := c.baseOf(target, file)
	if err == nil && base.Image != nil {
		options.Store = layer.StoreOf(c.options.Cache)
		options.Base, err = inspect.Load(ctx, base.Image, options.Store, c.settings.Limits, c.options.Progress)
	}
	if err != nil {
		return nil, fmt.Errorf("the base image: %w", err)
	}
	judgeSketch := func(file *dockerfile.File) (*dockerfile.Sketch, Result, error) {
		sketch, err := file.Sketch(ctx, options)
		if err != nil {
			return nil, Result{}, err
		}
		judged, err := c.judge(ctx, target, inspect.Input{Image: sketch.Image, Sketched: true, Documents: sketch.Documents, Settings: c.settings})
		return sketch, judged, err
	}
	sketch, judged, err := judgeSketch(file)
	if err != nil {
		return nil, err
	}

	const reason = "only the built image gives a verdict"
	result := Result{
		Target: judged.Target, Origin: judged.Origin, Platform: base.Platform.String(),
		Verdict:      Verdict{Unknown, reason, Unknown, reason, Unknown, inspect.NoLaunch, judged.Verdict.HostDenied},
		CodingAgents: []CodingAgent{}, Findings: []Finding{}, Gaps: judged.Gaps, Notes: []string{},
	}
	for _, note := range append(judged.Notes, sketch.Notes...) {
		result.Notes = append(result.Notes, secret.Mask(unknown.Show(note)))
	}
	p := placer{file, sketch, options.Base != nil}
	for _, f := range judged.Findings {
		if c.options.Ignore != nil { // what is accepted in the image is accepted in its Dockerfile
			f.Ignored = c.options.Ignore(f)
		}
		if placed, ok := p.place(f); ok {
			if c.options.RepairFiles && placed.Fails(c.options.gate()) {
				placed = mender{p, judged, c.settings.User, judgeSketch}.mend(f, placed)
			}
			result.Findings = addPlaced(result.Findings, placed)
		}
	}
	slices.SortFunc(result.Findings, compareFindings)
	return []Result{result}, nil
}

// baseOf returns the one platform of the target's image that a build would take, if there is an image.
func (c checker) baseOf(target Target, file *dockerfile.File) (oci.Member, error) {
	var artifact oci.Artifact = target.Index
	if target.Image != nil {
		artifact = target.Image
	} else if target.Index == nil {
		return oci.Member{}, nil
	}
	platform := cmp.Or(c.options.Platform, file.Platform)
	contents, err := oci.Walk(artifact, platform, c.settings.Limits)
	if err == nil && platform == nil && len(contents.Images) > 1 {
		contents, err = oci.Walk(artifact, dockerfile.HostPlatform(), c.settings.Limits)
	}
	if err != nil {
		return oci.Member{}, err
	}
	return contents.Images[0], nil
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
	baseOpened bool
}

const secretAdvice = "rotate it; give it to the one command that needs it with RUN --mount=type=secret, or to the agent at launch"

func (p placer) place(f Finding) (_ Finding, ok bool) {
	cause, ok := p.causeOf(f)
	if !f.Local && f.Path != "" {
		f.Message = f.Place() + ": " + f.Message
	}
	f.Advice = adviceFor(f)
	switch {
	case cause.Line > 0:
		f.Layer = nil
	case f.AboutUser:
		cause.Line, f = p.file.BaseLine, p.inheritedUser(f)
	case p.baseOpened && (f.Path != "" || f.Secret != nil):
		cause.Line, f.Message = p.file.BaseLine, "in the base image, "+f.Message
	case f.Severity == Low && f.Path != "":
		return f, false // it is about the stand-in for the base
	default:
		cause.Line, f.Layer = cmp.Or(p.sketch.UserLine(), p.file.BaseLine), nil
	}
	if cause.Doubtful {
		f.Message += "; this depends on a condition that only the build can decide"
	}
	f.Location, f.Local, f.Fix = edit.Location{Path: p.file.Path, Line: cause.Line}, true, nil
	f.Message, f.Evidence, f.Advice = unknown.Show(f.Message), unknown.Show(f.Evidence), unknown.Show(f.Advice)
	return f, ok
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

// inheritedUser words the finding of an image without a USER of its own.
func (p placer) inheritedUser(f Finding) Finding {
	if !p.sketch.UserIsKnown() {
		f.Severity, f.Message = min(f.Severity, Medium), "no USER is set, so the image has that of its base, which may be root"
	}
	return f
}

func adviceFor(f Finding) string {
	switch {
	case f.Secret != nil && f.Severity > Low:
		return secretAdvice
	case f.AboutUser && f.Severity > Low:
		return "end the stage with USER and an ordinary account"
	case f.Fix != nil && f.Severity > Low:
		return strings.TrimSuffix("in the built image, fix "+f.Fix.Summary+"; "+f.Advice, "; ")
	}
	return f.Advice
}
