package command

import (
	"cmp"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

var toolRows = map[string]row{
	"git":   {anyOption: true, valued: "C c", operands: git},
	"make":  {anyOption: true, valued: "C directory", obeys: "f file", operands: builder("Makefile")},
	"just":  {anyOption: true, obeys: "f justfile", operands: builder("justfile")},
	"rake":  {anyOption: true, obeys: "f rakefile", operands: builder("Rakefile")},
	"cargo": {anyOption: true, operands: builder("Cargo.toml")},
	"go":    {anyOption: true, valued: "C", operands: builder("go.mod")},

	"npm npx pnpm yarn": {anyOption: true, valued: "C prefix registry", operands: builder("package.json")},
	"pip pipx poetry uv": {
		anyOption: true, valued: "t target prefix root cache-dir directory", obeys: "r requirement e editable",
		operands: builder("pyproject.toml"),
	},
}

// builder covers a tool that runs a project's code, or code that it downloads. That is never
// modelled, but it is known where the tool finds the project.
func builder(project string) func(*Command) {
	return func(c *Command) {
		c.Modelled = len(c.Args) == 1 && c.Args[0].Text == "-v"
		if c.Has("v version") || c.Verb() == "config" {
			return
		}
		installs := listed("install i ci add", c.Verb())
		if installs {
			packages(c)
			c.Installs = c.Installs && (project != "package.json" || c.Has("g global"))
		}
		if c.Has("g global") || len(c.Obeys) > 0 || installs && len(c.Operands) > 1 {
			return
		}
		dir := cmp.Or(c.Options.Value("C prefix directory"), argv.Literal("."))
		runs := listed("make just rake", c.Name) || listed("run start test", c.Verb()) || installs && !c.Has("ignore-scripts")
		c.Obeys = append(c.Obeys, Source{Path: dir.Inside(argv.Literal(project)), Perhaps: !runs})
	}
}

// gitVerbs lists the verbs that run nothing but what settings and hooks name, with their safe options.
var gitVerbs = map[string]row{
	"config": {
		flags: "global system local add bool get get-all list l replace-all unset unset-all", valued: "f file type",
	},
	"clone": {
		flags: "q quiet bare mirror no-tags progress recurse-submodules recursive single-branch", valued: "b branch depth filter",
	},
	"init":      {flags: "q quiet bare", valued: "b initial-branch"},
	"checkout":  {flags: "f q detach force quiet", valued: "b B"},
	"fetch":     {flags: "p q all prune quiet tags", valued: "depth"},
	"pull":      {flags: "q ff-only quiet rebase"},
	"reset":     {flags: "q hard"},
	"rev-parse": {anyOption: true},
	"status":    {anyOption: true},
	"version":   {},
}

func git(c *Command) {
	global, rest := argv.Values.Leading(c.Args, "C c")
	dir := cmp.Or(global.Value("C"), argv.Literal("."))
	if len(global) != len(global.All("C no-pager")) {
		c.gap("an option before the verb")
	}
	verb := argv.Nth(rest, 0)
	r, known := gitVerbs[verb.Text]
	if !known {
		c.gap("git " + verb.String())
	}
	inner := Command{Name: c.Name, Args: argv.Drop(rest, 1), Modelled: true}
	inner.Options, inner.Operands = argv.Values.Mixed(inner.Args, r.valued)
	r.apply(&inner)
	c.Orders = inner.Orders
	if !inner.Modelled {
		c.gap(inner.Gap)
	}
	// These can name a file for git's trace, or a pager, whatever the verb.
	isIdle := verb.Text == "version" || verb.Text == "config"
	for _, name := range argv.Literals("/etc/gitconfig", "~/.gitconfig", "~/.config/git/config") {
		c.Obeys = append(c.Obeys, Source{Path: name, Alone: isIdle})
	}
	switch verb.Text {
	case "version":
		return
	case "config":
		gitConfig(c, &inner, dir)
		return
	case "clone":
		c.mayObey(argv.Nth(inner.Operands, 0).Plus(argv.Literal("/**")))
		dir = cmp.Or(argv.Nth(inner.Operands, 1), dir)
		c.write(Overwrite, none, dir.Inside(AnyEntry))
	case "init":
		dir = cmp.Or(argv.Nth(inner.Operands, 0), dir)
	}
	c.Helpers = true
	// Unless safe.directory says otherwise, git refuses a repository of another account's.
	c.mayObey(dir.Plus(argv.Literal("/**")))
}

func gitConfig(c, config *Command, dir argv.Value) {
	file := dir.Inside(argv.Literal(".git/config"))
	switch {
	case config.Has("f file"):
		file = config.Options.Value("f file")
	case config.Has("system"):
		file = argv.Literal("/etc/gitconfig")
	case config.Has("global"):
		file = argv.Literal("~/.gitconfig")
	}
	if config.Has("get get-all list l") || len(config.Operands) < 2 && !config.Has("unset unset-all") {
		c.Reads = append(c.Reads, file)
		return
	}
	setting := argv.Join(config.Operands, " ").Plus(argv.Literal("\n"))
	c.Writes = append(c.Writes, Write{Path: file, How: Append, Text: setting})
}
