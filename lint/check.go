// Package lint checks whether a coding agent can become root in its container, or change the
// policy that limits its tools, and finds the secrets in an image.
//
// It needs no root and no engine, and never runs anything from the image. Package rules has the
// built-in rules, and package rewrite applies the repairs that findings carry.
package lint

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/inspect"
)

// A Target is what is checked. It needs at least one of Image or Index, Launch and Dockerfile.
// With a Dockerfile, the image is the one that it builds on, and the launch starts what it builds.
type Target struct {
	// Name and Origin are only repeated in the report.
	Name, Origin string
	// At most one of Image and Index is set.
	Image      v1.Image
	Index      v1.ImageIndex
	Launch     *Launch
	Dockerfile *Dockerfile

	factsHandle //nolint:unused // Package inspect reaches it through a promoted method.
}

// factsHandle keeps the embedded field out of the API.
type factsHandle = inspect.FactsHandle //nolint:unused // As above.

func (t Target) imageName() string {
	switch {
	case t.Dockerfile != nil:
		return t.Dockerfile.Base()
	case t.Launch.facts() != nil:
		return t.Launch.Image()
	}
	return ""
}

// Check runs rules on a target. An error means that the check did not finish, and there is then no report.
func Check(ctx context.Context, target Target, rules []*Rule, options Options) (*Report, error) {
	settings, err := options.settings()
	if err != nil {
		return nil, err
	}
	if options.Cache == nil || layer.StoreOf(options.Cache) == nil {
		options.Cache = NewCache("")
	}
	c := checker{rules: rules, options: options, settings: settings}
	check := c.checkTarget
	if target.Dockerfile != nil {
		check = c.checkDockerfile
	}
	results, err := check(ctx, target)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		for i, f := range result.Findings {
			if options.Ignore != nil && (f.Ignored == nil || target.Dockerfile == nil) {
				result.Findings[i].Ignored = f.ignoredBy(options.Ignore)
			}
		}
	}
	return &Report{Schema: Schema, FailOn: options.gate(), Strict: options.Strict, Targets: results}, nil
}

type checker struct {
	rules    []*Rule
	options  Options
	settings inspect.Settings
}

func (c checker) checkTarget(ctx context.Context, target Target) ([]Result, error) {
	input := inspect.Input{Launch: target.Launch.facts(), Settings: c.settings}
	var artifact oci.Artifact
	switch {
	case target.Image != nil && target.Index != nil:
		return nil, errors.New("the target has both an image and an index")
	case target.Image != nil:
		artifact = target.Image
	case target.Index != nil:
		artifact = target.Index
	case target.Launch == nil:
		return nil, errors.New("the target is empty")
	default:
		if err := input.ReadHost(); err != nil {
			return nil, err
		}
		result, err := c.judge(ctx, target, input)
		return []Result{result}, err
	}

	contents, err := oci.Walk(artifact, c.options.Platform, c.settings.Limits)
	if err != nil {
		return nil, err
	}
	input.Documents, err = inspect.ScanDocuments(ctx, contents, c.settings.Limits)
	if err != nil {
		return nil, err
	}
	var results []Result
	for _, member := range contents.Images {
		result, err := c.checkMember(ctx, target, member, input)
		if err != nil && len(contents.Images) > 1 {
			err = fmt.Errorf("%s: %w", member.Platform, err)
		}
		if err != nil {
			return nil, err
		}
		result.IndexDigest = indexDigest(target)
		result.WholeIndex = contents.Whole
		results = append(results, result)
		input.Documents = nil // what all platforms share is reported once
	}
	if n := len(contents.Absent); n > 0 {
		results[0].Notes = append(results[0].Notes, fmt.Sprintf("not checked: %d more in the index, which the source does not hold", n))
	}
	return results, nil
}

func (c checker) checkMember(ctx context.Context, target Target, member oci.Member, input inspect.Input) (Result, error) {
	var err error
	input.Image, err = inspect.Load(ctx, member.Image, layer.StoreOf(c.options.Cache), c.settings.Limits, c.options.Progress)
	if err != nil {
		return Result{}, err
	}
	result, err := c.judgeImage(ctx, target, input)
	if err == nil {
		err = c.fitFixesToLaunches(ctx, input, result.Findings)
	}
	if input.Image.Directory() == nil {
		result.Digest = member.Digest.String()
		result.Platform = member.Platform.String()
	}
	return result, err
}

// indexDigest is empty if the target is no index. One that was walked has a digest.
func indexDigest(target Target) string {
	if target.Index == nil {
		return ""
	}
	digest, _ := target.Index.Digest()
	return digest.String()
}
