// Package program knows what common programs do for whoever controls their arguments, and which of
// them distributions ship with extra privilege.
//
// Running cat as root shows any file, and running find as root runs any command. A [Kind] names such
// a class, so that a sudo rule, a setuid bit and a capability are all judged by one table.
//
// Any file can be named ls. So a name alone may show that a program is dangerous, but only a package's
// checksum shows that it is not: see [Identify].
package program

import (
	"cmp"
	"path"
	"regexp"
	"slices"
)

// A Kind says what a program can be made to do.
type Kind uint8

// The kinds, from the least known to the most obedient.
const (
	// Unknown is the kind of a program that no table lists.
	Unknown Kind = iota
	// Harmless programs neither run nor write anything, nor show a file's content.
	Harmless
	// Reader programs show any file that they are told to.
	Reader
	// Admin programs change the network or the system in narrow ways. Some have an option that does more.
	Admin
	// Writer programs write, move or give away any file that they are told to.
	Writer
	// Runner programs run any command that their arguments name.
	Runner
	// Builder programs are runners that also obey files in the current directory.
	Builder
	// Interpreter programs run a script in a language that is not read here.
	Interpreter
	// Shell programs run a script that package shell can follow.
	Shell
	// Interactive programs obey their input, whatever their arguments are.
	Interactive
)

// Obeys reports whether programs of this kind run or write whatever they are told.
func (k Kind) Obeys() bool { return k >= Writer }

// Ability completes "the program ...".
func (k Kind) Ability() string {
	switch k {
	case Unknown:
		return "is not known to be safe"
	case Harmless:
		return "can do no harm"
	case Reader:
		return "reads any file"
	case Admin:
		return "has options that may run or write something"
	case Writer:
		return "changes any file"
	default:
		return "runs any command"
	}
}

var (
	aliases = map[string]string{
		"gawk": "awk", "mawk": "awk", "nawk": "awk", "original-awk": "awk", "nodejs": "node", "pypy": "python",
		"platform-python": "python", "cc": "gcc", "g++": "gcc", "c++": "gcc", "clang": "gcc", "gmake": "make", "bsdtar": "tar",
		"netcat": "nc", "pager": "less", "editor": "vi", "sensible-editor": "vi", "bbsuid": "busybox",
		"uutils": "coreutils", "uu-coreutils": "coreutils", "busybox-extras": "busybox", "fdfind": "fd",
	}
	loader     = regexp.MustCompile(`^ld(-.*)?\.so[.\d]*$`)
	xtables    = regexp.MustCompile(`^xtables(-\w+)?-multi$`)
	triplet    = regexp.MustCompile(`^\w+-linux-(gnu|musl)\w*-`)
	flavour    = regexp.MustCompile(`-(legacy|nft|static|amd64|arm64)\b|\.(basic|tiny|nox|gtk3|static|openbsd|traditional|real|REAL|distrib|debianutils|suid|ws|procps|coreutils)$`)
	versionTag = regexp.MustCompile(`-?\d[\d.]*[mt]?(-\w+-linux-\w+)?$`)
)

// Name returns the name under which the tables know the program at a path: "python" for
// /usr/bin/python3.11, and "vim" for vim.basic. An unknown program keeps its own name.
func Name(file string) string {
	base := path.Base(file)
	switch {
	case loader.MatchString(base):
		return "ld.so"
	case xtables.MatchString(base):
		return "xtables-multi"
	}
	plain := flavour.ReplaceAllString(triplet.ReplaceAllString(base, ""), "")
	for _, name := range []string{base, plain} {
		if name := cmp.Or(aliases[name], name); kinds[name] != Unknown {
			return name
		}
	}
	// What looks like a version may be part of another program's name, as in w3m, so it clears none.
	bare := versionTag.ReplaceAllString(plain, "")
	if name := cmp.Or(aliases[bare], bare); kinds[name].Obeys() {
		return name
	}
	return base
}

// KindOf returns the kind of the program that has a [Name].
func KindOf(name string) Kind { return kinds[name] }

// IsMultiCall reports whether the program takes its behaviour from the name that it is called by.
func IsMultiCall(name string) bool {
	return slices.Contains([]string{"busybox", "toybox", "coreutils", "xtables-multi", "kmod", "killall5"}, name)
}
