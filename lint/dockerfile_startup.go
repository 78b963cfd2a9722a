package lint

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/lint/edit"
)

// notInSketch is a reason that is true of a sketch alone, which lacks most programs.
const notInSketch = privilege.NoClosedRule + privilege.ProgramMissing

// weigh says what a repaired file would break in the build or at start-up. Else it warns of what it might.
func (m mender) weigh(
	ctx context.Context, repaired *dockerfile.File, needs dockerfile.Needs,
) (broken string, warnings []string) {
	if line := needs.Elevation; line > 0 {
		return fmt.Sprintf("the build calls sudo or doas at line %d; run that step after USER root instead", line), nil
	}
	if line := needs.Unseen; line > 0 {
		warnings = append(warnings, fmt.Sprintf("line %d runs a script that is not known, which may need sudo", line))
	}
	for _, c := range m.starts() {
		startUp := "start-up"
		if c != nil {
			startUp += " under " + c.At.Path
		}
		breaks, err := m.breaksUnder(ctx, c, repaired)
		if err != nil {
			return fmt.Sprintf("%s cannot be followed: %v", startUp, err), nil
		}
		for _, b := range breaks {
			if !b.Warning || b.Conditional { // The real image may well have what a sketch lacks.
				return startUp + " would break: " + strings.Replace(b.Cause, notInSketch, "", 1), nil
			}
			if !slices.Contains(warnings, b.Cause) {
				warnings = append(warnings, b.Cause)
			}
		}
	}
	return "", warnings
}

// starts returns the launches that build the Dockerfile, after nil for a plain run.
func (m mender) starts() []*launch.Container {
	if len(m.Launches) == 0 && m.sketching.Launch != nil {
		return []*launch.Container{nil, m.sketching.Launch}
	}
	return append([]*launch.Container{nil}, m.Launches...)
}

func (m mender) breaksUnder(
	ctx context.Context, c *launch.Container, repaired *dockerfile.File,
) ([]privilege.Break, error) {
	before, err := m.started(ctx, c, m.file)
	if err != nil {
		return nil, err
	}
	after, err := m.started(ctx, c, repaired)
	if err != nil {
		return nil, err
	}
	return inspect.Breaks(ctx, before, after)
}

// started returns a Dockerfile as a launch builds and starts it, which may be another stage on another base.
func (m mender) started(ctx context.Context, c *launch.Container, file *dockerfile.File) (inspect.Input, error) {
	if c != nil && c != m.sketching.Launch {
		built, err := file.BuiltAs(c.Build)
		if err != nil {
			return inspect.Input{}, err
		}
		file = built
	}
	m.sketching.Launch = c
	if file.Base != m.file.Base {
		m.sketching.Base = nil
	}
	_, input, err := m.inputOf(ctx, file)
	return input, err
}

// narrowed returns the rules that the repair of the built image would put in the place of a grant, for every start.
func (m mender) narrowed(ctx context.Context, grant Finding) (rules []string) {
	for _, c := range m.starts() {
		input, err := m.started(ctx, c, m.file)
		if err == nil {
			err = input.ReadOtherStarts(ctx, m.starts()[1:])
		}
		if err != nil {
			return nil
		}
		result, _ := m.judge(ctx, m.target, input) // Weighing meets the same fault, and reports it.
		i := slices.IndexFunc(result.Findings, func(f Finding) bool { return f.Fingerprint == grant.Fingerprint })
		if i < 0 || result.Findings[i].Fix == nil {
			continue
		}
		for _, e := range result.Findings[i].Fix.Edits {
			splice, _ := e.(edit.Splice)
			for line := range strings.Lines(splice.Text) {
				rule, whole := strings.CutSuffix(line, "\n")
				if whole && splice.Path == grant.Path && !slices.Contains(rules, rule) {
					rules = append(rules, rule)
				}
			}
		}
	}
	return rules
}
