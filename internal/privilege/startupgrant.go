package privilege

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/doas"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/linux/sshd"
	"github.com/imgharden/imgharden/internal/linux/sudoers"
	"github.com/imgharden/imgharden/lint/edit"
)

// Root's start-up may grant what the image does not: it writes a rule, or sets a password. No repair
// edits a script. Root needs no setuid bit, so the programs that would honour the grant lose theirs.

// writtenRules are the policies of sudo and doas once start-up has written to them.
type writtenRules struct {
	authorities
	// origins leads from each line that was written to the step that wrote it.
	origins map[edit.Location]edit.Location
}

// holdsRules reports whether a path is one that sudo or doas may read.
func (s *search) holdsRules(name shell.Value) bool {
	target := s.Tree.Resolve(name.String())
	return path.IsAbs(name.Text) && slices.ContainsFunc(s.systemFiles, func(file systemFile) bool {
		resolved := s.Tree.Resolve(file.pattern)
		return file.role == rules && (target == resolved || path.Dir(target) == resolved)
	})
}

// showsRules reports whether all of a write to such a path is known.
func showsRules(w shell.Write) bool {
	return w.Path.Known() && w.Text.Known() && path.Base(w.Path.Text) != "sudo.conf"
}

// loadWrittenRules returns nil if start-up writes none. Any branch may be taken, so all texts count.
func (s *search) loadWrittenRules() *writtenRules {
	written, contents := &writtenRules{origins: map[edit.Location]edit.Location{}}, map[string]string{}
	for _, r := range s.startup.privileged() {
		for _, w := range r.Writes {
			if r.presumed || !w.User.IsRoot() || !showsRules(w) || !s.holdsRules(w.Path) {
				continue
			}
			name := s.Tree.Resolve(w.Path.Text)
			if _, begun := contents[name]; !begun && w.Appends {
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
			g.at, g.waiver = from, ", by a rule that start-up writes to "+g.at.Path
		}
		g.narrower, g.written = nil, true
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
				edits, armed = append(edits, edit.Chmod{Path: f.Path(), Clear: fs.ModeSetuid}), append(armed, tool)
			}
		}
	}
	names := strings.Join(slices.Compact(armed), " and ")
	return &Repair{"clears the setuid bit of " + names + ", which root does not need", "use " + names, edits}
}

// tryRulesWrite covers a change to the rules whose text is not known.
func (s *search) tryRulesWrite(n *node, r run, write shell.Write) {
	if showsRules(write) || s.toolBarrier(n, "sudo") != "" && s.toolBarrier(n, "doas") != "" {
		return
	}
	w := Weakness{
		Kind: SudoAll, Risk: Possible, At: write.At, Key: "writes " + write.Path.String(), Repair: s.disarm(n, "sudo", "doas"),
		Message: fmt.Sprintf("%s writes %s at start-up, and what that grants is not known", r.place(write.At), write.Path),
	}
	s.link(n, s.root, false, step(w.At, w.Message), w)
}

// startupPassword returns the key that start-up gives by setting an account's password. The agent can
// read the script and the container's variables, so only a password from elsewhere is in doubt.
func (s *search) startupPassword(n *node, owner account.User) (best key) {
	for _, r := range s.startup.privileged() {
		for _, c := range r.Calls {
			if best.sure || !c.User.IsRoot() || !isPasswordChange(c) || !mayConcern(c, owner) {
				continue
			}
			shown := slices.ContainsFunc((&shell.Trace{Calls: []shell.Call{c}}).Passwords(), func(p shell.Password) bool {
				return p.User == owner.Name || p.User == ""
			})
			best = key{Weakness{
				Kind: WeakPassword, Risk: Possible, At: c.At, Key: owner.Name, Repair: s.disarm(n, "su", "sudo", "doas"),
				Message: r.place(c.At) + " sets the password of " + owner.Name + " at start-up",
			}, shown && !c.HasFlag("e encrypted") || c.Name == "passwd" && c.HasFlag("d delete")}
			if best.sure {
				best.Message += ", to one that the image shows"
			}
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
		w.Message, w.Key, w.Repair = w.Message+", and sshd may take it", w.Key+" sshd", nil
		w.Advice = "leave the password locked, and log in with a key"
		s.link(n, s.reach(s.Accounts.Login(user)), false, step(w.At, w.Message), w)
	}
}

// tryJoin covers a call that puts n's account into groups which it names. It reports whether the call is one.
func (s *search) tryJoin(n *node, r run, call shell.Call) bool {
	operands := texts(call.Files())
	var names []string
	switch {
	case call.Name == "usermod" && call.HasFlag("G groups") && slices.Contains(operands, n.Name):
		names = strings.Split(call.Option("G groups").String(), ",")
	case call.Name == "gpasswd" && call.HasFlag("a add"), call.Name == "adduser", call.Name == "addgroup":
		if len(operands) == 2 && operands[0] == n.Name {
			names = operands[1:]
		}
	}
	var gids []int
	for _, name := range names {
		group, ok := s.Accounts.Group(name)
		if !ok {
			return false
		}
		gids = append(gids, group.GID)
	}
	if len(gids) > 0 {
		what := fmt.Sprintf("%s puts %s into the group %s at start-up", r.place(call.At), n, strings.Join(names, ", "))
		s.link(n, s.withGroups(n.Identity, gids...), true, step(call.At, what))
	}
	return len(gids) > 0
}
