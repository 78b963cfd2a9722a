package command

import (
	"regexp"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/sed"
)

func selector(valued string) row {
	return row{anyOption: true, valued: valued, output: Selection, operands: readsAll}
}

var textRows = map[string]row{
	"cat tac rev aggregate zcat": selector(""),
	"cut":                        selector("d f c b delimiter fields characters bytes"),
	"head tail":                  selector("n c lines bytes"),
	"paste":                      selector("d delimiters"),
	"base64":                     selector("w wrap"),
	"tr":                         {anyOption: true, output: Selection},
	"envsubst":                   {anyOption: true, output: Edited},
	"wc md5sum sha1sum sha256sum sha512sum cksum": {anyOption: true, output: Facts, operands: readsAll},
	"grep egrep fgrep": {
		anyOption: true, valued: "e regexp m max-count A B C include exclude", reads: "f file", output: Selection,
		operands: func(c *Command) { c.Reads = append(c.Reads, afterScript(c, "e regexp f file")...) },
	},
	"jq": {anyOption: true, reads: "f from-file", output: Edited, operands: jq},
	"sort": {
		flags: "b d f g h i M n r R s u V z c C unique reverse numeric-sort version-sort", valued: "k t key field-separator",
		writes: "o output", output: Selection, operands: readsAll,
	},
	"uniq": {flags: "c d D i u count unique repeated", valued: "f s w", output: Selection, operands: readsOneWritesOne},
	"xxd":  {flags: "p r u b", valued: "c g l s", output: Selection, operands: readsOneWritesOne},
	"sed": {
		flags: "n E r s u z quiet silent regexp-extended in-place", valued: "e expression", attached: "i", obeys: "f file",
		output: Edited, operands: streamEditor,
	},
	"awk": {valued: "F v", obeys: "f", output: Edited, operands: awk},
	"tee sponge": {
		flags: "a append i p", output: Selection,
		operands: func(c *Command) {
			how := Overwrite
			if c.Has("a append") {
				how = Append
			}
			c.write(how, Input, c.Operands...)
		},
	},
	"arch hostname id ipcalc nproc pgrep pidof uname whoami getconf uuidgen tty": {anyOption: true, output: Facts},

	"date":                             {anyOption: true, valued: "d date r reference", reads: "f file", output: Facts},
	"getent":                           {anyOption: true, operands: getent},
	"stat":                             {anyOption: true, valued: "c format printf"},
	"logger":                           {anyOption: true, valued: "t tag p priority", reads: "f file", output: Silence},
	"sleep sync kill pkill true false": {anyOption: true, output: Silence},
}

func readsAll(c *Command) { c.Reads = append(c.Reads, c.Operands...) }

func getent(c *Command) {
	database := argv.Nth(c.Args, 0)
	c.OnlyKeys = database.Known() && !database.IsOption() && !strings.Contains(database.Text, "shadow")
}

func readsOneWritesOne(c *Command) {
	if len(c.Operands) > 0 {
		c.Reads = c.Operands[:1]
		c.write(Overwrite, c.Operands[0], c.Operands[1:]...)
	}
}

// afterScript returns the operands that follow a program's script, which is the first unless an option gives it.
func afterScript(c *Command, options string) []argv.Value {
	if c.Has(options) {
		return c.Operands
	}
	return argv.Drop(c.Operands, 1)
}

// Scripts returns the patterns of grep, or the commands of sed, awk or jq.
func (c *Command) Scripts() []argv.Value {
	switch {
	case c.Name != "jq" && c.Has("e regexp expression"):
		return c.Options.All("e regexp expression")
	case c.Has("f file from-file"), len(c.Operands) == 0:
		return nil
	}
	return []argv.Value{argv.Nth(c.Operands, 0)}
}

func jq(c *Command) {
	var rest []argv.Value
	for i := 0; i < len(c.Args); i++ {
		if listed("--arg --argjson", c.Args[i].Text) {
			i += 2 // a name and its value
		} else {
			rest = append(rest, c.Args[i])
		}
	}
	_, c.Operands = argv.Values.Mixed(rest, "f from-file indent")
	c.Reads = append(c.Reads, afterScript(c, "f from-file")...)
}

// code returns a script with a plain letter for each hole, and records the scripts whose holes may hold more.
func (c *Command) code() string {
	scripts := c.Scripts()
	for _, script := range scripts {
		if !script.Trusted() && script.Shape != argv.Plain {
			c.Orders = append(c.Orders, script)
		}
	}
	if c.Has("f file") {
		c.gap("a script in a file")
	}
	return strings.ReplaceAll(argv.Join(scripts, "\n").Text, argv.Hole, "1")
}

func streamEditor(c *Command) {
	if _, err := c.sedScript(c.code()); err != nil {
		c.gap("this script")
	}
	c.Reads = afterScript(c, "e expression f file")
	if !c.Has("i in-place") {
		return
	}
	c.Output = Silence
	for _, file := range c.Reads {
		c.write(Replace, file, file)
	}
}

func (c *Command) sedScript(text string) (*sed.Script, error) {
	// In -iE the letter is a suffix for the backup, but whoever types it means the option.
	script, err := sed.Parse(text, c.Has("E r regexp-extended") || strings.ContainsAny(c.Options.Value("i").Text, "Er"))
	if err == nil {
		script.Quiet = c.Has("n quiet silent")
	}
	return script, err
}

var (
	// awkActs matches what may let awk run a command or open a file.
	awkActs   = regexp.MustCompile(`\b(system|getline|ARGV)\b|@|\bprintf?\b[^;}]*(>|\|)`)
	awkString = regexp.MustCompile(`"(\\.|[^"\\])*"`)
)

func awk(c *Command) {
	code := c.code()
	if !strings.Contains(awkString.ReplaceAllString(code, ""), "/") { // a quote in a pattern would start no string
		code = awkString.ReplaceAllString(code, "")
	}
	if awkActs.MatchString(code) {
		c.gap("this script")
	}
	c.Reads = afterScript(c, "f")
}

// Additions returns the text from its arguments that a filter may put into its output.
func (c *Command) Additions() []argv.Value {
	scripts := argv.Join(c.Scripts(), "\n")
	switch {
	case c.Output == Selection:
		return nil
	case c.Name == "sed" && scripts.Known():
		if script, err := c.sedScript(scripts.Text); err == nil {
			return argv.Literals(script.Insertions()...)
		}
	case c.Name == "awk" && scripts.Known():
		return append(c.Options.All("v"), argv.Literals(awkString.FindAllString(scripts.Text, -1)...)...)
	}
	return append([]argv.Value{argv.Unknown}, c.Args...)
}
