package privilege

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/doas"
	"github.com/imgharden/imgharden/internal/linux/pam"
	"github.com/imgharden/imgharden/internal/linux/sudoers"
	"github.com/imgharden/imgharden/lint/edit"
)

// authorities are the policies that let one account act as another.
type authorities struct {
	sudo *sudoers.Policy
	doas *doas.Policy
	pam  *pam.Config
}

func (g *searchInput) loadAuthorities() (err error) {
	g.sudo, err = sudoers.Load(g.Tree, g.Accounts, g.Limits)
	if err != nil {
		return err
	}
	g.doas, err = doas.Load(g.Tree, g.Accounts)
	if err != nil {
		return err
	}
	g.pam, err = pam.Load(g.Tree, g.Accounts, g.Limits)
	return err
}

// A grant is what one rule of sudo or doas gives one caller.
type grant struct {
	tool string
	// at and text are the rule's, and command names the part of it that is meant.
	at            edit.Location
	text, command string
	// permit returns the named commands as they run for a target. It is nil if any may be run.
	permit  func(target account.Identity) permit
	targets []account.Identity
	// passwordOf returns whose password is asked. It is nil if none is.
	passwordOf     func(target account.User) (account.User, bool)
	targetPassword bool
	services       []string
	// waiver names the setting that spares the password, unless the rule itself does.
	waiver string
	// condition must hold at run time, and speculative says that it may not be possible.
	condition   string
	speculative bool
	remove      func() []edit.Edit
	// narrower is set for a grant that needs no password.
	narrower *narrower
	// written says that the grant is judged on the rules as start-up leaves them, which no repair can edit.
	written bool
}

func (s *search) tryGrants(n *node) {
	grants, doubts := s.sudoGrants(n)
	if s.toolBarrier(n, "sudo") == "" {
		s.doubtAll(n, slices.Concat(s.sudo.Doubts, doubts))
	}
	if s.toolBarrier(n, "doas") == "" {
		s.doubtAll(n, s.doas.Doubts)
	}
	for _, g := range slices.Concat(grants, s.doasGrants(n), s.writtenGrants(n)) {
		for i, target := range g.targets {
			if i > maxNodes {
				s.overflowed = true
				break
			}
			// Whatever a grant does for another account it does for root, unless the password differs.
			s.tryGrant(n, g, target)
			if target.UID == 0 && !g.targetPassword {
				break
			}
		}
	}
}

// toolBarrier says why n cannot use su, sudo or doas at all, or "".
func (s *search) toolBarrier(n *node, tool string) string {
	if s.switchBarrier() == "" && !s.hasHelper(n, tool) {
		return tool + " is not installed, or not setuid"
	}
	return s.switchBarrier()
}

func (s *search) tryGrant(n *node, g grant, target account.Identity) {
	w, opens, sure := s.assess(n, g, target)
	if barrier := s.toolBarrier(n, g.tool); barrier != "" || !opens {
		s.note(w.behind(barrier))
		return
	}
	through := []Weakness{w}
	way := step(g.at, g.at.Place()+" "+w.Message)
	if g.passwordOf != nil {
		owner, exists := g.passwordOf(target.User)
		key := s.authenticate(n, owner, g.services...)
		if !exists || key.Message == "" {
			w.Risk = Closed
			w.Repair = w.Revoke
			s.note(w)
			return
		}
		through = append(through, key.Weakness)
		sure = sure && key.sure
		way = append(way, Step{What: key.Message, At: key.At})
	}
	s.link(n, s.reach(target), sure, append(s.groupStep(n, g.text), way...), through...)
}

// groupStep returns the step through the group of n's that a rule names, if it names one.
func (s *search) groupStep(n *node, rule string) Path {
	for word := range strings.FieldsSeq(rule) {
		if name := strings.TrimLeft(word, "%:"); name != word {
			if m, ok := s.Accounts.Membership(n.Identity, name); ok {
				return step(m.Location, "group "+name)
			}
		}
	}
	return nil
}

// assess says whether a grant lets n run anything as target, once any password is given.
func (s *search) assess(n *node, g grant, target account.Identity) (w Weakness, opens, sure bool) {
	w = Weakness{Kind: SudoAll, Risk: Standing, At: g.at, Evidence: g.text, Key: g.text + " " + g.command}
	command := "anything"
	how := "without a password"
	removal := "removes this rule"
	if g.permit != nil {
		w.Kind = SudoCommand
		command = g.command
		removal = "takes the command out of this rule" // others that it lists stay
	}
	if g.passwordOf != nil {
		w.Kind = SudoPassword
		how = "with a password"
	}
	if g.tool == "doas" {
		w.Kind = DoasGrant
	}
	as := target.DisplayName()
	if target.UID == n.UID {
		as = "another group"
	}
	w.Message = fmt.Sprintf("lets %s run %s as %s %s%s", n, command, as, how, g.waiver)
	if g.condition != "" {
		w.Message += " if " + g.condition
	}
	w.Revoke = &Repair{removal, fmt.Sprintf("run %s as %s with %s", command, as, g.tool), g.remove()}
	if g.written {
		w.Revoke = s.disarm(n, g.tool)
	}
	sure = !g.speculative
	var j judgement
	if g.permit != nil {
		j = s.judgePermit(n, g.permit(target))
		if j.worst == nil {
			w.Risk = Closed
			w.Message += "; the command is safe"
			if len(j.supplies) > 0 {
				w.Message += ", but writes the caller's text to " + j.supplies[len(j.supplies)-1]
			}
			w.Advice = "--deny sudo removes safe rules too"
			return w, false, false
		}
		w.Message += ", and " + j.worst.why
		sure = sure && j.worst.sure
	}
	w.Repair = s.grantRepair(n, g, j, w.Revoke)
	if w.Repair == nil {
		w.Advice = "start-up needs it, so judge the command yourself, and then ignore this finding with that reason"
	}
	if g.written {
		w.Repair = w.Revoke
	}
	if !sure {
		w.Risk = Possible
	}
	return w, true, sure
}

// maxUnreached bounds the accounts out of the agent's reach whose grants are judged one by one.
const maxUnreached = 128

// listGrants notes the grants of the accounts that the agent cannot reach, and the rules that serve nobody.
func (s *search) listGrants() {
	users := slices.DeleteFunc(s.Accounts.Users(), func(u account.User) bool {
		return u.UID == 0 || slices.ContainsFunc(s.nodes, func(n *node) bool { return n.Name == u.Name })
	})
	for _, user := range users[:min(len(users), maxUnreached)] {
		s.listGrantsOf(s.newNode(s.Accounts.Login(user)))
	}
	for _, r := range s.sudo.Rules() {
		if r.Tagged && r.Command.Kind == sudoers.All {
			s.listIdleRule(Weakness{Kind: SudoAll, At: r.At, Evidence: r.Text}, r.Unread, s.sudo.Accounts(r), r.Remove)
		}
	}
	for _, r := range s.doas.Rules() {
		if r.NoPassword && r.Command == "" {
			s.listIdleRule(Weakness{Kind: DoasGrant, At: r.At, Evidence: r.Text}, r.Unread, s.doas.Accounts(r), r.Remove)
		}
	}
}

func (s *search) listGrantsOf(n *node) {
	grants, _ := s.sudoGrants(n)
	for _, g := range append(grants, s.doasGrants(n)...) {
		if g.passwordOf == nil && len(g.targets) > 0 {
			w, _, _ := s.assess(n, g, g.targets[0])
			w.Risk = min(w.Risk, Possible)
			s.note(w.behind(s.toolBarrier(n, g.tool)))
		}
	}
	if root, ok := s.Accounts.UserByID(0); ok {
		if key := s.authenticate(n, root, pam.Su, pam.SuLogin); key.Kind == PAMBypass {
			key.Risk = Possible
			s.note(key.behind(s.toolBarrier(n, "su")))
		}
	}
}

// listIdleRule notes a rule for any command without a password, unless it was noted as a grant.
func (s *search) listIdleRule(w Weakness, unread string, users []account.User, remove func() []edit.Edit) {
	onlyRoot := len(users) > 0 && !slices.ContainsFunc(users, func(u account.User) bool { return u.UID != 0 })
	if onlyRoot || s.notedAt[w.At] {
		return
	}
	w.Key = w.Evidence + " ALL"
	w.Repair = &Repair{Summary: "removes this rule", Edits: remove()}
	w.Message = "would let anything run without a password, but gives no account anything now"
	if unread != "" {
		w.Message = "would let anything run without a password, but has no effect: " + unread
	}
	s.note(w)
}

// targetsOf returns the identities that a grant gives, root's first.
func (s *search) targetsOf(users []account.User, groups []account.Group) (targets []account.Identity) {
	for _, user := range users {
		id := s.Accounts.Login(user)
		for _, group := range groups {
			id.GIDs = append(slices.Clip(id.GIDs), group.GID)
		}
		targets = append(targets, id)
	}
	slices.SortStableFunc(targets, func(a, b account.Identity) int { return min(a.UID, 1) - min(b.UID, 1) })
	return targets
}
