package privilege

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/linux/sshd"
	"github.com/imgharden/imgharden/lint/edit"
)

var sshServers = scheduler{names: []string{"sshd", "ssh", "sshd.service", "ssh.service", "dropbear"}}

// startsSSH tells the service from the client, which are both named ssh.
func startsSSH(call shell.Call) bool {
	return sshServers.isStartedBy(call) && (call.Name != "ssh" || strings.Contains(call.Path, "/init.d/"))
}

// noteServers records the calls of a granted command that [search.rootsCalls] is asked for.
func (s *search) noteServers(calls []shell.Call) {
	for _, call := range calls {
		if sshServers.isStartedBy(call) || startsSystemBus(call) {
			s.grantedCalls = append(s.grantedCalls, call)
		}
	}
}

// rootsCalls returns what root is seen to run: at start-up, or through a grant.
func (s *search) rootsCalls() []shell.Call {
	calls := slices.Clone(s.grantedCalls)
	for _, r := range s.startup.privileged() {
		if !r.presumed {
			calls = append(calls, r.Calls...)
		}
	}
	return slices.DeleteFunc(calls, func(c shell.Call) bool { return !c.User.IsRoot() })
}

// sshConfigs returns the configuration of each SSH server that root starts. Dropbear's is taken to be the default.
func (s *search) sshConfigs() (configs []*sshd.Config) {
	var seen [][]string
	for _, call := range s.rootsCalls() {
		if !startsSSH(call) {
			continue
		}
		var options argv.Options[string]
		if call.Name == "sshd" {
			options, _ = argv.Strings.Leading(texts(call.Args), "C c E f g h o p u")
		}
		file := sshd.DefaultFile
		if options.Has("f") {
			file = rootfs.Join(call.Cwd.String(), options.Value("f"))
		}
		given := append(options.All("o"), file, call.Name)
		repeated := slices.ContainsFunc(seen, func(other []string) bool { return slices.Equal(other, given) })
		if repeated || options.Has("t T G V") {
			continue
		}
		config := sshd.Load(s.Tree, file, options.All("o"), func(pattern string) []string {
			matches, _ := glob(s.Tree, pattern)
			return matches
		})
		if strings.Contains(strings.Join(given, " "), shell.Unknown.String()) {
			config.Doubts.Add(call.At, "sshd is started with a configuration that is not known")
		}
		if call.Name != "sshd" { // the service takes further options from here
			config.Patterns = append(config.Patterns, "/etc/default/ssh", "/etc/sysconfig/sshd")
		}
		seen, configs = append(seen, given), append(configs, config)
	}
	return configs
}

// trySSH covers the ways to log in to a server that runs in the container.
func (s *search) trySSH(n *node) {
	for _, config := range s.sshConfigs() {
		s.doubtAll(n, config.Doubts)
		// sshd does not ask who owns these.
		for _, pattern := range config.Patterns {
			for _, name := range expand(s.Tree, pattern) {
				s.tryServiceFile(n, s.root, name, true, "tells sshd whom to let in as root")
			}
		}
		for _, keyword := range []string{"SshdSessionPath", "SshdAuthPath", "SecurityKeyProvider"} {
			for _, setting := range config.Settings(keyword) {
				s.tryServiceFile(n, s.root, setting.Args[0], keyword == "SshdSessionPath", "sshd runs")
			}
		}
		for _, user := range s.Accounts.Users() {
			if user.UID != n.UID && s.hasShell(user) {
				s.trySSHLogin(n, config, user)
			}
		}
	}
}

// tryServiceFile links n to another identity if it can change a file that a daemon of root's obeys.
// The text completes "..., which".
func (s *search) tryServiceFile(n, to *node, name string, sure bool, text string) {
	if !path.IsAbs(name) {
		return
	}
	for _, o := range s.openings(n, name) {
		w := s.closing(n, o, name, rootfs.StaysReadable, "change "+o.Path())
		w.Kind, w.Risk, w.Message = WritableSystemFile, Standing, o.Describe(n.String())
		if o.Path() != s.Tree.Resolve(name) {
			w.Message += ", and so " + name
		}
		w.Message += ", which " + text
		s.link(n, to, sure, step(w.At, w.Message), w)
	}
}

// An sshLogin is the attempt of one identity to log in to another account with a key.
type sshLogin struct {
	*search
	from *node
	user account.User
	// sure says that a key that sshd finds gets in.
	sure bool
}

func (s *search) trySSHLogin(n *node, config *sshd.Config, user account.User) {
	if p := s.Accounts.Password(user); p.Strength >= account.Unjudged {
		w := passwordWeakness(user.Name, p)
		s.link(n, s.reach(s.Accounts.Login(user)), false, step(w.At, "sshd starts, and "+w.Message), w)
	}
	s.tryStartupLogin(n, config, user)
	may, sure := config.AcceptsKey(user)
	login := sshLogin{s, n, user, sure}
	for _, keyword := range []string{"AuthorizedKeysCommand", "AuthorizedPrincipalsCommand"} {
		for _, setting := range config.Settings(keyword) {
			for _, runner := range config.Settings(keyword + "User") {
				login.tryCommand(setting, sshd.Expand(runner.Args[0], user), may)
			}
		}
	}
	if !may {
		return
	}
	for _, setting := range config.Settings("TrustedUserCAKeys") {
		login.tryFile(setting.Args[0], !setting.Conditional, "says whose certificates sshd accepts")
	}
	for _, setting := range config.Settings("AuthorizedKeysFile", ".ssh/authorized_keys", ".ssh/authorized_keys2") {
		for _, name := range setting.Args {
			if name == "none" {
				continue
			}
			text := "lists the keys that log in as " + user.Name
			if config.ChecksOwners() {
				text += ", though StrictModes may make sshd refuse it"
			}
			for _, file := range expand(s.Tree, rootfs.Join(user.Home, sshd.Expand(name, user))) {
				login.tryFile(file, !setting.Conditional && !config.ChecksOwners(), text)
				login.tryOwnKeys(file)
			}
		}
	}
}

func (l sshLogin) target() *node { return l.reach(l.Accounts.Login(l.user)) }

func (l sshLogin) tryFile(name string, sure bool, text string) {
	if path.IsAbs(name) && len(l.openings(l.from, name)) > 0 {
		l.tryServiceFile(l.from, l.target(), name, sure && l.sure, text)
	}
}

// tryOwnKeys covers a key pair in the caller's home that the account already trusts.
func (l sshLogin) tryOwnKeys(file string) {
	for _, f := range filesMatching(l.Tree, rootfs.Join(l.from.Home, ".ssh/*.pub")) {
		public, _ := l.Tree.ReadFile(f.Path())
		trusted, _ := l.Tree.ReadFile(file)
		private := strings.TrimSuffix(f.Path(), ".pub")
		fields := bytes.Fields(public)
		if len(fields) > 1 && bytes.Contains(trusted, fields[1]) && l.Tree.Stat(private) != nil {
			text := fmt.Sprintf("sshd starts, and %s lets the key %s log in as %s", file, private, l.user.Name)
			l.link(l.from, l.target(), false, step(edit.Location{Path: file}, text))
		}
	}
}

// tryCommand covers a command that prints keys. Whoever changes it acts as its runner, and picks the keys.
func (l sshLogin) tryCommand(setting sshd.Setting, runnerName string, keysCount bool) {
	runner, err := l.Accounts.Resolve(runnerName)
	if err != nil || !path.IsAbs(setting.Args[0]) {
		return
	}
	command := Command{Name: "sshd", User: runner}
	for _, arg := range setting.Args {
		command.Argv = append(command.Argv, sshd.Expand(arg, l.user))
	}
	open := func(pattern string) bool { return l.canChange(l.from.identities(), pattern) }
	bare := &startup{Container: l.Container}
	bare.Getenv = func(name string) string { return map[string]string{"PATH": rootfs.DefaultPath}[name] }
	r := bare.follow(command, shell.Start{Effort: &l.effort, Open: open})
	l.doubtAll(l.from, r.Doubts)
	for _, load := range r.Loads {
		text, sure := "sshd runs to look up keys", !setting.Conditional && load.How != shell.Importable
		if load.Path == command.Argv[0] {
			// sshd checks the owners of this one file, but then opens it again by name.
			text, sure = text+", though only while it seems to be root's", false
		}
		if keysCount {
			l.tryFile(load.Path, sure, text)
		}
		if runner.UID != l.from.UID && len(l.openings(l.from, load.Path)) > 0 {
			l.tryServiceFile(l.from, l.reach(runner), load.Path, sure && l.sure, text)
		}
	}
	for _, name := range r.Reads {
		if keysCount {
			l.tryFile(name, false, "sshd's command for looking up keys reads")
		}
	}
}
