package targets

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/base/worktree"
)

// IsFiles reports whether an argument names files of the user, and no image.
func IsFiles(name string) bool {
	return !slices.Contains([]kind{image, liveContainer, rootFS}, kindOf(name))
}

// RootOf returns the directory that holds all that an argument stands for: for a file its repository,
// or else the working directory, or else its own.
func RootOf(name string) string {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return name
	}
	own := userfile.Canonical(filepath.Dir(name))
	for dir := own; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if worktree.IsTop(dir) {
			return dir
		}
	}
	if here := userfile.Canonical("."); userfile.IsBelow(own, here) {
		return here
	}
	return own
}

// Repair returns the changes that repair the files which the arguments name, and writes nothing.
// Done receives the check of that result.
func (c Checker) Repair(ctx context.Context, names []string) userfile.Changes {
	c.Lint.RepairFiles = true
	groups := c.Together(ctx, names).groupsOf(ctx, names...)
	work := &draftWork{drafts: userfile.Drafts{}, before: userfile.Drafts{}}
	outcomes := make([][]Outcome, len(groups))
	// Files are shared, so the work only ends once each group was checked after the last change.
	for i, unchanged := 0, 0; unchanged < len(groups) && i < maxRounds*len(groups); i++ {
		group := groups[i%len(groups)]
		r := newRepairer(ctx, group, work)
		if r.repair(ctx) {
			unchanged = 0
		}
		unchanged++
		r.close()
		outcomes[i%len(groups)] = r.remaining()
		c.Done(Outcome{Name: group[0].name, Notes: r.warnings})
	}
	for i, group := range groups {
		u := group[0]
		for _, outcome := range outcomes[i] {
			u.deliver(ctx, outcome, c.Done)
		}
	}
	changes := userfile.Changes{}
	for name, content := range work.drafts {
		changes[name] = userfile.Change{Before: work.before[name], After: content}
	}
	return changes
}

// suggest checks an argument, and gives each finding the fix that would end it alone.
func (c Checker) suggest(ctx context.Context, name string) {
	for _, group := range c.groupsOf(ctx, name) {
		r := newRepairer(ctx, group, &draftWork{})
		r.suggest(ctx)
		r.close()
		u := group[0]
		for _, outcome := range r.outcomes {
			u.deliver(ctx, r.withReasons(outcome), c.Done)
		}
	}
}

// groupsOf returns the targets of some arguments, with those together that are read together.
func (c Checker) groupsOf(ctx context.Context, names ...string) (groups [][]unit) {
	for _, name := range names {
		c.roots = append(c.roots, RootOf(name))
	}
	if c.Build.Context != "" {
		c.roots = append(c.roots, c.Build.Context)
	}
	ofManifests := map[*repository]int{}
	for _, name := range names {
		for _, u := range c.unitsOf(ctx, name) {
			isManifests := u.isGiven(u.name)
			if i, ok := ofManifests[u.repository]; ok && isManifests {
				groups[i] = append(groups[i], u)
				continue
			}
			if isManifests {
				ofManifests[u.repository] = len(groups)
			}
			groups = append(groups, []unit{u})
		}
	}
	return groups
}
