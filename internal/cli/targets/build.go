package targets

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/base/worktree"
	"github.com/imgharden/imgharden/internal/cli/repair"
	recipe "github.com/imgharden/imgharden/internal/dockerfile"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// checkDockerfile checks a Dockerfile by itself, unless it was judged with an agent's launch.
func (c Checker) checkDockerfile(ctx context.Context, name string) error {
	if c.repository != nil && c.repository.judged[name] {
		return nil
	}
	var withheld string
	if others := c.repository.launchesOf(name); len(others) > 0 {
		c.Build = c.buildOf(others[0])
		withheld = "no agent's service builds this file; name the service with --service, or the file by itself"
	}
	c.Done(c.judgeDockerfile(ctx, name, lint.Target{Name: name}, withheld))
	return nil
}

// checkWithDockerfile judges a launch together with its Dockerfile. It reports false if the launch is
// still to be judged alone.
func (c Checker) checkWithDockerfile(
	ctx context.Context, target lint.Target, container *launch.Container,
) (Outcome, bool) {
	if container.Dockerfile == "" || c.takePlatformOf(container) != nil {
		return Outcome{}, false
	}
	c.Build = c.buildOf(container)
	name := c.repository.dockerfileOf(container)
	var outcome Outcome
	if inline := container.Build.Inline; inline.Value != "" {
		name = target.Name
		outcome = c.judgeInline(ctx, inline, target)
	} else {
		outcome = c.judgeDockerfile(ctx, name, target, "")
		if c.repository != nil {
			c.repository.judged[name] = true
		}
		if outcome.Err == nil {
			outcome.Results[0].Notes = slices.Insert(outcome.Results[0].Notes, 0, "judged together with "+name)
		}
	}
	if outcome.Err != nil {
		outcome.Name = name
		outcome.indirect = true
		c.Done(outcome)
	}
	return outcome, outcome.Err == nil
}

// judgeInline moves the findings of a Dockerfile that a launch holds to their lines in the launch's file.
func (c Checker) judgeInline(ctx context.Context, inline launch.Setting[string], target lint.Target) Outcome {
	const name = "dockerfile_inline"
	place := func(at *edit.Location) {
		switch {
		case at.Path != name:
		case inline.At.Line == 0: // The text only stands in for an image.
			*at = inline.At.Location
		default:
			*at = edit.Location{Path: inline.At.Path, Line: inline.At.Line + at.Line - 1}
		}
	}
	if ignore := c.Lint.Ignore; ignore != nil {
		c.Lint.Ignore = func(f lint.Finding) *lint.Ignored {
			place(&f.Location)
			return ignore(f)
		}
	}
	file, err := recipe.Parse(name, []byte(inline.Value), c.recipeBuild())
	if err != nil {
		return Outcome{Err: fmt.Errorf("%s: %w", name, err)}
	}
	outcome := c.judgeParsed(ctx, file, &target)
	for _, result := range outcome.Results {
		for i := range result.Findings {
			place(&result.Findings[i].Location)
		}
		for i := range result.RootPath {
			place(&result.RootPath[i].Location)
		}
	}
	return outcome
}

func (c Checker) recipeBuild() recipe.Build {
	return recipe.Build{
		Args: c.Build.Args, Target: c.Build.Target, Context: c.Build.Context,
		Platform: c.Lint.Platform, Drafts: c.drafts,
	}
}

// buildOf lays the user's flags over what a launch tells the builder.
func (c Checker) buildOf(container *launch.Container) lint.Build {
	b := lint.Build{Args: map[string]string{}}
	maps.Copy(b.Args, container.Build.Args)
	maps.Copy(b.Args, c.Build.Args)
	b.Target = cmp.Or(c.Build.Target, container.Build.Target)
	b.Context = cmp.Or(c.Build.Context, container.Build.Context)
	return b
}

func (c Checker) judgeDockerfile(ctx context.Context, name string, target lint.Target, withheld string) Outcome {
	file, err := recipe.Read(name, c.recipeBuild(), c.Images.Limits)
	if err != nil {
		return Outcome{Name: name, Err: err}
	}
	outcome := c.judgeParsed(ctx, file, &target)
	if outcome.Err == nil && c.Lint.RepairFiles {
		if err := userfile.MayChange(name, c.roots...); err != nil {
			withheld = err.Error()
		}
		outcome.dockerfile = &checkedDockerfile{name: name, withheld: withheld, Recipe: repair.Recipe{
			Target: target, Rules: c.Rules, Options: c.Lint, Findings: outcome.Results[0].Findings, Limits: c.Images.Limits,
			Launches: c.launchesAround(ctx, name),
			MayEdit: func(source string) bool {
				return userfile.MayChange(source, c.roots...) == nil && c.repository.mayEdit(source, name)
			},
		}}
	}
	return outcome
}

// judgeParsed completes the target with the Dockerfile and its base.
func (c Checker) judgeParsed(ctx context.Context, file *recipe.File, target *lint.Target) Outcome {
	target.Dockerfile = &lint.Dockerfile{}
	recipe.SetFile(target.Dockerfile, file)
	base := target.Dockerfile.Base()
	if base == "" || c.SkipImages {
		return c.judge(ctx, *target)
	}
	if base == "-" || strings.Contains(base, "${") {
		err := fmt.Errorf("the base %s is not the name of an image", base)
		hinted := fault.WithHint(err, "give its arguments with --build-arg; --skip-images judges the Dockerfile alone")
		return Outcome{Name: file.Path, Err: hinted}
	}
	release, err := c.open(ctx, base, target)
	if err != nil {
		return Outcome{Name: file.Path, Err: offerToSkip(fmt.Errorf("the base %s: %w", base, err), "Dockerfile")}
	}
	defer release()
	target.Origin = "base " + base + " (" + target.Origin + ")"
	return c.judge(ctx, *target)
}

// A checkedDockerfile is one that may be repaired.
type checkedDockerfile struct {
	repair.Recipe
	name string
	// withheld, if set, says why no line may change.
	withheld string
}

// launchesAround returns the launches that build a Dockerfile. Besides those of a directory, they are
// sought in the usual files above it, up to the top of its repository.
func (c Checker) launchesAround(ctx context.Context, name string) []*launch.Container {
	launches := c.repository.launchesOf(name)
	for dir := filepath.Dir(userfile.Canonical(name)); ; dir = filepath.Dir(dir) {
		for _, match := range launchFilesIn(dir) {
			if file := userfile.FromHere(filepath.Join(dir, match)); !c.repository.holds(file) {
				launches = append(launches, building(name, c.containersOf(ctx, file, c.kindOfFound(file)))...)
			}
		}
		if worktree.IsTop(dir) || dir == filepath.Dir(dir) {
			return launches
		}
	}
}

func building(dockerfile string, containers []*launch.Container) []*launch.Container {
	dockerfile = userfile.Canonical(dockerfile)
	return slices.DeleteFunc(slices.Clone(containers), func(c *launch.Container) bool {
		return c.Dockerfile == "" || userfile.Canonical(c.Dockerfile) != dockerfile
	})
}
