package privilege

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

// A gift is a path that root opens to the agent at start-up. The image shows it closed, but at the
// next start it holds whatever the agent has put there.
type gift struct {
	call shell.Call
	// name has its links resolved.
	name   string
	sticky bool
}

type gifts []gift

// open reports whether the agent can change a path, or any that a pattern stands for.
func (all gifts) open(t *rootfs.Tree, name string) bool {
	return len(all) > 0 && slices.ContainsFunc(all, func(g gift) bool { return rootfs.Within(t.Resolve(name), g.name) })
}

// redirect reports whether the agent can put a link on the way to a path.
func (all gifts) redirect(t *rootfs.Tree, name string) bool {
	return slices.ContainsFunc(all, func(g gift) bool {
		return !g.sticky && name != "/" && rootfs.Within(t.Resolve(path.Dir(name)), g.name)
	})
}

var (
	othersWrite = regexp.MustCompile(`^[0-7]*[2367]$|(^|,)[ug]*[ao][ugoa]*[+=][rxX]*w`)
	groupWrites = regexp.MustCompile(`^[0-7]*[2367][0-7]$|(^|,)u?gu?[+=][rxX]*w`)
	stickyMode  = regexp.MustCompile(`^0*[1357][0-7]{3}$|[+=][rwxX]*t`)
)

// A change is what one call does to the owner, the group or the mode of some paths.
type change struct {
	files              []shell.Value
	owner, group, mode shell.Value
}

func changeOf(r run, c shell.Call) (ch change) {
	ch.files, _ = givenAway(c)
	switch {
	case c.Name == "mkdir", c.Name == "install":
		for _, w := range r.Writes {
			if w.By != nil && w.Site == c.Site && slices.Equal(w.By.Args, c.Args) {
				ch.files = append(ch.files, w.Path)
			}
		}
		ch.owner, ch.group, ch.mode = c.Option("o owner"), c.Option("g group"), c.Option("m mode")
	case len(ch.files) == 0:
	case c.HasFlag("reference"), c.Name == "setfacl":
		ch.owner = shell.Unknown
	case c.Name == "chmod":
		ch.mode = c.Files()[0]
	case c.Name == "chgrp":
		ch.group = c.Files()[0]
	case c.Name == "chown":
		ch.owner.Text, ch.group.Text, _ = strings.Cut(strings.Replace(c.Files()[0].Text, ".", ":", 1), ":")
	}
	return ch
}

// giftsIn returns what root's steps open to the agent.
func (s *startup) giftsIn(runs []run) (all gifts) {
	agentsGroup := map[string]bool{}
	var shared gifts // these count only if the group is one of the agent's
	for _, r := range runs {
		for _, c := range r.Calls {
			if r.presumed || !c.User.IsRoot() {
				continue
			}
			ch := changeOf(r, c)
			for _, name := range s.pathsOf(c, ch.files) {
				g := gift{c, s.Tree.Resolve(name), stickyMode.MatchString(ch.mode.Text)}
				f := s.Tree.Stat(g.name)
				agentsGroup[g.name] = agentsGroup[g.name] || s.mayBeAgentsGroup(ch.group) ||
					f != nil && slices.Contains(s.Agent.GIDs, f.GID)
				if s.mayBeAgent(ch.owner) || othersWrite.MatchString(ch.mode.Text) {
					all = append(all, g)
				} else if groupWrites.MatchString(ch.mode.Text) {
					shared = append(shared, g)
				}
			}
		}
	}
	return append(all, slices.DeleteFunc(shared, func(g gift) bool { return !agentsGroup[g.name] })...)
}

// pathsOf returns the paths that operands name. One that is known only in part names all that match.
func (s *startup) pathsOf(c shell.Call, files []shell.Value) (names []string) {
	for _, file := range files {
		if pattern := operandPath(c, file).Text; path.IsAbs(pattern) {
			matches, _ := glob(s.Tree, strings.ReplaceAll(pattern, argv.Hole, "*"))
			names = append(names, matches...)
		}
	}
	return names
}

func (s *startup) mayBeAgent(owner shell.Value) bool {
	return !owner.Known() || owner.Text != "" && (owner.Text == s.Agent.Name || owner.Text == strconv.Itoa(s.Agent.UID))
}

func (s *startup) mayBeAgentsGroup(name shell.Value) bool {
	gid, err := strconv.Atoi(name.Text)
	if group, ok := s.Accounts.Group(name.Text); ok {
		gid, err = group.GID, nil
	}
	return !name.Known() || err == nil && slices.Contains(s.Agent.GIDs, gid)
}
