package privilege

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/pam"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

// A key is the weakness that gets a caller past a password. The zero key gets nobody past.
type key struct {
	Weakness
	sure bool
}

func passwordWeakness(owner string, p account.PasswordState) Weakness {
	return Weakness{
		Kind: WeakPassword, Risk: Possible, At: p.At, Key: owner, Message: "the password of " + owner + " " + p.Reason,
		Repair: &Repair{"locks the password", "use the password of " + owner, p.Lock()},
	}
}

func (s *search) listPasswords() {
	for _, user := range s.Accounts.Users() {
		if p := s.Accounts.Password(user); p.Strength >= account.Unjudged {
			s.note(passwordWeakness(user.Name, p).behind(s.switchBarrier()))
		}
	}
}

// authenticate returns the best key to the password of owner, for any of the PAM services.
func (s *search) authenticate(n *node, owner account.User, services ...string) (best key) {
	password := s.Accounts.Password(owner)
	for _, service := range services {
		result, err := s.pam.Authenticate(pam.Attempt{Service: service, Caller: n.Identity, User: owner})
		if err != nil {
			s.err = err
			return best
		}
		switch accepted := result.Outcome == pam.NeedsPassword; {
		case result.Outcome == pam.Bypassed:
			return key{Weakness{
				Kind: PAMBypass, Risk: Standing, At: result.At, Evidence: result.Text,
				Message: result.At.Place() + " lets " + n.String() + " through without a password",
				Repair:  &Repair{"removes the line", "use " + service + " without a password", result.Remove()},
			}, true}
		case password.Strength == account.Empty && result.EmptyPasses, password.Strength == account.Weak && accepted,
			// passwd lets an account that has no password choose one.
			password.Strength == account.Empty && accepted && owner.Name == n.Name && s.hasHelper(n, "passwd"):
			best = key{passwordWeakness(owner.Name, password), true}
		case best.sure:
		case password.Strength == account.Unjudged && accepted:
			best = key{passwordWeakness(owner.Name, password), false}
		case len(result.Doubts) > 0:
			best = key{Weakness{At: result.Doubts[0].At, Message: result.Doubts[0].String()}, false}
		}
		if set := s.startupPassword(n, owner); result.Outcome == pam.NeedsPassword && !best.sure && set.Message != "" {
			best = set
		}
	}
	return best
}

// mayConcern reports whether a change of passwords may be of an account's. The launch is taken to name an ordinary one.
func mayConcern(c *shell.Call, user account.User) bool {
	names := []string{cmp.Or(c.Account.Name.String(), "root")}
	if c.Account.Action == command.SetPasswords {
		names = nil
		for line := range strings.Lines(c.Input.String()) {
			name, _, _ := strings.Cut(line, ":")
			names = append(names, name)
		}
	}
	return slices.Contains(names, user.Name) || user.UID >= firstOrdinaryUID && slices.Contains(names, argv.Unknown.String())
}

const firstOrdinaryUID = 1000

// maxLogins bounds the attempts at su, which are made from each identity to each account.
const maxLogins = 8192

func (s *search) trySu(n *node) {
	if s.toolBarrier(n, "su") != "" {
		return
	}
	for _, user := range s.Accounts.Users() {
		if user.UID == n.UID || !s.hasShell(user) {
			continue
		}
		s.logins++
		if s.logins > maxLogins {
			s.overflowed = true
			return
		}
		if k := s.authenticate(n, user, pam.Su, pam.SuLogin); k.Message != "" {
			way := Path{{What: "su " + user.Name}, {What: k.Message, At: k.At}}
			s.link(n, s.reach(s.Accounts.Login(user)), k.sure, way, k.Weakness)
		}
	}
}

// hasShell reports whether su would run a command for an account. It takes another shell than
// the account's own only if /etc/shells lists that one.
func (s *search) hasShell(user account.User) bool {
	if !slices.Contains([]string{"nologin", "false", "sync", "halt", "shutdown"}, path.Base(user.Shell)) {
		return true
	}
	shells, _ := s.Tree.ReadFile("/etc/shells")
	return slices.Contains(strings.Fields(string(shells)), user.Shell)
}
