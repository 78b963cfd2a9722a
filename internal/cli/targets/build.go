package targets

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/repair"
	recipe "github.com/imgharden/imgharden/internal/dockerfile"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint"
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

// checkWithDockerfile judges a launch together with its Dockerfile, if that lies in the same directory.
// It reports false if the launch is still to be judged alone.
func (c Checker) checkWithDockerfile(
	ctx context.Context, target lint.Target, container *launch.Container,
) (Outcome, bool) {
	name, found := c.repository.dockerfileOf(container)
	if !found || c.takePlatformOf(container) != nil {
		return Outcome{}, false
	}
	c.repository.judged[name], c.Build = true, c.buildOf(container)
	outcome := c.judgeDockerfile(ctx, name, target, "")
	if outcome.Err != nil {
		outcome.Name = name
		c.Done(outcome)
		return Outcome{}, false
	}
	outcome.Results[0].Notes = slices.Insert(outcome.Results[0].Notes, 0, "judged together with "+name)
	return outcome, true
}

// judgeUnbuilt judges a launch whose image is not opened, and notes gap if it is judged alone. Only a
// policy can answer for a denied tool, so the Dockerfile that the launch builds is then read for one.
func (c Checker) judgeUnbuilt(ctx context.Context, target lint.Target, container *launch.Container, gap string) Outcome {
	denied, _ := agent.ParseDenials(c.Lint.Deny...) // The check reports a bad word.
	needsPolicy := func(word deny.Word) bool { return word == deny.All || word != deny.Peers && agent.IsPolicyWord(word) }
	if container.Dockerfile != "" && !c.Lint.RepairFiles && slices.ContainsFunc(denied, needsPolicy) {
		c.Build = c.buildOf(container)
		if outcome := c.judgeDockerfile(ctx, container.Dockerfile, target, ""); outcome.Err == nil {
			outcome.Results[0].Notes = slices.Insert(outcome.Results[0].Notes, 0, "judged together with "+container.Dockerfile)
			return outcome
		}
	}
	if gap != "" {
		container.Gaps.Add(container.At.Location, "%s", gap)
	}
	return c.judge(ctx, target)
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
	build := recipe.Build{Args: c.Build.Args, Target: c.Build.Target, Context: c.Build.Context, Platform: c.Lint.Platform, Drafts: c.drafts}
	file, err := recipe.Read(name, build, c.Images.Limits)
	if err != nil {
		return Outcome{Name: name, Err: err}
	}
	target.Dockerfile = &lint.Dockerfile{}
	recipe.SetFile(target.Dockerfile, file)
	if base := target.Dockerfile.Base(); base != "" && !c.SkipImages {
		release, err := c.openBase(ctx, base, &target)
		if err != nil {
			return Outcome{Name: name, Err: offerToSkip(err, "Dockerfile")}
		}
		defer release()
	}
	outcome := c.judge(ctx, target)
	if outcome.Err == nil && c.Lint.RepairFiles {
		outcome.dockerfile = &checkedDockerfile{name: name, withheld: withheld, Recipe: repair.Recipe{
			Target: target, Rules: c.Rules, Options: c.Lint, Findings: outcome.Results[0].Findings, Limits: c.Images.Limits,
			Launches: c.launchesAround(ctx, name),
			MayEdit:  func(source string) bool { return c.repository.mayEdit(source, name) },
		}}
	}
	return outcome
}

// A checkedDockerfile is one that may be repaired.
type checkedDockerfile struct {
	repair.Recipe
	name string
	// withheld, if set, says why no line may change.
	withheld string
}

func (c Checker) openBase(ctx context.Context, base string, target *lint.Target) (release func(), err error) {
	if base == "-" || strings.Contains(base, "${") {
		err := fmt.Errorf("the base %s is not the name of an image", base)
		return nil, fault.WithHint(err, "give its arguments with --build-arg")
	}
	release, err = c.open(ctx, base, target)
	if err != nil {
		return nil, fmt.Errorf("the base %s: %w", base, err)
	}
	target.Origin = "base " + base + " (" + target.Origin + ")"
	return release, nil
}

// launchesAround returns the launches that build a Dockerfile. Besides those of a directory, they are
// sought in the usual files above it, up to the top of its repository.
func (c Checker) launchesAround(ctx context.Context, name string) []*launch.Container {
	launches := c.repository.launchesOf(name)
	for dir := filepath.Dir(userfile.Canonical(name)); ; dir = filepath.Dir(dir) {
		for _, match := range launchFilesIn(dir) {
			if file := userfile.FromHere(filepath.Join(dir, match)); !c.repository.holds(file) {
				launches = append(launches, building(name, c.containersOf(ctx, file, kindOfFound(file)))...)
			}
		}
		if isTopOfRepository(dir) || dir == filepath.Dir(dir) {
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
