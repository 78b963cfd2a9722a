// Package rewrite applies the repairs that findings carry, and checks the result.
//
// Privileges are repaired in one appended layer. A secret is removed from the layer that holds it.
// Every other layer stays as it is, and the same input gives the same digest.
package rewrite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint"
)

// Options adjust [Harden]. The zero value is ready to use.
type Options struct {
	// What a check with these options fails on is repaired. Their User becomes the image's user,
	// and is created if need be.
	lint.Options
	// Policies are installed in place of the image's own.
	Policies []Policy
	// Remove lists absolute paths that are dropped from every layer.
	Remove []string
	// Force gives an image although findings remain or start-up would break.
	Force bool
}

// A Policy is a managed policy of the user's for one coding agent.
type Policy struct {
	// Agent is an ID such as "claude", and Name the file's name, for messages.
	Agent, Name string
	Content     []byte
}

// Harden repairs what rules find in the target's image or index, and checks again until nothing is
// left that can be repaired. It changes and publishes nothing: the new image is in the result,
// and reads its unchanged layers from the source. With a launch in the target, the image is repaired for
// the account and the commands of that launch, and findings in the launch itself remain.
func Harden(ctx context.Context, target lint.Target, rules []*lint.Rule, options Options) (*Result, error) {
	h, err := newHardener(target, rules, options)
	if err != nil {
		return nil, err
	}
	if err := h.run(ctx, target); err != nil {
		h.result.Close()
		return nil, err
	}
	return h.result, nil
}

func newHardener(target lint.Target, rules []*lint.Rule, options Options) (*hardener, error) {
	if target.Dockerfile != nil || target.Image == nil && target.Index == nil {
		return nil, errors.New("only an image can be hardened, not a launch or a Dockerfile")
	}
	if err := options.validate(); err != nil {
		return nil, err
	}
	if options.Cache == nil || layer.StoreOf(options.Cache) == nil {
		options.Cache = lint.NewCache("")
	}
	h := &hardener{
		Options: options, rules: rules, launch: target.Launch, limits: limit.Set{}, removed: map[string]bool{},
		result: &Result{Notes: []string{}, suspected: map[*lint.Launch][]string{}},
	}
	h.RepairFiles = false // Those fixes are not for the image.
	for name, value := range options.Limits {
		h.limits[limit.Name(name)] = value
	}
	return h, nil
}

func artifactOf(target lint.Target) oci.Artifact {
	if target.Image != nil {
		return target.Image
	}
	return target.Index
}

func (o Options) validate() error {
	for _, name := range o.Remove {
		if !strings.HasPrefix(name, "/") || layer.CleanPath(name) == "/" {
			return fault.WithHint(fmt.Errorf("cannot remove %q", name), "give the absolute path of a file or directory in the image")
		}
	}
	return validatePolicies(o.Policies)
}

type hardener struct {
	Options
	rules []*lint.Rule
	// launch, if set, is how the image is judged to start.
	launch *lint.Launch
	limits limit.Set
	result *Result
	// removed holds the paths of Remove that some layer had.
	removed map[string]bool
}

func (h *hardener) run(ctx context.Context, target lint.Target) (err error) {
	r := h.result
	r.Before, err = h.check(ctx, target)
	if err != nil {
		return err
	}
	contents, err := oci.Walk(artifactOf(target), h.Platform, h.limits)
	if err != nil {
		return err
	}
	repaired := map[v1.Hash]v1.Image{}
	for i, member := range contents.Images {
		work, err := h.newRepair(ctx, member, r.Before.Targets[i].Findings)
		if err != nil {
			return err
		}
		if err := work.perform(ctx, work.redactAll); err != nil {
			return err
		}
		r.Plans = append(r.Plans, work.plan)
		repaired[member.Digest] = work.plan.Repaired
	}
	if i := slices.IndexFunc(h.Remove, func(name string) bool { return !h.removed[name] }); i >= 0 {
		return fault.WithHint(fmt.Errorf("cannot remove %s: no layer holds it", h.Remove[i]), "give the path as check reports it")
	}

	if target.Index != nil && (h.Platform == nil || len(contents.Images) > 1) {
		target.Index, err = h.rebuildIndex(target.Index, contents, repaired)
		if err != nil {
			return err
		}
	} else {
		target.Image = r.Plans[0].Repaired
		target.Index = nil
		h.noteDropped(len(contents.Attestations))
	}
	r.After, err = h.check(ctx, target)
	if err != nil {
		return err
	}
	r.repaired = target
	if h.Force || r.After.Passed() && !r.BreaksStartUp() {
		r.release()
	}
	return nil
}

// check judges the image's own user. The one that was asked for becomes that, and may not exist yet.
func (h *hardener) check(ctx context.Context, target lint.Target) (report *lint.Report, err error) {
	err = h.asImageUser(func(user string) error {
		options := h.Options.Options
		options.User = user
		report, err = lint.Check(ctx, target, h.rules, options)
		return err
	})
	return report, err
}

// asImageUser calls judge for the image's own user. If there is no such account and another is to
// take its place, root stands in until then.
func (h *hardener) asImageUser(judge func(user string) error) error {
	err := judge("")
	if errors.Is(err, account.ErrUnknown) && h.User != "" {
		return judge("0")
	}
	return err
}
