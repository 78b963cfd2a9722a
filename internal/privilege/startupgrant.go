package privilege

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/doas"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/linux/sshd"
	"github.com/imgharden/imgharden/internal/linux/sudoers"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/lint/edit"
)

// Root's start-up may grant what the image does not: it writes a rule, or sets a password. Root needs no setuid bit, so the programs that would honour the grant lose theirs.

// writtenRules are the policies of sudo and doas once start-up has written to them.
type writtenRules struct {
	authorities
	// origins leads from each line that was written to the step that wrote it.
	origins map[edit.Location]edit.Location
}

// HoldsRules reports whether a path is one that sudo or doas may read.
func (s *search) HoldsRules(name argv.Value) bool {
	target := s.Tree.Resolve(name.String())
	return path.IsAbs(name.Text) && slices.ContainsFunc(s.systemFiles, func(file systemFile) bool {
		resolved := s.Tree.Resolve(file.pattern)
		return file.role == rules && (target == resolved || path.Dir(target) == resolved)
	})
}

// showsRules reports whether all of a write to such a path is known.
func showsRules(w shell.Write) bool {
	return w.Path.Known() && w.Text.Known() && w.How.HasContent() && path.Base(w.Path.Text) != "sudo.conf"
}

// loadWrittenRules returns nil if start-up writes none. Any branch may be taken, so all texts count.
func (s *search) loadWrittenRules() *writtenRules {
	written := &writtenRules{origins: map[edit.Location]edit.Location{}}
	contents := map[string]string{}
	for _, r := range s.started(false) {
		for _, w := range r.Writes {
			if w.Granted || !w.User.MayBeRoot() || !showsRules(w) || !s.HoldsRules(w.Path) {
				continue
			}
			name := s.Tree.Resolve(w.Path.Text)
			if _, begun := contents[name]; !begun && w.How == command.Append {
				old, _ := s.Tree.ReadFile(name)
				contents[name] = string(old)
			}
			for line := range strings.Lines(w.Text.Text) {
				at := edit.Location{Path: name, Line: strings.Count(contents[name], "\n") + 1}
				written.origins[at] = cmp.Or(w.At, at)
				contents[name] += line
			}
		}
	}
	if len(contents) == 0 {
		return nil
	}
	var mounts []rootfs.Mount
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		file := rootfs.MountedFile{Name: ".", Mode: 0o440, Content: []byte(contents[name])}
		mounts = append(mounts, rootfs.Mount{Target: name, Files: []rootfs.MountedFile{file}})
	}
	tree := s.Tree.WithMounts(false, mounts)
	var err error
	written.sudo, err = sudoers.Load(tree, s.Accounts, s.Limits)
	if err == nil {
		written.doas, err = doas.Load(tree, s.Accounts)
	}
	if err != nil {
		s.err = err
		return nil
	}
	return written
}

// writtenGrants returns the grants that n has once start-up has run.
func (s *search) writtenGrants(n *node) (grants []grant) {
	written := s.written()
	if written == nil {
		return nil
	}
	after, doubts := s.sudoGrantsIn(written.sudo, n)
	if s.toolBarrier(n, "sudo") == "" {
		s.doubtAll(n, slices.Concat(written.sudo.Doubts, doubts))
	}
	for _, g := range append(after, s.doasGrantsIn(written.doas, n)...) {
		if s.toolBarrier(n, g.tool) != "" {
			continue
		}
		// The rules of the image stay in the list, since written Defaults may change what they give.
		if from, ok := written.origins[g.at]; ok {
			g.waiver = ", by a rule that start-up writes to " + g.at.Path
			g.at = from
		}
		g.narrower = nil
		g.written = true
		grants = append(grants, g)
	}
	return grants
}

// disarm returns the repair that takes the setuid bit from the named programs.
func (s *search) disarm(n *node, tools ...string) *Repair {
	var edits []edit.Edit
	var armed []string
	for _, tool := range tools {
		for _, f := range s.privileged {
			if s.isHelper(n, f, tool) {
				edits = append(edits, edit.Chmod{Path: f.Path(), Clear: fs.ModeSetuid})
				armed = append(armed, tool)
			}
		}
	}
	names := strings.Join(slices.Compact(armed), " and ")
	return &Repair{"clears the setuid bit of " + names + ", which root does not need", "use " + names, edits}
}

// tryRulesWrite covers a change to the rules whose text is not known.
func (s *search) tryRulesWrite(n *node, f startFlaw) {
	if showsRules(*f.Write) || s.toolBarrier(n, "sudo") != "" && s.toolBarrier(n, "doas") != "" {
		return
	}
	w := Weakness{
		Kind: SudoAll, Risk: Possible, At: f.At, Key: f.Does, Repair: s.disarm(n, "sudo", "doas"),
		Message: f.text() + " at start-up, and what that grants is not known",
	}
	s.link(n, s.root, false, step(w.At, w.Message), w)
}

// startupPassword returns the key that start-up gives by setting an account's password. The agent can
// read the script and the container's variables, so only a password from elsewhere is in doubt.
func (s *search) startupPassword(n *node, owner account.User) (best key) {
	for _, f := range s.startFlaws() {
		if best.sure || f.Kind != judge.Password || !mayConcern(f.Call, owner) {
			continue
		}
		shown := slices.ContainsFunc((&shell.Trace{Calls: []shell.Call{*f.Call}}).Passwords(), func(p shell.Password) bool {
			return p.User == owner.Name || p.User == ""
		})
		hash := f.Call.Account.Hash
		best = key{Weakness{
			Kind: WeakPassword, Risk: Possible, At: f.At, Key: owner.Name, Repair: s.disarm(n, "su", "sudo", "doas"),
			Message: f.run.Place(f.At) + " sets the password of " + owner.Name + " at start-up",
		}, shown && !f.Call.Has("e encrypted") || hash != nil && hash.Text == "" && !f.run.Plain}
		if best.sure {
			best.Message += ", to one that the image shows"
		}
	}
	return best
}

// tryStartupLogin covers a password of start-up's that sshd may take. No setuid bit has a say in that.
func (s *search) tryStartupLogin(n *node, config *sshd.Config, user account.User) {
	permits := func(setting sshd.Setting) bool { return strings.EqualFold(setting.Args[0], "yes") }
	if user.UID == 0 && !slices.ContainsFunc(config.Settings("PermitRootLogin"), permits) {
		return
	}
	if w := s.startupPassword(n, user).Weakness; w.Message != "" {
		w.Message += ", and sshd may take it"
		w.Key += " sshd"
		w.Repair = nil
		w.Advice = "leave the password locked, and log in with a key"
		s.link(n, s.reach(s.Accounts.Login(user)), false, step(w.At, w.Message), w)
	}
}

// joined returns the groups that a change may put an account into.
func joined(a *command.Account, name string) (groups []argv.Value) {
	mayBe := func(v argv.Value) bool { return v.Text == name || !v.Known() }
	switch {
	case slices.ContainsFunc(a.Members, mayBe):
		return []argv.Value{a.Name}
	case !mayBe(a.Name):
		return nil
	case a.Group.Text != "":
		return append(slices.Clip(a.Joins), a.Group)
	}
	return a.Joins
}

func (s *search) groupOf(name argv.Value) (account.Group, bool) {
	if gid, err := strconv.Atoi(name.Text); err == nil {
		return s.Accounts.GroupByID(gid)
	}
	return s.Accounts.Group(name.Text)
}

// hasPower reports whether a group of some name gives its members anything, once it exists.
func (s *search) hasPower(name string) bool {
	return name == "root" || name == "0" ||
		slices.ContainsFunc(groupPowers, func(g groupPower) bool { return g.name == name }) ||
		slices.ContainsFunc(s.sudo.Rules(), func(r sudoers.Rule) bool { return strings.Contains(r.Text, "%"+name) })
}

// mayEmpower reports whether a change puts any account into a group with power.
func (s *search) mayEmpower(a *command.Account) bool {
	return slices.ContainsFunc(slices.Concat(a.Joins, []argv.Value{a.Group, a.Name}), func(name argv.Value) bool {
		return name.Text != "" && s.hasPower(name.Text)
	})
}

// tryJoin covers a step that puts n's account into groups.
func (s *search) tryJoin(n *node, f startFlaw) {
	for _, name := range joined(f.Call.Account, n.Name) {
		group, listed := s.groupOf(name)
		what := fmt.Sprintf("%s puts %s into the group %s at start-up", f.run.Place(f.At), n, name)
		// Such a group is for a socket or a device, and a check of the launch that mounts one fails on that.
		byRequest := !f.run.Plain && slices.ContainsFunc(groupPowers, func(g groupPower) bool { return g.outside && g.name == name.Text })
		switch {
		case byRequest, !name.Known():
		case listed:
			s.link(n, s.withGroups(n.Identity, group.GID), true, step(f.At, what))
		case s.hasPower(name.Text):
			s.doubt(n, f.At, what)
		}
	}
}
