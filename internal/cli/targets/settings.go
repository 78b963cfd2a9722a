package targets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/repair"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// A setting is one value in a launch file that findings want edited. Through an anchor, several agents may have it.
type setting struct {
	edits    []launch.Edit
	findings []*lint.Finding
}

// wantedSettings returns those that may be edited, and were not refused before.
func (r *repairer) wantedSettings() (wanted []*setting) {
	known := map[edit.Setting]*setting{}
	files := map[string]error{}
	for _, o := range r.outcomes {
		if o.container == nil {
			continue
		}
		editOf := o.container.Editor()
		for f := range findingsOf(o) {
			if !f.Local || f.Fix == nil || !f.Fails(o.gate) || r.reasons[f.Fingerprint] != "" {
				continue
			}
			e, ok := editOf(f.Fix.Edits[0])
			if !ok {
				continue
			}
			if _, asked := files[e.At.Path]; !asked {
				files[e.At.Path] = r.units[0].mayEditSettings(e.At.Path)
			}
			if err := files[e.At.Path]; err != nil {
				r.reasons[f.Fingerprint] = err.Error()
				continue
			}
			s := known[e.At.Setting()]
			if s == nil {
				s = &setting{}
				known[e.At.Setting()] = s
				wanted = append(wanted, s)
			}
			s.edits = append(s.edits, e)
			s.findings = append(s.findings, f)
		}
	}
	return wanted
}

func (c Checker) mayEditSettings(name string) error {
	if c.repository.isShared(name) {
		return errors.New("several compose projects read this file; move the setting to the services that need it")
	}
	return userfile.MayChange(name, c.roots...)
}

// editSettings returns the proposal that edits as many of the wanted settings as it can, with its check.
func (r *repairer) editSettings(ctx context.Context) (_ repair.Proposal, after []Outcome, ok bool) {
	good, after := r.sift(ctx, r.wantedSettings())
	changes, err := changesOf(good)
	return repair.Proposal{Changes: changes}, after, len(good) > 0 && err == nil
}

// suggestSettings leaves a fix only to the findings whose edit was tried, and spells it as splices.
func (r *repairer) suggestSettings(ctx context.Context) {
	good, _ := r.sift(ctx, r.wantedSettings())
	fixes := map[*lint.Finding]*lint.Fix{}
	for _, s := range good {
		splices, err := launch.Splices(s.edits)
		if err != nil {
			continue
		}
		fix := &lint.Fix{Summary: s.findings[0].Fix.Summary}
		for _, splice := range splices {
			splice.Path = s.edits[0].At.Path
			fix.Edits = append(fix.Edits, splice)
		}
		for _, f := range s.findings {
			fixes[f] = fix
		}
	}
	for f := range findingsOf(r.outcomes...) {
		if f.Local {
			f.Fix = fixes[f]
		}
	}
}

// sift returns the settings whose edits do no harm together, with the check after those. It tries all at once,
// and halves a batch that does harm until it has the edits to blame.
func (r *repairer) sift(ctx context.Context, wanted []*setting) (good []*setting, after []Outcome) {
	for batches := [][]*setting{wanted}; len(batches) > 0 && len(wanted) > 0 && ctx.Err() == nil; {
		batch := batches[0]
		batches = batches[1:]
		outcomes, err := r.trySettings(ctx, slices.Concat(good, batch))
		switch {
		case err == nil:
			good = append(good, batch...)
			after = outcomes
		case len(batch) > 1:
			batches = append(batches, batch[:len(batch)/2], batch[len(batch)/2:])
		default:
			for _, f := range batch[0].findings {
				r.reasons[f.Fingerprint] = err.Error()
			}
		}
	}
	return good, after
}

func changesOf(settings []*setting) (userfile.Changes, error) {
	byFile := map[string][]launch.Edit{}
	canonical := map[string]string{}
	for _, s := range settings {
		path := s.edits[0].At.Path
		if canonical[path] == "" {
			canonical[path] = userfile.Canonical(path)
		}
		byFile[canonical[path]] = append(byFile[canonical[path]], s.edits...)
	}
	changes := userfile.Changes{}
	for name, edits := range byFile {
		splices, err := launch.Splices(edits)
		if err != nil {
			return nil, err
		}
		file := edits[0].At.Node.Document()
		changes[name] = userfile.Change{Before: file.Content(), After: edit.Apply(file.Content(), splices)}
		if err := file.Accepts(changes[name].After); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// trySettings returns the check after some edits, or what harm they do.
func (r *repairer) trySettings(ctx context.Context, settings []*setting) ([]Outcome, error) {
	changes, err := changesOf(settings)
	if err != nil {
		return nil, err
	}
	after := r.try(ctx, changes.Drafts())
	if breaksAFile(r.outcomes, after) {
		return nil, errors.New("the file would not be valid without it")
	}
	edits := map[*launch.Container][]launch.Edit{}
	readOnly := map[string]bool{}
	for _, s := range settings {
		for i, e := range s.edits {
			edits[e.Of] = append(edits[e.Of], e)
			readOnly[s.findings[i].Fingerprint] = e.ReadOnly
		}
	}
	now := map[string]*launch.Container{}
	for _, c := range containersOf(after) {
		now[c.Name] = c
	}
	for _, c := range containersOf(r.outcomes) {
		if now[c.Name] == nil || !launch.ChangedOnlyBy(c, now[c.Name], edits[c]) {
			name := cmp.Or(c.Name, "the container")
			return nil, fmt.Errorf("more than this setting would change for %s; see what it inherits or shares", name)
		}
	}
	for f := range findingsOf(after...) {
		// A setting that another file makes too goes in the next round.
		wasReadOnly, edited := readOnly[f.Fingerprint]
		if edited && (f.Fix == nil || wasReadOnly) && !ends(r.outcomes, after, []lint.Finding{*f}) {
			return nil, errors.New("another place, which cannot be edited, makes the same setting")
		}
	}
	return after, nil
}

// containersOf returns all that start together with those of some outcomes, agents or not.
func containersOf(outcomes []Outcome) []*launch.Container {
	for _, o := range outcomes {
		if o.container != nil {
			return append([]*launch.Container{o.container}, o.container.Neighbours...)
		}
	}
	return nil
}
