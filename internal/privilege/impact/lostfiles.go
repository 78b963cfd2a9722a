package impact

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/command"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/internal/privilege/startup"
)

// removed reports whether the repair took a file away.
func (c *comparison) removed(name string) bool {
	return c.before.Tree.Stat(name) != nil && c.after.Tree.Stat(name) == nil
}

// lostInputs covers the files that start-up reads and that the repair removes, as it does a private key.
func (c *comparison) lostInputs(r rerun) {
	const advice = "mount the file at launch, or have start-up make it first"
	report := func(site shell.Site, name, through string) {
		made := slices.ContainsFunc(r.Writes, func(w shell.Write) bool { return w.Path.Text == name && w.How != command.Append })
		if c.removed(name) && !made && !privilege.IsDaemon(path.Base(name)) && !hostKey.MatchString(name) {
			c.add(r, site, "reads "+name+through+", which would be removed", advice, r.plainNow.Reaches(site.At))
		}
	}
	for _, input := range r.Inputs {
		report(input.Site, input.Path.Text, "")
	}
	for _, load := range r.Loads {
		if f := c.before.Tree.Stat(load.Path); f != nil && load.How <= shell.Sourced && !f.IsProgram() {
			report(load.Site, load.Path, "")
		}
	}
	for _, call := range r.Calls {
		if call.Kind() == program.Harmless {
			continue
		}
		for _, name := range pathsOf(call) {
			report(call.Site, name, "")
			for _, named := range c.namedIn(name) {
				report(call.Site, named, " through "+name)
			}
		}
	}
}

// pathsOf returns each argument of a call, or the value of an option in it, as a path.
func pathsOf(call shell.Call) (names []string) {
	for _, arg := range call.Args {
		name := arg.Text
		if _, value, assigned := strings.Cut(name, "="); assigned {
			name = value
		}
		if name != "" && arg.Known() {
			names = append(names, rootfs.Join(call.Cwd.String(), name))
		}
	}
	return names
}

// settingsFile matches the names of the files that may send a program on to another file.
var settingsFile = regexp.MustCompile(`(\.(cfg|cnf|conf|ini|json|toml|ya?ml)|_config)$`)

func (c *comparison) namedIn(name string) []string {
	if !settingsFile.MatchString(name) {
		return nil
	}
	text, _ := c.after.Tree.ReadFile(name)
	return shell.MentionedPaths(string(text))
}

// lostWrites covers the files that start-up writes and that the repair closes to it.
func (c *comparison) lostWrites(r rerun) {
	canWrite := func(s container, as startup.Run, w shell.Write) bool {
		id := as.User
		if w.User != shell.UserOf(r.User) {
			id, _ = s.IdentityAt(w.Site)
		}
		return id.UID == 0 || len(s.Tree.Openings(s.credentials(id), w.Path.String())) > 0
	}
	for _, w := range r.Writes {
		if w.User.Name != "" && path.IsAbs(w.Path.Text) && canWrite(c.before, r.old, w) && !canWrite(c.after, r.Run, w) {
			what := "writes " + w.Path.String() + ", which " + w.User.Name + " could no longer do"
			c.add(r, w.Site, what, "write it in the build", r.always(w.At))
		}
	}
}
