package privilege

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/lint/edit"
)

// Root need not run the agent's code to serve it. It is enough that root writes through the agent's
// link, installs the agent's file, or hands the agent's text to a program that obeys.

// An Overwrite is a step of start-up through which the agent decides what is at a path.
type Overwrite struct {
	// Path may be a directory, and then stands for all below it.
	Path string
	// Guarded is the first of [Container.Guarded] that is changed.
	Guarded string
	At      edit.Location
	// Way says what happens, and Advice how to write the step safely.
	Way, Advice string
	Sure        bool
}

// Overwrites returns the steps of start-up that reach [Container.Guarded].
func (a *Analysis) Overwrites() []Overwrite { return a.search.overwrites }

// acts judges the steps that root takes in one run.
type acts struct {
	*inspection
	run run
}

func (s *search) tryActs(n *node, r run) {
	a := acts{&inspection{search: s, caller: n, gifts: s.startup.gifts, atStart: true, firstStart: r.Writes}, r}
	for _, d := range r.RootDoubts {
		advice := "move the step into the build, or after the drop to " + n.String()
		a.report(false, d.At, "runs as root and "+d.Reason, advice, nil)
	}
	for _, w := range r.Writes {
		if w.User.IsRoot() {
			a.tryWrite(w)
		}
	}
	for _, c := range r.Calls {
		if c.User.IsRoot() && !s.tryJoin(n, r, c) {
			a.tryCall(c)
		}
	}
}

// report records a step. What it does completes "the script ...".
func (a acts) report(sure bool, at edit.Location, does, advice string, repair *Repair) {
	text := a.run.place(at) + " " + does
	if !sure {
		a.doubtStep(a.caller, at, text, advice)
		return
	}
	w := Weakness{Kind: RootRunsWritable, Risk: Possible, At: at, Key: does, Message: text, Repair: repair}
	if repair == nil {
		w.Advice = advice
	}
	a.link(a.caller, a.root, true, step(at, text), w)
}

func (a acts) tryWrite(w shell.Write) {
	name := w.Path.String()
	switch {
	case w.Path.Choice != shell.NotChosen:
		does := fmt.Sprintf("changes %s as root at start-up, and %s chooses the name", name, a.caller)
		a.report(w.Path.Choice == shell.Chosen && !makesOnly(w), w.At, does, a.safeWrite(w), nil)
	case w.Removes:
		a.tryRemoval(w)
	case path.IsAbs(name) && !makesOnly(w) && a.redirects(w):
		does := fmt.Sprintf("writes %s as root at start-up, and %s can put a link there that leads to any file",
			name, a.caller)
		a.report(w.By == nil || w.By.Name != "ln", w.At, does, a.safeWrite(w), nil)
	case w.Content != shell.NotChosen:
		a.tryContent(w)
	case a.holdsRules(w.Path):
		a.tryRulesWrite(a.caller, a.run, w)
	case a.isAuthority(w.Path):
		a.report(false, w.At, "writes "+name+" at start-up",
			"write it in the build; to change an account's IDs, use usermod -u and groupmod -g", nil)
	}
}

// makesOnly reports whether a write can only add an empty file or directory of root's.
func makesOnly(w shell.Write) bool {
	if w.By == nil {
		return false
	}
	switch c := w.By; c.Name {
	case "mkdir":
		return !generousMode.MatchString(c.Option("m mode").Text)
	case "install":
		return c.HasFlag("d directory") && !c.HasFlag("o g m owner group mode")
	}
	return w.By.Name == "touch"
}

func (a acts) redirects(w shell.Write) bool {
	if w.Replaces {
		return a.canRedirect(path.Dir(w.Path.String()))
	}
	return a.canRedirect(w.Path.String())
}

// tryRemoval covers rm in a directory that a link can stand for. A fixed name does harm only if a
// file that matters has it too.
func (a acts) tryRemoval(w shell.Write) {
	dir, base := path.Split(w.Path.String())
	namesake := func(name string) bool { return path.Base(name) == base }
	matters := base == "" || strings.Contains(base, shell.Unknown.String()) || slices.ContainsFunc(a.Guarded, namesake) ||
		slices.ContainsFunc(a.systemFiles, func(f systemFile) bool { return namesake(f.pattern) })
	if matters && path.IsAbs(dir) && a.canRedirect(dir) {
		does := fmt.Sprintf("removes %s as root at start-up, and %s can put a link in place of %s",
			w.Path, a.caller, path.Clean(dir))
		a.report(false, w.At, does, a.safeWrite(w), nil)
	}
}

// tryContent covers a write of what the agent supplies, to a place that it cannot redirect.
func (a acts) tryContent(w shell.Write) {
	name, sure := w.Path.String(), w.Content == shell.Chosen
	does := fmt.Sprintf("writes %s as root at start-up, and %s decides what it holds", name, a.caller)
	advice := "keep what it is made from where only root can write, or put it there in the build: COPY FILE " +
		quote(w.Path.Prefix())
	if w.From.Text != "" {
		does = fmt.Sprintf("puts %s, which %s can change, at %s as root at start-up", w.From, a.caller, name)
		sure = sure && (a.isCallers(w.From.String()) || !a.writes(w.From))
	}
	target := w.Path.Prefix()
	if !w.Path.Known() {
		target = path.Dir(target)
	}
	target = a.Tree.Resolve(target)
	guarded := path.IsAbs(name) && a.overwrite(Overwrite{
		Path: target, At: w.At, Way: a.run.place(w.At) + " " + does, Advice: advice, Sure: sure,
	})
	switch {
	case !path.IsAbs(name):
		a.report(false, w.At, does, advice, nil)
	case a.holdsAuthority(shell.Literal(target)), !guarded && isSystemPath(target) && !inert.MatchString(target):
		a.report(sure, w.At, does, advice, a.closeSource(w.From))
	case guarded, w.By != nil && w.By.Name == "ln" && a.isCallers(path.Dir(name)):
	case !inert.MatchString(name), w.By != nil && !slices.Contains(textWriters, w.By.Name):
		a.report(false, w.At, does, advice, nil)
	}
}

// textWriters make no link, and keep no mode, of what they read.
var textWriters = strings.Fields("dd sponge tee")

// writes reports whether the run itself makes a file.
func (a acts) writes(name shell.Value) bool {
	return slices.ContainsFunc(a.run.Writes, func(w shell.Write) bool { return w.Path == name && !w.Removes })
}

// overwrite records a step if it reaches a guarded path, and reports whether it does.
func (a acts) overwrite(o Overwrite) bool {
	for _, guarded := range a.Guarded {
		name := a.Tree.Resolve(guarded)
		if rootfs.Within(o.Path, name) {
			name = o.Path
		}
		if !rootfs.Within(name, o.Path) {
			continue
		}
		o.Guarded = guarded
		if len(a.Tree.Openings(rootfs.Credentials{}, name)) > 0 { // else it is read-only even for root
			a.overwrites = append(a.overwrites, o)
			break
		}
	}
	return o.Guarded != ""
}

func (a acts) closeSource(source shell.Value) *Repair {
	if source.Text == "" || !source.Known() || a.gifts.open(a.Tree, source.Text) {
		return nil
	}
	// What lies in a directory would stay open.
	if f := a.Tree.Stat(source.Text); f == nil || f.IsDir() {
		return nil
	}
	edits, ok := a.closeAll(a.caller, []string{source.Text})
	if !ok || len(edits) == 0 {
		return nil
	}
	return &Repair{"gives the file that it copies to root", "change " + source.Text, edits}
}

// accountTools are given a home without acting on what it holds, or follow no link in it.
var accountTools = strings.Fields("adduser useradd usermod rmdir")

func (a acts) tryCall(c shell.Call) {
	runs := "runs " + c.Name + " as root at start-up, and "
	for _, g := range a.gifts {
		if g.call.Site == c.Site && len(a.openings(a.caller, g.name)) == 0 {
			a.overwrite(Overwrite{
				Path: g.name, At: c.At, Sure: !g.sticky,
				Way:    fmt.Sprintf("%s gives %s to %s at start-up", a.run.place(c.At), g.name, a.caller),
				Advice: "give away only what is the agent's: " + quote("chown", "-R", a.caller.String(), a.caller.Home),
			})
		}
	}
	switch {
	case a.grantsPrivilege(c):
		a.report(false, c.At, runs+"that may grant a privilege",
			"give the account its groups and files in the build, where they can be judged", nil)
	case slices.Contains(permissionTools, c.Name):
		a.tryPermissions(c, runs)
	case a.isOpaque(c):
		a.report(false, c.At, "runs "+opaqueName(c)+" as root at start-up, and what that does cannot be followed",
			"see what it leaves to the agent, with imgharden verify; or start it as the agent: "+a.asAgent(c), nil)
	case c.Name == "find": // what it runs is followed
	case c.Name == "git" && slices.Contains(texts(c.Files()), "config") && !c.HasFlag("f file C"):
	case c.Kind() == program.Writer, c.Kind() == program.Runner, c.Kind() == program.Builder:
		a.tryInput(c, runs)
	}
}

func (a acts) tryPermissions(c shell.Call, runs string) {
	files, _ := givenAway(c)
	for _, file := range files {
		file = operandPath(c, file)
		switch name := file.String(); {
		case file.Choice != shell.NotChosen:
			a.report(file.Choice == shell.Chosen, c.At, runs+a.caller.String()+" chooses the file", a.safePermissions(c, ""), nil)
		case path.IsAbs(name) && a.followsLink(c, name):
			does := fmt.Sprintf("%s%s can put a link in place of %s that leads to any file", runs, a.caller, name)
			a.report(true, c.At, does, a.safePermissions(c, name), nil)
		}
	}
}

// tryInput covers the agent's text, or a file of its, among the arguments of a program that obeys them.
func (a acts) tryInput(c shell.Call, runs string) {
	at := c.At
	isCopy := func(w shell.Write) bool { return w.At == at && w.From.Text != "" && w.By.Name == c.Name }
	if slices.ContainsFunc(a.run.Writes, isCopy) {
		return // it is judged among the writes
	}
	a.weaknesses, c.At = nil, edit.Location{}
	if !slices.Contains(accountTools, c.Name) {
		a.operands(c)
	}
	if !slices.Contains(fileTools, c.Name) {
		a.arguments(c)
	}
	if len(a.weaknesses) == 0 {
		return
	}
	worst := a.weaknesses[max(slices.IndexFunc(a.weaknesses, isSure), 0)]
	advice := "run the step as " + a.caller.String() + ": " + a.asAgent(c)
	if installs(c) {
		advice = "name the packages in the build: RUN " + installLine(c)
	}
	a.report(worst.sure, at, runs+worst.why, advice, nil)
}

// stockDirs are where a known name is believed without a checksum, which may cost a second read of a layer.
var stockDirs = strings.Fields("/bin /sbin /usr/bin /usr/sbin")

// isOpaque reports whether a call runs code that is neither followed nor a package's.
func (a acts) isOpaque(c shell.Call) bool {
	switch kind := c.Kind(); {
	case c.Path == "":
		return false
	case kind != program.Interpreter:
		isStock := kind != program.Unknown && slices.Contains(stockDirs, path.Dir(c.Path))
		return !kind.Obeys() && !isStock && !a.Packages.Unchanged(c.Path)
	}
	switch script := argv.Strings.Script(c.Name, texts(c.Args)); script.Source {
	case argv.Nowhere:
		return false
	case argv.FromInput: // a prompt, as the default command of a language's image is
		return len(c.Args) > 0 || c.Input != shell.Unknown || !slices.Contains(a.run.Handovers, c.Site)
	case argv.FromFile: // the jobs of supervisord are followed, however it was installed
		return path.Base(script.Code) != "supervisord" && !a.Packages.Unchanged(rootfs.Join(c.Cwd.String(), script.Code))
	default:
		return true
	}
}

func opaqueName(c shell.Call) string {
	if c.Kind() != program.Interpreter {
		return c.Path
	}
	if script := argv.Strings.Script(c.Name, texts(c.Args)); script.Source == argv.FromFile {
		return script.Code
	}
	return "code for " + c.Name
}
