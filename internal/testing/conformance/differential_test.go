package conformance

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

var (
	caseCount = flag.Uint64("cases", 0, "how many generated cases to hold against a real program, in place of each test's own number")
	firstCase = flag.Uint64("first", 0, "the number of the first case")
	caseSeed  = flag.Uint64("seed", 1, "the seed of the cases")
)

// A differential holds the verdict on generated images against a real program, and then asks the
// program again about the repaired ones. docs/testing.md describes the method.
type differential struct {
	cases uint64
	// runsIn names the image that has the program. The default is [lab.BaseImage].
	runsIn string
	// slack is the percentage of cases that may be unknown beyond the usual few.
	// A quarter of it may be a needless yes.
	slack uint64
	// base is the directives of what all images hold, and borrowed the files that they take from the lab's image.
	base     string
	borrowed []string
	// generate returns the top layer of one image.
	generate func(dice) []imagetest.Entry
	// inputs are the prefixes of the paths that the program reads, besides the account files.
	inputs []string
	plan   func(system) questions
	// validator is a command that checks the policy. It may be empty.
	validator string

	engine  lab.Engine
	builder *imagetest.Builder
	options rewrite.Options
	mu      sync.Mutex
	tally   map[outcome]uint64
}

// An outcome is one row of a run's summary.
type outcome string

const (
	stopped       outcome = "fix stops at a grant that it cannot judge"
	refused       outcome = "fix repairs, and the program then gives no root"
	stillAccepted outcome = "fix repairs a valid policy, and it stays valid"
	failure       outcome = "failures"
)

func verdictOutcome(root bool, verdict lint.Answer) outcome {
	return outcome(fmt.Sprintf("the program gives root: %t, verdict: %s", root, verdict))
}

func (d *differential) run(t *testing.T) {
	const batchSize = 150 // enough to pay for a batch's containers
	d.engine, d.builder, d.tally = lab.Docker(t), must.Get(imagetest.Parse(d.base)), map[outcome]uint64{failure: 0}
	d.runsIn = cmp.Or(d.runsIn, lab.BaseImage)
	d.options.Cache = lint.NewCache("")
	if d.borrowed != nil {
		d.builder.AddLayer(imagetest.Layer([]byte(outputIn(t, d.runsIn, append([]string{"tar", "-c"}, d.borrowed...)...)), "plain"), "COPY lab /")
	}
	count := cmp.Or(*caseCount, d.cases)
	t.Run("from", func(t *testing.T) {
		for first, end := *firstCase, *firstCase+count; first < end; first += batchSize {
			t.Run(fmt.Sprint(first), func(t *testing.T) {
				t.Parallel()
				d.batch(t, first, min(first+batchSize, end))
			})
		}
	})
	for _, o := range slices.Sorted(maps.Keys(d.tally)) {
		t.Logf("%6d  %s", d.tally[o], o)
	}
	// A few are cautious by design. In a short run, that allows none.
	if alarms := d.tally[verdictOutcome(false, lint.Yes)]; alarms > count/500+count*d.slack/400 {
		t.Errorf("%d verdicts are yes where the program gives no root", alarms)
	}
	yes, no := d.tally[verdictOutcome(true, lint.Yes)], d.tally[verdictOutcome(false, lint.No)]
	if count >= d.cases && (min(yes, no) < count/6 || yes+no < count*(95-d.slack)/100 || d.validator != "" && d.tally[stillAccepted] == 0) {
		t.Error("the cases are too one-sided, or too few are judged, to show anything")
	}
}

func (d *differential) count(o outcome) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tally[o]++
}

const repairedSuffix = "-repaired"

func (d *differential) batch(t *testing.T, first, end uint64) {
	var (
		systems  []system
		verdicts = map[string]lint.Verdict{}
	)
	for number := first; number < end; number++ {
		name, image := fmt.Sprint(number), d.image(d.generate(newDice(*caseSeed, number)))
		result, err := rewrite.Harden(t.Context(), lint.Target{Image: image}, rules.All(), d.options)
		if err != nil {
			t.Fatalf("case %s: %v", name, err)
		}
		before := system{name: name, files: d.inputsOf(t, image)}
		before.questions = d.plan(before)
		systems, verdicts[name] = append(systems, before), result.Before.Targets[0].Verdict
		switch {
		case result.Image == nil && slices.ContainsFunc(result.After.Targets[0].Findings, isUnjudgedGrant):
			d.count(stopped)
		case result.Image == nil:
			d.fail(t, before, "fix gives up: %+v", result.After.Targets[0].Findings)
		case len(result.Plans[0].Changes) > 0:
			// The questions stay, since a repair may delete the only mention of a host or a group that still matters.
			systems = append(systems, system{name + repairedSuffix, d.inputsOf(t, result.Image), before.questions})
		case verdicts[name].CanBecomeRoot == lint.Yes:
			d.fail(t, before, "fix changes nothing")
		}
		result.Close()
	}

	answers := ask(t, d.engine, d.runsIn, d.validator, systems)
	for i, s := range systems {
		if original, repaired := strings.CutSuffix(s.name, repairedSuffix); repaired {
			d.compareRepair(t, systems[i-1], s, answers[original], answers[s.name])
		} else {
			d.compareVerdict(t, s, answers[s.name].root, verdicts[s.name])
		}
	}
}

func isUnjudgedGrant(f lint.Finding) bool {
	return f.Rule == "sudo-command" && f.Severity == lint.Medium || f.Rule == "unproven"
}

func (d *differential) compareVerdict(t *testing.T, s system, root bool, verdict lint.Verdict) {
	d.count(verdictOutcome(root, verdict.CanBecomeRoot))
	switch answer := verdict.CanBecomeRoot; {
	case answer == lint.Unknown:
		t.Logf("case %s is unknown: %s", s.name, verdict.RootReason)
	case answer == lint.Yes && !root:
		t.Logf("case %s gives no root, although %s\n%s", s.name, verdict.RootReason, s)
	case answer == lint.No && root:
		d.fail(t, s, "the program gives root, but the verdict is no")
	}
}

func (d *differential) compareRepair(t *testing.T, original, repaired system, before, after answer) {
	if after.root {
		d.fail(t, original, "the program still gives root after fix:\n%s\nbefore:", repaired)
	} else {
		d.count(refused)
	}
	if before.valid && !after.valid {
		d.fail(t, original, "%s rejects the repair:\n%s\nbefore:", d.validator, repaired)
	} else if before.valid {
		d.count(stillAccepted)
	}
}

func (d *differential) fail(t *testing.T, s system, format string, args ...any) {
	t.Helper()
	d.count(failure)
	t.Errorf("-seed=%d -first=%s -cases=1: %s\n%s", *caseSeed, s.name, fmt.Sprintf(format, args...), s)
}

func (d *differential) image(entries []imagetest.Entry) v1.Image {
	b := *d.builder
	b.Layers, b.History = slices.Clip(b.Layers), slices.Clip(b.History)
	b.AddLayer(imagetest.Layer(imagetest.Tar(entries...), "plain"), "COPY policy /")
	return b.Image()
}

func (d *differential) inputsOf(t *testing.T, image v1.Image) (files []imagetest.Entry) {
	prefixes := append([]string{"/etc/passwd", "/etc/group", "/etc/shadow", "/etc/gshadow"}, d.inputs...)
	tree := imagetest.TreeOf(t, image)
	for _, f := range tree.Find(func(f *rootfs.File) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Path(), prefix) })
	}) {
		files = append(files, entryOf(tree, f))
	}
	return files
}

func entryOf(tree *rootfs.Tree, f *rootfs.File) imagetest.Entry {
	e := dirEntry(f.Path()[1:])
	if !f.IsDir() {
		e = fileEntry(e.Name, 0, imagetest.Content(tree, f.Path()))
	}
	e.Mode, e.Uid, e.Gid = int64(f.Mode.Perm()), f.UID, f.GID
	return e
}
