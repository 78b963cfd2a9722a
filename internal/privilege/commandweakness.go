package privilege

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/lint/edit"
)

// A commandWeakness is a reason why a granted command is not closed.
type commandWeakness struct {
	why string
	// sure says that the weakness lets the caller run anything, and not only that it might.
	sure bool
	// file is set if giving that path to root fixes the weakness.
	file string
}

// An inspection finds the weaknesses in what one command does for one caller.
type inspection struct {
	*search
	caller *node
	// gifts holds what start-up gives to the caller, beyond what is open in the image.
	gifts gifts
	// atStart says that the command is a step of start-up, and not a grant.
	atStart bool
	// firstStart holds what start-up writes before the caller can act.
	firstStart []shell.Write
	weaknesses []commandWeakness
}

func (in *inspection) add(sure bool, at edit.Location, format string, args ...any) {
	why := fmt.Sprintf(format, args...)
	if at.Path != "" {
		why += " (" + at.Place() + ")"
	}
	in.weaknesses = append(in.weaknesses, commandWeakness{why: why, sure: sure})
}

func (in *inspection) file(name string) {
	if how, sure, open := in.firstOpening(in.caller.identities(), name); open {
		in.weaknesses = append(in.weaknesses, commandWeakness{how, sure, name})
	}
}

func (in *inspection) isOpen(name string) bool {
	_, _, open := in.firstOpening(in.caller.identities(), name)
	return open || in.gifts.open(in.Tree, name)
}

func (in *inspection) load(l shell.Load) {
	if l.How != shell.Importable {
		in.file(l.Path)
	} else if how, _, open := in.firstOpening(in.caller.identities(), l.Path); open {
		in.add(false, l.At, "%s, where it may find code", how)
	}
}

func (in *inspection) doubts(t *shell.Trace) {
	for _, d := range t.Doubts {
		in.add(false, d.At, "a script %s", d.Reason)
	}
}

func (in *inspection) trace(t *shell.Trace) {
	// What a script does after it has dropped to the caller's own account gives nothing.
	matters := func(site shell.Site) bool {
		return site.User.Name == "" || site.User.UID != in.caller.UID || in.keepsAccount(t) || in.keepsMore(site)
	}
	for _, load := range t.Loads {
		if matters(load.Site) {
			in.load(load)
		}
	}
	for _, e := range t.Escapes {
		if matters(e.Site) {
			in.add(e.Choice == shell.Chosen, e.At, "%s reaches %s", [...]string{"text that is not known", "the caller's input, once checked,", "the caller's input"}[e.Choice], e.Sink)
		}
	}
	for _, call := range t.Calls {
		if matters(call.Site) {
			in.call(call)
		}
	}
	for _, write := range t.Writes {
		if matters(write.Site) {
			in.write(write)
		}
	}
	in.doubts(t)
}

// keepsMore reports whether a drop to the caller's account leaves it a group or a capability that it lacks.
func (in *inspection) keepsMore(site shell.Site) bool {
	id, _ := in.startup.identityAt(site)
	gained := func(gid int) bool { return !slices.Contains(in.caller.GIDs, gid) }
	return site.Extra.Capabilities || site.Extra.RootsGroups || site.Extra.Groups != "" && slices.ContainsFunc(id.GIDs, gained)
}

// keepsAccount reports whether the command starts in the caller's account, with only another group.
func (in *inspection) keepsAccount(t *shell.Trace) bool {
	return len(t.Loads) > 0 && t.Loads[0].User.UID == in.caller.UID
}

var (
	// launchers start a command or a shell in ways that package shell does not follow.
	launchers = strings.Fields("at bwrap capsh chroot faketime ld.so logsave ltrace nsenter parallel pkexec prlimit setarch strace systemd-run unshare valgrind watch")
	// consumers may take orders from their input or open a pager, even with fixed arguments.
	consumers = strings.Fields("aptitude cpio docker journalctl nc ncat nerdctl patch podman socat ssh tar unzip")
	// textTakers show a file only through an option, so that their operands are plain text.
	textTakers = strings.Fields("date getent hostname ipcalc logger")
	// paging matches the commands that show their output in a pager, from which a shell can be started.
	paging = regexp.MustCompile(`^(systemctl .*\b(status|show|cat|list-[a-z-]+)|dpkg (-l|--list)|apt(-get)? changelog)\b`)
	// fileName matches a relative path, as far as that can be told from any other word.
	fileName = regexp.MustCompile(`^\.\.?(/|$)|` +
		`^[^:/][^:]*\.(apk|awk|cfg|conf|deb|json|rpm|sed|t?gz|tar|txt|whl|xz|ya?ml|zip)$`)
)

func (in *inspection) call(c shell.Call) {
	direct, kind := c.At.Path == "", c.Kind()
	switch {
	case kind == program.Harmless, direct && c.Path == "": // the load covers a program that is missing
		return
	case kind == program.Interactive && c.Input.Choice != shell.NotChosen:
		in.add(direct, c.At, "%s obeys its input", c.Name)
	case kind == program.Interpreter:
		in.add(false, c.At, "%s runs code that cannot be read here", c.Name)
	case kind == program.Builder && (c.Cwd.Choice != shell.NotChosen || c.Cwd.Known() && in.isOpen(c.Cwd.Text)):
		in.add(c.Name == "make", c.At, "%s obeys files in a directory of the caller's", c.Name)
	case c.Unproven && direct && program.KindOf(c.Name) != program.Unknown:
		in.add(false, c.At, "no package's checksum shows that %s is the %s that is known", c.Path, c.Name)
	case kind == program.Unknown && direct:
		in.add(false, c.At, "%s %s", c.Name, ability(kind))
	case slices.Contains(launchers, c.Name), direct && slices.Contains(consumers, c.Name):
		in.add(false, c.At, "%s may run what its caller wants", c.Name)
	case direct && !c.HasFlag("no-pager") && paging.MatchString(c.Name+" "+strings.Join(texts(c.Args), " ")):
		in.add(false, c.At, "%s may open a pager", c.Name)
	case in.grantsPrivilege(c), isPasswordChange(c):
		in.add(false, c.At, "%s may grant a privilege", c.Name)
	}
	if kind != program.Interpreter {
		in.arguments(c)
	}
	in.operands(c)
}

// chooser names whoever has a say in the command.
func (in *inspection) chooser() string {
	if in.atStart {
		return in.caller.String()
	}
	return "the caller"
}

var packageManagers = strings.Fields(`apk apt apt-get aptitude cargo conda dnf dpkg gem microdnf npm pacman pip pipx pnpm
	rpm tdnf uv yarn yum zypper`)

// installs reports whether a call installs packages, whose scripts it then runs.
func installs(c shell.Call) bool {
	isVerb := func(v shell.Value) bool {
		return slices.Contains(strings.Fields("install add i in localinstall reinstall"), v.Text)
	}
	return slices.Contains(packageManagers, c.Name) && (slices.ContainsFunc(c.Args, isVerb) || c.HasFlag("i install U S"))
}

// arguments judges the arguments that the caller chooses.
func (in *inspection) arguments(c shell.Call) {
	kind := c.Kind()
	for i, arg := range c.Args {
		isData := !arg.Many && (kind == program.Admin ||
			kind == program.Reader && (slices.Contains(textTakers, c.Name) || !slices.Contains(c.Files(), arg)) ||
			c.Name == "awk" && i > 0 && c.Args[i-1].Text == "-v" ||
			c.Downloads() && strings.HasPrefix(arg.Text, "http"))
		switch isScript := (c.Name == "sed" || c.Name == "awk") && !slices.Contains(c.Files(), arg); {
		case isData, arg.Choice == shell.NotChosen:
		case arg.Choice == shell.PerhapsChosen && installs(c):
			in.add(false, c.At, "%s chooses any package whose name passes a check, and %s runs that package's scripts",
				in.chooser(), c.Name)
		default:
			sure := kind.Obeys() && arg.Choice == shell.Chosen && (arg.Many || arg.Prefix() == "" || isScript)
			in.add(sure, c.At, "%s chooses arguments of %s, which %s", in.chooser(), c.Name, ability(kind))
		}
	}
}

// fileTools do nothing with a path but what the trace's writes show.
var fileTools = strings.Fields("cp dd install ln mkdir mv rm tee touch truncate")

// places returns the arguments that tell a package manager where to install, and not what.
func places(c shell.Call) []shell.Value {
	return []shell.Value{c.Option("prefix"), c.Option("t target"), c.Option("root"), c.Option("cache cache-dir")}
}

// isCallers is like isOpen, but leaves out a file in a sticky directory, which root may have made first.
func (in *inspection) isCallers(name string) bool {
	return in.gifts.open(in.Tree, name) || slices.ContainsFunc(in.openings(in.caller, name), func(o rootfs.Opening) bool {
		return !isSticky(o)
	})
}

// operands judges the fixed paths that a program is given.
func (in *inspection) operands(c shell.Call) {
	if slices.Contains(permissionTools, c.Name) {
		in.permissions(c)
		return
	}
	if !c.Kind().Obeys() || c.Kind() == program.Interpreter || slices.Contains(fileTools, c.Name) {
		return
	}
	for _, arg := range c.Args {
		name := arg.String()
		if _, value, assigned := strings.Cut(name, "="); assigned {
			name = value
		}
		if fileName.MatchString(name) && c.Cwd.Known() {
			name = rootfs.Join(c.Cwd.Text, name)
		}
		switch {
		case c.IsFilter() && slices.Contains(c.Files(), arg):
		case c.Cwd.Choice != shell.NotChosen && fileName.MatchString(name):
			in.add(false, c.At, "%s is given a path in a directory of the caller's", c.Name)
		case path.IsAbs(name) && in.isOpen(name):
			obeyed := installs(c) && !slices.Contains(places(c), arg) || c.IsFilter() && c.Option("f file") == arg
			in.add(obeyed && in.isCallers(name), c.At, "%s is given %s, which %s can change", c.Name, name, in.caller)
		}
	}
}

func isSystemPath(name string) bool {
	return slices.ContainsFunc([]string{"/etc", "/usr", "/bin", "/sbin", "/lib", "/opt", "/root", "/var/spool", "/var/run/docker.sock", "/run/docker.sock"},
		func(dir string) bool { return rootfs.Within(name, dir) })
}

// inert matches the files whose content gives no privilege.
var inert = regexp.MustCompile(`^/etc/(hosts|hostname|resolv\.conf|timezone)$|^/(tmp|var/log|var/tmp|proc/sys/net)/`)

func (in *inspection) write(w shell.Write) {
	switch name := w.Path.String(); {
	case w.Path.Choice != shell.NotChosen:
		in.add(w.Path.Choice == shell.Chosen && (w.Path.Prefix() == "" || w.Content == shell.Chosen), w.At, "the caller chooses a file that is written")
	case !path.IsAbs(name):
	case w.Removes:
		if dir := path.Dir(name); in.canRedirect(dir) {
			in.add(false, w.At, "%s can put a link in place of %s, in which a file is removed", in.caller, dir)
		}
	case in.isAuthority(w.Path):
		in.add(w.Content == shell.Chosen, w.At, "it writes %s", name)
	case in.canRedirect(name):
		in.add(w.Content == shell.Chosen, w.At, "%s can put a link in place of %s, which is written", in.caller, name)
	case w.Content != shell.NotChosen && !inert.MatchString(path.Clean(name)):
		in.add(false, w.At, "the caller chooses what is written to %s", name)
	}
}

// grantsPrivilege reports whether a call adds to a powerful group or opens a system file.
func (s *search) grantsPrivilege(c shell.Call) bool {
	switch c.Name {
	case "usermod", "useradd", "gpasswd", "adduser", "addgroup":
		words := strings.FieldsFunc(strings.Join(texts(c.Args), ","), func(r rune) bool { return r == ',' || r == '=' })
		return !c.HasFlag("d delete") && slices.ContainsFunc(groupPowers, func(g groupPower) bool { return slices.Contains(words, g.name) }) ||
			c.HasFlag("G groups") && slices.Contains(words, shell.Unknown.String())
	}
	files, generous := givenAway(c)
	return generous && slices.ContainsFunc(files, s.holdsAuthority)
}
