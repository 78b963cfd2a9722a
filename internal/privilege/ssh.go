package privilege

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/linux/sshd"
	"github.com/imgharden/imgharden/internal/privilege/judge"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// StartsSSH reports whether a call starts an SSH server.
func StartsSSH(call shell.Call) bool {
	return call.User.IsRoot() && (call.Name == "sshd" || call.Name == "dropbear")
}

// noteServers records the daemons that a granted command starts, and which then act for others.
func (s *search) noteServers(calls []shell.Call) {
	for _, call := range calls {
		if StartsSSH(call) || startsSystemBus(call) {
			s.grantedCalls = append(s.grantedCalls, call)
		}
		if StartsDaemon(call) {
			s.daemonStart = "a granted command"
		}
	}
}

// rootsCalls returns what root is seen to run: at start-up, or through a grant.
func (s *search) rootsCalls() []shell.Call {
	calls := slices.Clone(s.grantedCalls)
	for _, r := range s.started(false) {
		calls = append(calls, r.Calls...)
	}
	return slices.DeleteFunc(calls, func(c shell.Call) bool { return !c.User.IsRoot() })
}

// sshConfigs returns the configuration of each SSH server that root starts. Dropbear's is taken to be the default.
func (s *search) sshConfigs() (configs []*sshd.Config) {
	var seen [][]string
	for _, call := range s.rootsCalls() {
		if !StartsSSH(call) {
			continue
		}
		var options argv.Options[string]
		if call.Name == "sshd" {
			options, _ = argv.Strings.Leading(argv.Texts(call.Args), "C c E f g h o p u")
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
		seen = append(seen, given)
		for _, files := range s.sshFiles() {
			config := sshd.Load(files, file, options.All("o"))
			if strings.Contains(strings.Join(given, " "), argv.Unknown.String()) {
				config.Doubts.Add(call.At, "sshd is started with a configuration that is not known")
			}
			configs = append(configs, config)
		}
	}
	return configs
}

// sshFiles returns the files as the image has them, and as start-up leaves them if that differs.
func (s *search) sshFiles() []sshd.Files {
	all := []sshd.Files{sshd.InTree(s.Tree)}
	for _, r := range s.started(false) {
		if r.LeavesState() {
			all = append(all, rewritten{all[0], s.Tree, r.Trace})
		}
	}
	return all
}

// rewritten shows files with the last text that a trace gives each.
type rewritten struct {
	image sshd.Files
	tree  *rootfs.Tree
	trace *shell.Trace
}

func (r rewritten) Glob(pattern string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(r.image.Glob(pattern), r.trace.WrittenFiles(pattern)...))))
}

func (r rewritten) Read(name string) (resolved, text string, err error) {
	resolved = r.tree.Resolve(name)
	texts := r.trace.Texts(resolved)
	switch {
	case len(texts) == 0:
		return r.image.Read(name)
	case !texts[len(texts)-1].Trusted():
		return resolved, "", errors.New("start-up writes it")
	}
	return resolved, texts[len(texts)-1].String(), nil
}

// trySSH covers the ways to log in to a server that runs in the container.
func (s *search) trySSH(n *node) {
	for _, config := range s.sshConfigs() {
		s.doubtAll(n, config.Doubts)
		// sshd does not ask who owns these.
		for _, pattern := range config.Patterns {
			for _, name := range s.Tree.Sources(pattern) {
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
		w.Kind = WritableSystemFile
		w.Risk = Standing
		w.Message = o.Describe(n.String())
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
			for _, file := range s.Tree.Sources(rootfs.Join(user.Home, sshd.Expand(name, user))) {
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
	for _, f := range l.Tree.Matching(rootfs.Join(l.from.Home, ".ssh/*.pub")) {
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
	command := startup.Command{Name: "sshd", User: runner}
	for _, arg := range setting.Args {
		command.Argv = append(command.Argv, sshd.Expand(arg, l.user))
	}
	access := l.accessOf(l.from.identities())
	r := l.startup.Bare().Follow(command, shell.Start{Effort: &l.effort, Agent: access})
	scene := judge.Scene{Access: access, System: l.search, Counts: func(shell.Site) bool { return true }}
	for _, f := range scene.Flaws(r.Trace) {
		if f.Kind != judge.Code {
			l.link(l.from, l.reach(runner), false, step(f.At, r.Place(f.At)+" "+f.Does))
			continue
		}
		text := "sshd runs to look up keys"
		sure := !setting.Conditional && f.Sure
		if f.Path == command.Argv[0] {
			// sshd checks the owners of this one file, but then opens it again by name.
			text += ", though only while it seems to be root's"
			sure = false
		}
		if keysCount {
			l.tryFile(f.Path, sure, text)
		}
		if runner.UID != l.from.UID {
			l.tryServiceFile(l.from, l.reach(runner), f.Path, sure && l.sure, text)
		}
	}
	for _, d := range r.Doubts {
		l.doubt(l.from, d.At, r.Place(d.At)+" "+d.Reason)
	}
	for _, name := range r.ReadPaths() {
		if keysCount {
			l.tryFile(name, false, "sshd's command for looking up keys reads")
		}
	}
}
