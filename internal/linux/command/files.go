package command

import (
	"path"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
)

func each(how How) func(*Command) {
	return func(c *Command) { c.write(how, none, c.Operands...) }
}

const target = "t target-directory"

var fileRows = map[string]row{
	"rm unlink rmdir": {
		flags: "f r R v d p force recursive verbose one-file-system ignore-fail-on-non-empty", output: Silence, operands: each(Remove),
	},
	"touch":    {flags: "a c m h no-create", valued: "d t r date reference", output: Silence, operands: each(Touch)},
	"truncate": {flags: "c", valued: "s size", output: Silence, operands: each(Overwrite)},
	"mkdir": {
		flags: "p v parents verbose", valued: "m mode", output: Silence,
		operands: func(c *Command) {
			c.write(MakeDir, none, c.Operands...)
			c.change(Change{Mode: c.Options.Value("m mode"), KeepsLink: true, Directory: true}, c.Operands...)
		},
	},
	"mktemp": {flags: "d u q t directory dry-run quiet", valued: "p suffix tmpdir"},
	"cp": {
		flags: `a d f n p P L r R T u v x archive force no-clobber no-dereference dereference no-target-directory preserve no-preserve
			recursive remove-destination update verbose reflink`,
		valued: target, output: Silence, operands: copies,
	},
	"mv": {flags: "f n T u v force no-clobber no-target-directory verbose", valued: target, output: Silence, operands: copies},
	"ln": {
		flags:  "f n r s T v force no-dereference no-target-directory relative symbolic verbose",
		valued: target, output: Silence, operands: copies,
	},
	"install": {
		flags:  "c C d D p T v compare directory no-target-directory preserve-timestamps verbose",
		valued: target + " m mode o owner g group", output: Silence, operands: install,
	},
	"rsync": {
		flags:  "a l p q r t u v archive delete ignore-existing links quiet recursive update verbose",
		valued: "exclude include", operands: rsync,
	},
	"dd": {operands: dd},
	"tar": {
		flags:  "c t x v z j J p create extract list verbose gzip bzip2 xz no-same-owner",
		valued: "f file C directory strip-components strip exclude", helpers: true, operands: archiver,
	},
	"unzip": {
		flags: "o q n", valued: "d",
		operands: func(c *Command) { c.unpack(argv.Nth(c.Operands, 0), c.Options.Value("d")) },
	},
	"gzip gunzip": {
		flags: "c d q 1 9 stdout decompress", output: Selection,
		operands: func(c *Command) {
			c.Reads = c.Operands
			if len(c.Operands) > 0 && !c.Has("c stdout") {
				c.gap("a change of files in place")
			}
		},
	},
}

// A Copy is a call of cp, mv, install, ln or rsync.
type Copy struct {
	Sources []argv.Value
	Target  argv.Value
	// IntoDir says that Target is a directory, and Exact that it is the new name. With neither, what exists decides.
	IntoDir, Exact bool
	// How is the way in which each new name is written, once that is settled.
	How How
	// Recursive says that a source may be a directory, and Preserves that owners and modes go along.
	Recursive, Preserves bool
	// Moves says that the sources go, and Links that the new names only lead to them.
	Moves, Links bool
	// Rights is what install gives each new file.
	Rights Change
}

// A Pair is a source and the path that it gets.
type Pair struct{ From, To argv.Value }

// Pairs returns where each source goes, given whether the target is a directory.
func (cp *Copy) Pairs(targetIsDir bool) (pairs []Pair) {
	for _, source := range cp.Sources {
		to := cp.Target
		if name := path.Base(source.Text); name != "." && (cp.IntoDir || targetIsDir && !cp.Exact) {
			to = to.Inside(source.Part(name))
		}
		pairs = append(pairs, Pair{source, to})
	}
	return pairs
}

func copies(c *Command) {
	cp := &Copy{
		Sources: c.Operands, Target: c.Options.Value(target), IntoDir: c.Has(target),
		Exact:     c.Has("T no-target-directory") || c.Name == "ln" && c.Has("n no-dereference"),
		Recursive: c.Name == "mv" || c.Name != "ln" && c.Has("a r R archive recursive"),
		Preserves: c.Name == "mv" || c.Has("a p archive preserve") && c.Name != "install",
		Moves:     c.Name == "mv", Links: c.Name == "ln",
	}
	switch last := len(c.Operands) - 1; {
	case cp.IntoDir:
	case last == 0 && cp.Links:
		cp.Target = argv.Literal(".")
		cp.IntoDir = true
	case last < 1:
		return
	default:
		cp.Sources = c.Operands[:last]
		cp.Target = c.Operands[last]
		cp.IntoDir = last > 1 || strings.HasSuffix(cp.Target.Text, "/")
	}
	switch {
	case c.Name != "ln" && c.Has("n no-clobber") && !cp.Recursive:
		cp.How = Seed
	case c.Name != "cp" || c.Has("remove-destination"):
		cp.How = Replace
	}
	c.Copy = cp
}

func install(c *Command) {
	rights := Change{Owner: c.Options.Value("o owner"), Group: c.Options.Value("g group"), Mode: c.Options.Value("m mode")}
	if c.Has("d directory") {
		rights.Directory = true
		c.write(MakeDir, none, c.Operands...)
		c.change(rights, c.Operands...)
		return
	}
	copies(c)
	if c.Copy != nil {
		rights.KeepsLink = true
		c.Copy.Rights = rights
	}
}

func rsync(c *Command) {
	copies(c)
	if c.Copy == nil {
		return
	}
	c.Copy.Sources = nil
	for i, operand := range c.Operands {
		if strings.Contains(operand.Text, ":") {
			c.gap("a copy from or to another host")
		}
		if strings.HasSuffix(operand.Text, "/") { // it means the content
			operand = operand.Plus(argv.Literal("."))
		}
		if i < len(c.Operands)-1 {
			c.Copy.Sources = append(c.Copy.Sources, operand)
		}
	}
}

func dd(c *Command) {
	from := Input
	var to []argv.Value
	for _, arg := range c.Operands {
		switch key, name, _ := strings.Cut(arg.Text, "="); key {
		case "if":
			from = arg.Part(name)
			c.Reads = append(c.Reads, from)
		case "of":
			to = append(to, arg.Part(name))
		}
	}
	c.write(Overwrite, from, to...)
}

func archiver(c *Command) {
	if first := argv.Nth(c.Args, 0); first.Known() && first.Text != "" && !first.IsOption() { // as in tar xzf
		*c = Read(c.Name, append(argv.Literals("-"+first.Text), c.Args[1:]...))
		return
	}
	archive := Input
	if c.Has("f file") {
		archive = c.Options.Value("f file")
	}
	switch {
	case c.Has("x extract"):
		c.unpack(archive, c.Options.Value("C directory"))
	case c.Has("c create"):
		c.Reads = c.Operands
		c.write(Overwrite, none, archive)
	default:
		c.Reads = []argv.Value{archive}
	}
}

// unpack records that an archive becomes files of any name in a directory.
func (c *Command) unpack(archive, dir argv.Value) {
	if dir.Text == "" {
		dir = argv.Literal(".")
	}
	c.write(Overwrite, archive, dir.Inside(AnyEntry))
}

// AnyEntry stands for every name at any depth below a directory.
var AnyEntry = argv.Value{Text: argv.Hole, Shape: argv.FileName}
