// Package targets turns the arguments of the check command into checks.
//
// The library checks an image that it is handed, but a user types a name. This package tells what
// kind of thing the name is, reads it, opens the images that it refers to, and calls the library
// once for each agent. One target that fails does not stop the others.
package targets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/kube"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// A Checker checks targets with one set of options.
type Checker struct {
	Rules  []*lint.Rule
	Lint   lint.Options
	Images transport.Options
	Build  lint.Build
	// Services are the compose services that the user names as agents.
	Services []string
	// SkipImages leaves unopened the images that a file or a command names.
	SkipImages bool
	// Rehearse finds out whether fix would write an image that fails.
	Rehearse bool
	// Done receives each outcome as soon as it is known.
	Done func(Outcome)

	// given are the manifests that are judged together.
	given []kube.File
	memo  *memo
	// repository is set for the files that were found in a directory.
	repository *repository
	// opened is set while a file is repaired, and keeps its images open from round to round.
	opened map[string]opening
	// drafts are read in place of the files.
	drafts userfile.Drafts
	// roots are the directories in which a repair may change files.
	roots []string
}

// An Outcome is what came of one target, or of one agent in it: results, or else an error.
type Outcome struct {
	Name    string
	Results []lint.Result
	Err     error
	// Notes are about the run, and belong to no result.
	Notes []string
	// Source is set if the target is itself an image.
	Source *transport.Source
	// Stops says why fix would not write such an image, although each finding has a repair.
	Stops []string
	// RepairsInPlace is set for a file system whose every failing finding fix would repair.
	RepairsInPlace bool

	gate lint.Severity
	// indirect is set if the user did not name the file, but a launch did.
	indirect bool
	// dockerfile is set if one was judged, and its repair is wanted.
	dockerfile *checkedDockerfile
	// container is the launch that was judged, if its repair is wanted.
	container *launch.Container
}

// Check checks what an argument names.
func (c Checker) Check(ctx context.Context, name string) {
	if c.Lint.RepairFiles && IsFiles(name) {
		c.suggest(ctx, name)
		return
	}
	for _, u := range c.unitsOf(ctx, name) {
		u.Done = func(o Outcome) { u.deliver(ctx, o, c.Done) }
		u.run(ctx)
	}
}

func (u unit) run(ctx context.Context) {
	if err := u.check(ctx); err != nil {
		u.Done(Outcome{Name: u.name, Err: err})
	}
}

func (u unit) check(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if u.err != nil {
		return u.err
	}
	c := u.Checker
	name := u.name
	switch u.kind {
	case manifests:
		return c.checkManifests(ctx, name)
	case image:
		if c.pipeNamed(name).holdsManifests() {
			return c.checkManifests(ctx, name)
		}
		return c.checkImage(ctx, name)
	case dockerfile:
		return c.checkDockerfile(ctx, name)
	case composeFile:
		return c.checkCompose(ctx, name)
	case devContainerFile:
		return c.checkDevContainer(ctx, name)
	case kitFile:
		return c.checkKit(ctx, name)
	case rootFS:
		return c.checkRootFS(ctx, name)
	case liveContainer:
		return c.checkLive(ctx, name)
	default:
		return fault.WithHint(errors.New("the file is no image, Dockerfile, compose file, devcontainer.json, kit or Kubernetes manifest"),
			"for an image, give an archive from docker save, an OCI layout or its tar")
	}
}

// Open opens the named image into target. The caller closes the source once it is checked.
func Open(ctx context.Context, name string, options transport.Options, target *lint.Target) (*transport.Source, error) {
	source, err := transport.Open(ctx, name, options)
	if err != nil {
		return nil, err
	}
	setImage(target, source)
	return source, nil
}

func setImage(target *lint.Target, source *transport.Source) {
	target.Origin = source.Origin
	switch artifact := source.Artifact.(type) {
	case v1.ImageIndex:
		target.Index = artifact
	case v1.Image:
		target.Image = artifact
	}
}

// An opening is what came of opening an image.
type opening struct {
	source *transport.Source
	err    error
}

// open is [Open] for an image that a file names. The caller releases it once it is checked.
func (c Checker) open(ctx context.Context, name string, target *lint.Target) (release func(), err error) {
	key := fmt.Sprint(name, c.Images.Platform)
	o, known := c.opened[key]
	if !known {
		o.source, o.err = transport.Open(ctx, name, c.Images)
	}
	release = func() { o.source.Close() }
	if c.opened != nil {
		c.opened[key] = o
		release = func() {}
	}
	if o.err != nil {
		return nil, o.err
	}
	setImage(target, o.source)
	return release, nil
}

func (c Checker) judge(ctx context.Context, target lint.Target) Outcome {
	report, err := lint.Check(ctx, target, c.Rules, c.Lint)
	if err != nil {
		return Outcome{Name: target.Name, Err: err}
	}
	return Outcome{Name: target.Name, Results: report.Targets, gate: report.FailOn}
}

func (c Checker) checkImage(ctx context.Context, name string) error {
	target := lint.Target{Name: name}
	if p := c.pipeNamed(name); p != nil { // Its start was read already.
		name = stdin
		c.Images.Stdin = p.archive
	}
	source, err := Open(ctx, name, c.Images, &target)
	if err != nil {
		return err
	}
	defer source.Close()
	outcome := c.judge(ctx, target)
	outcome.Source = source
	if report := (&lint.Report{FailOn: outcome.gate, Targets: outcome.Results}); c.Rehearse && isRepairable(report) {
		c.Lint.Launches = c.StartsHere(ctx, target.Name).Launches
		outcome.Stops, err = rewrite.Rehearse(ctx, target, report, c.Rules, c.Lint)
		if err != nil { // The check itself is finished, and stands.
			outcome.Stops = []string{err.Error()}
		}
	}
	c.Done(outcome)
	return nil
}

// isRepairable reports whether a check fails, and only on findings that have a repair.
func isRepairable(report *lint.Report) bool {
	return !report.Passed() && !slices.ContainsFunc(report.Targets, func(t lint.Result) bool {
		return slices.ContainsFunc(t.Findings, func(f lint.Finding) bool { return f.Fails(report.FailOn) && f.Fix == nil })
	})
}

// offerToSkip adds to the hint of err. It does not wrap err, whose own hint would win.
func offerToSkip(err error, rest string) error {
	hint := strings.TrimPrefix(fault.Hint(err)+"; --skip-images judges the "+rest+" alone", "; ")
	return imageError{fault.WithHint(errors.New(err.Error()), "%s", hint)}
}
