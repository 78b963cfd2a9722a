package repair

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/dockerfile"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
)

// A Proposal is new content for some of the user's files. Only a check of them tells whether it is of use.
type Proposal struct {
	// Ends are the findings that it is meant to end.
	Ends    []lint.Finding
	Changes userfile.Changes
	// Summary completes "fix ...", and Warning is what the user must know once it is made.
	Summary, Warning string
	// Withheld, if set, says why there are no changes.
	Withheld string
}

// A Recipe is a Dockerfile that was checked, with all that bears on its repair.
type Recipe struct {
	// Target, Rules and Options are those of the check, and Findings what it found.
	Target   lint.Target
	Rules    []*lint.Rule
	Options  lint.Options
	Findings []lint.Finding
	Limits   limit.Set
	// Launches are all that build the Dockerfile. No repair may break the start-up of one.
	Launches []*launch.Container
	// MayEdit reports whether a file of the build context may be changed.
	MayEdit func(name string) bool

	file      *dockerfile.File
	sketching dockerfile.Options
	sketch    *dockerfile.Sketch
}

// Proposals yields the ways to end some of the findings, the least intrusive first.
func (r *Recipe) Proposals(ctx context.Context, wanted []lint.Finding) iter.Seq[Proposal] {
	return func(yield func(Proposal) bool) {
		if err := r.open(ctx); err != nil {
			yield(withheld(wanted, err))
			return
		}
		var others []lint.Finding
		for _, f := range wanted {
			if !f.AboutUser {
				others = append(others, f)
			} else if !r.proposeUser(ctx, f, yield) {
				return
			}
		}
		// One repair that start-up cannot bear must not hold back the rest, so a batch that fails is halved.
		for batches := [][]lint.Finding{others}; len(batches) > 0 && len(others) > 0; batches = batches[1:] {
			batch := batches[0]
			if ctx.Err() != nil || !r.proposeFor(ctx, batch, yield) {
				return
			}
			if half := len(batch) / 2; half > 0 {
				batches = append(batches, batch[:half], batch[half:])
			}
		}
	}
}

func (r *Recipe) open(ctx context.Context) (err error) {
	if r.sketch != nil {
		return nil
	}
	r.file = dockerfile.FileOf(r.Target.Dockerfile)
	base := cmp.Or[oci.Artifact](r.Target.Image, r.Target.Index)
	if base == nil || r.Options.Cache == nil {
		r.Options.Cache = lint.NewCache("")
	}
	r.sketching = dockerfile.Options{User: r.Options.User, Store: layer.StoreOf(r.Options.Cache), Limits: r.Limits}
	if r.Target.Launch != nil {
		r.sketching.Launch = inspect.LaunchOf(r.Target.Launch)
	}
	if base != nil {
		r.sketching, _, err = r.file.OpenBase(ctx, base, r.Options.Platform, r.sketching, nil)
		if err != nil {
			return err
		}
	}
	r.sketch, err = r.file.Sketch(ctx, r.sketching)
	return err
}

func withheld(findings []lint.Finding, cause error) Proposal {
	return Proposal{Ends: findings, Withheld: secret.Mask(unknown.Show(cause.Error()))}
}

func (r *Recipe) proposeUser(ctx context.Context, f lint.Finding, yield func(Proposal) bool) bool {
	ends := []lint.Finding{f}
	for _, repair := range r.sketch.UserRepairs(r.Options.User) {
		if heirs := r.file.Heirs(); len(heirs) > 0 {
			const reason = "the stage at line %d is built on this one; add USER to a last stage of its own"
			return yield(withheld(ends, fmt.Errorf(reason, heirs[0].FinalLine())))
		}
		if repair.Content != nil && !yield(r.unlessItBreaks(ctx, ends, repair.Summary, r.changeTo(repair.Content))) {
			return false
		}
	}
	return r.proposeFor(ctx, ends, yield) // an entrypoint that needs root can still be made to drop
}

// MaxSingly is the number of findings past which all are closed together, at the end. Each single edit costs
// several checks of the whole file.
const MaxSingly = 8

// proposeFor yields the edits of the findings' own lines, and then the one that closes all at the end.
func (r *Recipe) proposeFor(ctx context.Context, findings []lint.Finding, yield func(Proposal) bool) bool {
	g, err := r.goalFor(ctx, findings)
	if err != nil {
		return yield(withheld(findings, err))
	}
	defer g.result.Close()
	if len(g.ends) == 0 {
		return true
	}
	for _, f := range g.ends {
		if len(g.ends) > MaxSingly {
			break
		}
		for _, repair := range r.file.Repairs(g.faultOf(ctx, f)) {
			changes := r.changeTo(repair.Content)
			if r.leadsTo(ctx, changes, g) && !yield(r.unlessItBreaks(ctx, []lint.Finding{f}, repair.Summary, changes)) {
				return false
			}
		}
	}
	changes, err := r.closing(ctx, g)
	if err != nil {
		return yield(withheld(g.ends, err))
	}
	p := r.unlessItBreaks(ctx, g.ends, g.summary(), changes)
	p.Warning = strings.Trim(p.Warning+"; "+g.warning(), "; ")
	return yield(p)
}

func (r *Recipe) changeTo(content []byte) userfile.Changes {
	return userfile.Changes{userfile.Canonical(r.file.Path): {Before: r.file.Content(), After: content}}
}

func (r *Recipe) sketchWith(ctx context.Context, changes userfile.Changes) (*dockerfile.Sketch, error) {
	file, err := r.file.With(changes.Drafts())
	if err != nil {
		return nil, err
	}
	return file.Sketch(ctx, r.sketching)
}

// leadsTo reports whether changes do only what the goal does. One that cannot be judged proves nothing.
func (r *Recipe) leadsTo(ctx context.Context, changes userfile.Changes, g *goal) bool {
	after, err := r.sketchWith(ctx, changes)
	if err != nil {
		return false
	}
	lies, err := after.LiesOnTheWay(ctx, r.sketch, g.image)
	return lies && err == nil
}

// closing reaches a goal with no change to any step of the build, which so keeps all that it had.
func (r *Recipe) closing(ctx context.Context, g *goal) (userfile.Changes, error) {
	changes, atSource, err := r.sourceEdits(ctx, g)
	if err != nil {
		return nil, err
	}
	w := &writer{sketch: r.sketch, atSource: atSource}
	if err := w.render(ctx, r.sketch.Image.Config, g.image, len(r.sketch.Image.Layers), nil); err != nil || w.Len() == 0 {
		return changes, err
	}
	if line := r.file.NeedAfterEnd(); line > 0 {
		const reason = "line %d is built on this stage, and may need it as it is; give the agent a last stage of its own"
		return nil, fmt.Errorf(reason, line)
	}
	content, err := r.sketch.Ending("# Close what is left open to the agent.\n"+w.String(), w.changed)
	if err != nil {
		return nil, err
	}
	maps.Copy(changes, r.changeTo(content))
	after, err := r.sketchWith(ctx, changes)
	if err == nil && after.Image.Config.User != g.image.Config.User {
		err = errors.New("the variable in USER changes after that line; end the stage with USER")
	}
	return changes, err
}

// sourceEdits gives the files of the build context the content that their copies have in the goal.
// It also returns those copies.
func (r *Recipe) sourceEdits(ctx context.Context, g *goal) (changes userfile.Changes, copies map[string]bool, err error) {
	err = inspect.RunUntilAllLoaded(ctx, []*inspect.Image{r.sketch.Image, g.image}, func() error {
		changes = userfile.Changes{}
		sources := map[string]string{}
		var disputed []string
		for _, name := range g.changedFiles() {
			source, ok := r.sketch.SourceOf(name)
			if !ok || !r.MayEdit(source) {
				continue
			}
			before, failure := r.sketch.Image.Tree.ReadFile(name)
			after, err := g.image.Tree.ReadFile(name)
			if err := errors.Join(failure, err); err != nil {
				return err
			}
			source = userfile.Canonical(source)
			if other, ok := changes[source]; ok && !bytes.Equal(other.After, after) {
				disputed = append(disputed, source)
			}
			changes[source] = userfile.Change{Before: before, After: after}
			sources[name] = source
		}
		copies = map[string]bool{}
		for name, source := range sources {
			copies[name] = !slices.Contains(disputed, source)
			if !copies[name] || bytes.Equal(changes[source].Before, changes[source].After) {
				delete(changes, source)
			}
		}
		return nil
	})
	return changes, copies, err
}
