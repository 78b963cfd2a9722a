package argv

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A wrapper is a program that runs the command at the end of its arguments.
type wrapper struct {
	// valued, attached and final are as in a [grammar]. Of two names that start alike, the shorter comes first.
	valued, attached, final string
	// idle lists the options with which it runs no command, besides --help and --version.
	idle string
	// user, groups and dir list the options that name the account, its groups and the directory.
	user, groups, dir string
	// opaque lists the options that change the root directory.
	opaque string
	// operand says that one word stands between the options and the command.
	operand bool
}

var wrappers = map[string]wrapper{
	"busybox": {}, "catatonit": {}, "eatmydata": {}, "fixuid": {}, "nohup": {}, "setsid": {}, "winpty": {},
	"with-contenv": {}, "gosu": {}, "su-exec": {}, "s6-setuidgid": {}, "setuidgid": {}, "setuser": {},

	"capsh":       {user: "user uid", groups: "gid groups", opaque: "chroot"},
	"chpst":       {valued: "u U b e / C n l L m d o p f c r t", user: "u", dir: "C", opaque: "/"},
	"chroot":      {valued: "userspec groups", user: "userspec", groups: "groups"},
	"chrt":        {valued: "T P D sched-runtime sched-period sched-deadline", idle: "p pid m max", operand: true},
	"command":     {idle: "v V"},
	"doas":        {valued: "a C u", idle: "C L", user: "u"},
	"docker-init": {valued: "p e"},
	"dumb-init":   {valued: "r rewrite"},
	"env":         {valued: "a argv0 u unset C chdir S split-string", final: "S split-string", dir: "C chdir"},
	"exec":        {valued: "a"},
	"flock":       {valued: "w wait timeout E conflict-exit-code", operand: true},
	"ionice":      {valued: "c class n classdata", idle: "p pid P pgid u uid"},
	"nice":        {valued: "n adjustment"},
	"runuser":     {valued: suOptions, user: "u user", groups: "g group G supp-group"},
	"stdbuf":      {valued: "i input o output e error"},
	"su":          {valued: suOptions, user: "u user", groups: "g group G supp-group"},
	"taskset":     {idle: "p pid", operand: true},
	"time":        {valued: "f format o output"},
	"timeout":     {valued: "s signal k kill-after", operand: true},
	"tini":        {valued: "p e"},
	"setpriv": {
		valued: `ambient-caps inh-caps bounding-set ruid euid reuid rgid egid regid groups securebits pdeathsig
			selinux-label apparmor-profile landlock-access landlock-rule seccomp-filter`,
		idle: "d dump", user: "reuid", groups: "regid groups",
	},
	"sudo": {
		valued: "C close-from D chdir g group h host p prompt R chroot r role T command-timeout t type U other-user u user",
		idle:   "l list v validate V K", user: "u user", groups: "g group", dir: "D chdir",
	},
	"xargs": {
		valued:   "a arg-file d delimiter E I L n max-args P max-procs s max-chars process-slot-var",
		attached: "e i l",
	},
}

const suOptions = "c command session-command g group G supp-group s shell u user w whitelist-environment"

// Wrapped is what a wrapper is asked to run.
type Wrapped[W any] struct {
	// Options are the wrapper's own.
	Options Options[W]
	// Command is empty if nothing is run. Text for a shell, as after su -c, comes as a call of that shell.
	Command []W
	// Shell is the one that sudo -s or -i starts. It is handed the command, if there is one.
	Shell []W
	// Assignments holds the NAME=VALUE words that go into the command's environment.
	Assignments []W
	// User is the account as NAME or NAME:GROUP, and Dir the directory. Each is nil if it stays the same.
	User, Dir *W
	Rights[W]
}

// Unwrap reads the arguments of the program with a name. It reports false if that is no wrapper, or
// if [Wrapped] would mislead, as under another root directory, where paths mean other files.
func (r Reader[W]) Unwrap(name string, args []W) (w Wrapped[W], ok bool) {
	spec, ok := wrappers[name]
	if !ok {
		return w, false
	}
	g := grammar{valued: spec.valued, attached: spec.attached, final: spec.final, abbreviated: true}
	w.Options, w.Command = r.parse(args, g)
	if spec.operand {
		_, w.Command = r.Shift(w.Command)
	}
	switch name {
	case "env":
		r.env(&w, g)
	case "sudo", "doas":
		r.sudo(&w)
	case "su", "runuser":
		r.su(&w, args, g)
	case "capsh":
		ok = r.capsh(&w, args)
	case "chroot":
		w.Command, ok = r.skip(w.Command, "/")
		ok = ok && len(w.Command) > 0 // or else it starts whatever $SHELL names
		if !w.Options.Has("skip-chdir") {
			w.Dir = new(r.literal("/"))
		}
	case "gosu", "su-exec", "s6-setuidgid", "setuidgid", "setuser":
		user, command := r.Shift(w.Command)
		w.User = &user
		w.Command = command
	case "flock":
		if script, found := r.skip(w.Command, "-c --command"); found {
			w.Command = append([]W{r.literal("/bin/sh"), r.literal("-c")}, script...)
		}
	}
	w.User = cmp.Or(w.Options.find(spec.user), w.User)
	w.Dir = cmp.Or(w.Options.find(spec.dir), w.Dir)
	if w.Options.Has(spec.idle + " help version") {
		w = Wrapped[W]{Options: w.Options, User: w.User}
	}
	w.Rights = r.rights(name, w)
	return w, ok && !w.Options.Has(spec.opaque)
}

func (r Reader[W]) env(w *Wrapped[W], g grammar) {
	for last := w.Options; last.Has(g.final); {
		last, w.Command = r.parse(append(r.split(last.Value(g.final)), w.Command...), g)
		w.Options = append(w.Options, last...)
	}
	w.Command, _ = r.skip(w.Command, "-")
	w.Assignments, w.Command = r.Assignments(w.Command)
}

var (
	splitWord  = regexp.MustCompile(`('[^']*'|"[^"]*"|[^\s'"])+`)
	quotedPart = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
	assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)
)

// split cuts the text after env -S into words.
func (r Reader[W]) split(text W) (words []W) {
	if strings.Contains(r.Text(text), Hole) {
		return r.Fields(text)
	}
	for _, word := range splitWord.FindAllString(r.Text(text), -1) {
		words = append(words, r.literal(quotedPart.ReplaceAllString(word, "$1$2")))
	}
	return words
}

// Assignments divides a command after its leading NAME=VALUE words.
func (r Reader[W]) Assignments(words []W) (assignments, command []W) {
	end := slices.IndexFunc(words, func(word W) bool { return !assignment.MatchString(r.Text(word)) })
	if end < 0 {
		return words, nil
	}
	return words[:end], words[end:]
}

func (r Reader[W]) sudo(w *Wrapped[W]) {
	w.User = new(r.literal("root"))
	w.Assignments, w.Command = r.Assignments(w.Command)
	if w.Options.Has("s shell i login") {
		w.Shell = r.userShell(nil, w.Options.Has("i login"))
	}
}

// userShell returns the call of an account's shell, which is taken to be bash unless one is named.
func (r Reader[W]) userShell(named *W, login bool) []W {
	call := []W{*cmp.Or(named, new(r.literal("/bin/bash")))}
	if login {
		call = append(call, r.literal("-l"))
	}
	return call
}

func (r Reader[W]) su(w *Wrapped[W], args []W, g grammar) {
	if !w.Options.Has("u user") {
		g.mixed = true
		w.Options, w.Command = r.parse(args, g)
	}
	if w.Options.Has("u user") { // the operands are the command, and no shell runs
		return
	}
	operands, dash := r.skip(w.Command, "-")
	if len(operands) == 0 {
		operands = []W{r.literal("root")}
	}
	user, shellArgs := r.Shift(operands)
	w.User = &user
	w.Command = r.userShell(w.Options.find("s shell"), dash || w.Options.Has("l login"))
	if script := w.Options.find("c command session-command"); script != nil {
		w.Command = append(w.Command, r.literal("-c"), *script)
	}
	w.Command = append(w.Command, shellArgs...)
}

// capsh reads what follows "--" as the arguments of a shell. It reports false unless only options come first.
func (r Reader[W]) capsh(w *Wrapped[W], args []W) bool {
	end := slices.IndexFunc(args, func(word W) bool { return listed("-- -+", r.Text(word)) })
	if end < 0 {
		return false
	}
	options, operands := r.Mixed(args[:end], "")
	w.Options = options
	w.Command = append(r.userShell(options.find("shell"), false), args[end+1:]...)
	return !slices.ContainsFunc(operands, func(word W) bool { return !listed("== =+", r.Text(word)) })
}
