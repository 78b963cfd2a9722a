package report

import (
	"slices"

	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

// Joined returns the one run that stands for those of fix on each of its images.
func Joined(runs []Run) Run {
	if len(runs) == 1 {
		return runs[0]
	}
	all := runs[0]
	all.Report = new(*all.Report)
	all.Failures = nil
	all.Notes = nil
	all.Fix = nil
	all.Report.Targets = []lint.Result{}
	fix := &Fix{Result: &rewrite.Result{Before: &lint.Report{}}, Written: true}
	for _, run := range runs {
		all.Report.Targets = append(all.Report.Targets, run.Report.Targets...)
		all.Failures = append(all.Failures, run.Failures...)
		all.Notes = append(all.Notes, run.Notes...)
		fix.Written = fix.Written && run.Fix != nil && run.Fix.Written
		if run.Fix != nil {
			fix.Plans = append(fix.Plans, run.Fix.Plans...)
			fix.Notes = append(fix.Notes, run.Fix.Notes...)
			fix.Before.Targets = append(fix.Before.Targets, run.Fix.Before.Targets...)
			fix.DryRun = run.Fix.DryRun
			all.Fix = fix
			all.parts = append(all.parts, run)
		}
	}
	return all
}

// fixes returns a run for each image that fix finished.
func (run Run) fixes() []Run {
	if len(run.parts) > 0 || run.Fix == nil {
		return run.parts
	}
	return []Run{run}
}

// written reports whether fix wrote the image of the target with the given index.
func (run Run) written(target int) bool {
	for _, part := range run.fixes() {
		if target < len(part.Report.Targets) {
			return part.Fix.Written
		}
		target -= len(part.Report.Targets)
	}
	return false
}

// joinedSteps gives the steps of each image, under its name.
func (run Run) joinedSteps() []step {
	return slices.Concat(mapped(run.parts, func(part Run) []step {
		steps := part.fixSteps()
		steps[0].text = part.Report.Targets[0].Target + ": " + steps[0].text
		return steps
	})...)
}
