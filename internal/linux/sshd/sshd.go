// Package sshd reads the configuration of OpenSSH's server from an image.
//
// sshd runs as root and lets in whoever holds a key that it finds. So the question is which files
// decide that: the configuration with its includes, and the files and commands that it names.
// Which connections a Match block applies to is not judged. Its settings count as possible.
package sshd

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint/edit"
)

// DefaultFile is what sshd reads without -f.
const DefaultFile = "/etc/ssh/sshd_config"

// A Config is all that one sshd is told.
type Config struct {
	// Patterns holds the first file and each pattern that is included, whether or not anything matches.
	Patterns []string
	// Doubts holds the files that could not be read.
	Doubts doubt.List

	settings []Setting
}

// A Setting is one line of the configuration.
type Setting struct {
	At   edit.Location
	Args []string
	// Conditional says that the line is in a Match block.
	Conditional bool

	keyword string
}

// Is reports whether the setting has this one value.
func (s Setting) Is(value string) bool { return strings.EqualFold(s.Args[0], value) }

// maxFiles bounds the includes that are read, which may form a loop.
const maxFiles = 256

// Files is where sshd finds its configuration.
type Files interface {
	// Read returns a file's path without links, and its text. For a missing file it returns no error and no text.
	Read(name string) (resolved, text string, err error)
	Glob(pattern string) []string
}

// InTree returns the files of an image.
func InTree(t *rootfs.Tree) Files { return treeFiles{t} }

type treeFiles struct{ tree *rootfs.Tree }

func (t treeFiles) Read(name string) (resolved, text string, err error) {
	f := t.tree.Stat(name)
	if f == nil || !f.Mode.IsRegular() {
		return name, "", nil
	}
	content, err := t.tree.ReadFile(name)
	return f.Path(), string(content), err
}

func (t treeFiles) Glob(pattern string) []string {
	matches, _ := t.tree.Glob(pattern)
	return matches
}

type loader struct {
	Config
	source Files
	files  int
}

// Load reads the settings given with -o, and then a file.
func Load(source Files, file string, options []string) *Config {
	l := &loader{Config: Config{Patterns: []string{file}}, source: source}
	l.parse("", strings.Join(options, "\n"), false)
	l.read(file, false)
	return &l.Config
}

func (l *loader) read(file string, conditional bool) {
	l.files++
	resolved, text, err := l.source.Read(file)
	switch at := (edit.Location{Path: resolved}); {
	case l.files > maxFiles:
		l.Doubts.Add(at, "sshd includes too many files to follow")
	case err != nil:
		l.Doubts.Add(at, "sshd's configuration cannot be read")
	default:
		l.parse(resolved, text, conditional)
	}
}

var (
	settingLine = regexp.MustCompile(`^\s*"?(\w+)"?\s*[\s=](.*)`)
	word        = regexp.MustCompile(`(?:\\.|"(?:\\.|[^"])*"|'(?:\\.|[^'])*'|\S)+`)
	quoting     = regexp.MustCompile(`\\(["'\\ ])|["']`)
)

func (l *loader) parse(file, content string, withinMatch bool) {
	conditional := withinMatch
	for i, line := range strings.Split(content, "\n") {
		parts := settingLine.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		s := Setting{edit.Location{Path: file, Line: i + 1}, words(parts[2]), conditional, strings.ToLower(parts[1])}
		switch {
		case len(s.Args) == 0:
		case s.keyword == "match":
			// Even "Match all" is taken for a condition, as it overrides what stands before it.
			conditional = true
		case s.keyword == "include":
			l.include(s)
		default:
			l.settings = append(l.settings, s)
		}
	}
}

func words(text string) (args []string) {
	for _, arg := range word.FindAllString(text, -1) {
		if arg[0] == '#' {
			break
		}
		args = append(args, quoting.ReplaceAllString(arg, "$1"))
	}
	return args
}

func (l *loader) include(s Setting) {
	for _, pattern := range s.Args {
		if l.files > maxFiles {
			return
		}
		pattern = rootfs.Join(path.Dir(DefaultFile), pattern)
		l.Patterns = append(l.Patterns, pattern)
		for _, file := range l.source.Glob(pattern) {
			l.read(file, s.Conditional)
		}
	}
}

// Settings returns the values that a keyword may have: the first outside any Match block, or else the
// default if one is given, and then all in such blocks.
func (c *Config) Settings(keyword string, standard ...string) []Setting {
	var general, conditional []Setting
	for _, s := range c.settings {
		switch {
		case !strings.EqualFold(s.keyword, keyword):
		case s.Conditional:
			conditional = append(conditional, s)
		case general == nil:
			general = []Setting{s}
		}
	}
	if general == nil && standard != nil {
		general = []Setting{{Args: standard}}
	}
	return append(general, conditional...)
}

// AcceptsKey reports whether a listed key may log in to an account, and whether it surely does.
func (c *Config) AcceptsKey(user account.User) (may, sure bool) {
	switches := []string{"PubkeyAuthentication"}
	if user.UID == 0 {
		switches = append(switches, "PermitRootLogin")
	}
	sure = true
	for _, keyword := range switches {
		values := c.Settings(keyword, "yes")
		if !slices.ContainsFunc(values, func(s Setting) bool { return !s.Is("no") }) {
			return false, false
		}
		sure = sure && !slices.ContainsFunc(values, func(s Setting) bool { return s.Is("no") })
	}
	const limits = "AllowUsers AllowGroups DenyUsers DenyGroups AuthenticationMethods ForceCommand ChrootDirectory"
	for keyword := range strings.FieldsSeq(limits) {
		sure = sure && c.Settings(keyword) == nil
	}
	return true, sure
}

// ChecksOwners reports whether sshd refuses a file of keys that another account can change.
func (c *Config) ChecksOwners() bool { return !c.Settings("StrictModes", "yes")[0].Is("no") }

// Expand replaces the tokens that stand for an account in a path or an argument.
func Expand(text string, user account.User) string {
	return strings.NewReplacer("%%", "%", "%h", user.Home, "%u", user.Name, "%U", strconv.Itoa(user.UID)).Replace(text)
}
