package dockerfile

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect"
)

// LiesOnTheWay reports whether the sketch differs from an earlier one only in ways in which a goal does too.
// That proves that an edit took nothing along, such as the rule of another account or the bit that lets a script run.
func (s *Sketch) LiesOnTheWay(ctx context.Context, from *Sketch, goal *inspect.Image) (lies bool, err error) {
	names := slices.Compact(slices.Sorted(slices.Values(append(s.changedPaths(), from.changedPaths()...))))
	err = inspect.RunUntilAllLoaded(ctx, []*inspect.Image{from.Image, s.Image, goal}, func() error {
		lies = true
		for _, name := range names {
			if old := from.final.Lstat(name); old != nil && old.Opaque && !old.FromBase() && s.final.Lstat(name) == nil {
				// The sketch only assumed it, as it does a program that a rule names. A rule itself may hide in it.
				lies = lies && !grantFile.MatchString(name)
				continue
			}
			all, err := s.traitsOf(name, from.Image.Tree, s.Image.Tree, goal.Tree)
			if err != nil {
				return err
			}
			lies = lies && isBetween(all[0], all[1], all[2])
		}
		return nil
	})
	return lies, err
}

func (s *Sketch) baseLayers() int { return len(s.Image.Layers) - len(s.layers) }

func (s *Sketch) changedPaths() (names []string) {
	for _, l := range s.Image.Layers[s.baseLayers():] {
		for _, e := range l.Entries {
			names = append(names, e.Path)
		}
	}
	return names
}

// traits are the things about a file that a repair can change one by one.
type traits map[string]bool

func isBetween(from, now, goal traits) bool {
	for trait := range from {
		if goal[trait] && !now[trait] {
			return false
		}
	}
	for trait := range now {
		if !from[trait] && !goal[trait] {
			return false
		}
	}
	return true
}

// traitsOf returns those of a file in each tree. It reads no content that all have from the base.
func (s *Sketch) traitsOf(name string, trees ...*rootfs.Tree) (all []traits, err error) {
	written := slices.ContainsFunc(trees[:2], func(tree *rootfs.Tree) bool {
		f := tree.Lstat(name)
		return f != nil && f.Data.Layer >= s.baseLayers()
	})
	for _, tree := range trees {
		found := traits{}
		all = append(all, found)
		f := tree.Lstat(name)
		if f == nil {
			continue
		}
		if written && f.Mode.IsRegular() {
			content, err := tree.ReadFile(name)
			if err != nil {
				return nil, err
			}
			found.addLines(name, string(content))
		}
		if grantFile.MatchString(name) && written && len(found) == 0 && !f.IsDir() {
			continue // A file without rules is as good as none.
		}
		for _, trait := range []any{f.Mode, fmt.Sprint("user ", f.UID), fmt.Sprint("group ", f.GID), f.Xattrs, "link " + f.Link} {
			found[fmt.Sprint(trait)] = true
		}
	}
	return all, nil
}

func (t traits) addLines(name, content string) {
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		fields := strings.Split(line, ":")
		switch {
		case line == "", grantFile.MatchString(name) && strings.HasPrefix(line, "# "):
		case groupFile.MatchString(name):
			for member := range strings.FieldsFuncSeq(fields[len(fields)-1], func(r rune) bool { return r == ',' }) {
				t["member "+fields[0]+" "+member] = true
			}
		case path.Base(name) == "shadow" && len(fields) > 1:
			if !strings.HasPrefix(fields[1], "!") && !strings.HasPrefix(fields[1], "*") {
				t["password "+fields[0]] = true
			}
		default:
			t["line "+line] = true
		}
	}
}
