package sudoers

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// An Environment says how much of the caller's environment reaches a command.
type Environment struct {
	// Setenv lets the caller set any variable.
	Setenv bool
	// Reset is env_reset. With it only Keep and Check get through, and without it all but Delete.
	Reset bool
	// Keep, Check and Delete hold patterns, those that sudo starts with included.
	Keep, Check, Delete []string
	// SecurePath is the command's PATH. It is empty if none is set, or if exempt_group lifts it.
	SecurePath string
	// Files holds env_file and restricted_env_file, from which sudo adds variables.
	Files []string

	settings settings
	// first is the file from which the policy starts.
	first string
	globs globCache
}

var (
	standardKeep = strings.Fields(`COLORS DISPLAY DPKG_COLORS HOSTNAME KRB5CCNAME LS_COLORS PATH PS1 PS2 XAUTHORITY
		XAUTHORIZATION XDG_CURRENT_DESKTOP`)
	standardCheck  = strings.Fields(`COLORTERM LANG LANGUAGE LC_* LINGUAS TERM TZ`)
	standardDelete = strings.Fields(`*=()* BASHOPTS BASH_ENV CDPATH ENV FPATH GLOBIGNORE HOSTALIASES IFS JAVA_TOOL_OPTIONS LD_*
		LOCALDOMAIN NLSPATH NULLCMD PATH_LOCALE PERL5DB PERL5LIB PERL5OPT PERLIO_DEBUG PERLLIB PS4 PYTHONHOME PYTHONINSPECT
		PYTHONPATH PYTHONUSERBASE READNULLCMD RES_OPTIONS RUBYLIB RUBYOPT SHELLOPTS TERMCAP TERMINFO TERMINFO_DIRS TERMPATH
		TMPPREFIX ZDOTDIR _RLD*`)
)

func (m *matcher) environment(applied settings) Environment {
	env := Environment{
		Setenv: applied.flag("setenv", false), Reset: applied.flag("env_reset", true),
		Keep: m.patterns(applied, "env_keep", standardKeep), Check: m.patterns(applied, "env_check", standardCheck),
		Delete: m.patterns(applied, "env_delete", standardDelete), SecurePath: applied.text("secure_path", ""),
		settings: applied, first: m.set.first, globs: m.globs,
	}
	for _, name := range []string{"restricted_env_file", "env_file"} {
		if file := applied.text(name, ""); file != "" {
			env.Files = append(env.Files, file)
		}
	}
	return env
}

func (m *matcher) patterns(applied settings, name string, standard []string) []string {
	current := standard
	for _, s := range applied {
		if s.name != name || !m.spend(len(s.value)*(1+len(current))) {
			continue
		}
		switch items := strings.Fields(s.value); s.operator {
		case "+=":
			current = slices.Concat(current, items)
		case "-=":
			current = slices.DeleteFunc(slices.Clone(current), func(item string) bool { return slices.Contains(items, item) })
		default:
			current = items
		}
	}
	return current
}

// Passes reports whether the caller can give a variable a value of its choice, leaving Setenv aside.
// Check counts as letting it through, since a name without a slash still names a file.
func (env Environment) Passes(variable string) bool {
	lets := func(item string) bool { return env.names(item, variable) }
	switch {
	case variable == "PATH" && env.SecurePath != "":
		return false
	case env.Reset:
		return slices.ContainsFunc(env.Keep, lets) || slices.ContainsFunc(env.Check, lets)
	}
	return !slices.ContainsFunc(env.Delete, func(item string) bool { return !strings.Contains(item, "=") && lets(item) })
}

// names reports whether an item of a list, in which only * is special, can match a variable.
func (env Environment) names(item, variable string) bool {
	name, _, _ := strings.Cut(item, "=")
	if !strings.Contains(name, "*") {
		return name == variable
	}
	re := env.globs.compile(strings.ReplaceAll(pattern.QuoteMeta(name, 0), `\*`, "*"), 0)
	return re == nil || re.MatchString(variable)
}

// Block returns the edits after which none of the variables passes. They turn env_reset back on, take
// the variables out of env_keep and env_check, and for PATH set a secure_path.
func (env Environment) Block(variables ...string) []edit.Edit {
	var edits []edit.Edit
	if !env.Reset {
		edits = append(edits, env.settings.last("env_reset").replace("env_reset"))
	}
	if slices.Contains(variables, "PATH") && env.SecurePath == "" {
		edits = append(edits, env.SetSecurePath(rootfs.DefaultPath)...)
	}
	blocked := func(item string) bool {
		return slices.ContainsFunc(variables, func(v string) bool { return v != "PATH" && env.names(item, v) })
	}
	for _, s := range env.settings {
		if s.name != "env_keep" && s.name != "env_check" || s.operator == "-=" {
			continue
		}
		items := strings.Fields(s.value)
		if left := slices.DeleteFunc(slices.Clone(items), blocked); len(left) < len(items) {
			edits = append(edits, s.withItems(left))
		}
	}
	return edits
}

// SetSecurePath returns the edits that give the command a PATH, and end an exempt_group that lifts it.
func (env Environment) SetSecurePath(searchPath string) []edit.Edit {
	var edits []edit.Edit
	if s := env.settings.last("exempt_group"); s != nil && s.on() && env.SecurePath == "" {
		edits = append(edits, s.replace("!exempt_group"))
	}
	assignment := "secure_path=" + quote(searchPath)
	if s := env.settings.last("secure_path"); s != nil {
		return append(edits, s.replace(assignment))
	}
	return append(edits, edit.Splice{Path: env.first, Text: "Defaults " + assignment + "\n"})
}

func quote(value string) string {
	return `"` + strings.ReplaceAll(strings.TrimRight(value, `\`), `"`, `\"`) + `"`
}

func (s *setting) replace(text string) edit.Edit {
	return edit.Splice{Path: s.entry.source.path, Start: s.start, End: s.end, Text: text}
}

// withItems changes the value of a list. sudo takes no empty string, so that case has other spellings.
func (s *setting) withItems(items []string) edit.Edit {
	switch e := s.entry; {
	case len(items) > 0:
		return s.replace(s.name + " " + s.operator + " " + quote(strings.Join(items, " ")))
	case s.operator == "=":
		return s.replace("!" + s.name)
	case len(e.settings) == 1:
		return e.replace("")
	}
	return s.replace(s.name + " -= " + quote(s.value))
}

func (e *entry) replace(text string) edit.Edit {
	return edit.Splice{Path: e.source.path, Start: e.start, End: e.end, Text: text}
}
