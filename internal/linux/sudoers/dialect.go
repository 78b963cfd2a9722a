package sudoers

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/pkgdb"
)

// A dialect says which implementations of sudo an image may hold.
type dialect struct {
	// old and current say on which side of release 1.9.14, which changed how run-as lists match, sudo may be.
	old, current bool
	// rust is sudo-rs, which drops the lines that it does not support and tells names apart by case.
	rust bool
	// release is that of sudo, such as {1, 9, 13}. It is nil if it is not known.
	release []int
}

var releaseNumber = regexp.MustCompile(`^\d+\.\d+\.\d+`)

func dialectOf(t *rootfs.Tree) dialect {
	d := dialect{old: true, current: true, rust: hasRustSudo(t)}
	packages := pkgdb.Load(t)
	// Without a version both readings count.
	version := releaseNumber.FindString(cmp.Or(packages.Version("sudo"), packages.Version("sudo-ldap")))
	if version == "" || d.rust || t.Stat("/usr/local/bin/sudo") != nil {
		return d
	}
	for digits := range strings.SplitSeq(version, ".") {
		part, _ := strconv.Atoi(digits)
		d.release = append(d.release, part)
	}
	order := slices.Compare(d.release, []int{1, 9, 14})
	d.old = order <= 0
	d.current = order >= 0
	return d
}

func hasRustSudo(t *rootfs.Tree) bool {
	signs := []string{rustFile, "/usr/bin/sudo-rs", "/usr/lib/cargo/bin/sudo", "/usr/libexec/sudo-rs", "/usr/share/doc/sudo-rs"}
	return slices.ContainsFunc(signs, func(name string) bool { return t.Stat(name) != nil })
}

// understood reports false for a line that the installed sudo drops for a feature that it lacks.
func (m *matcher) understood(e *entry) bool {
	if m.rustMayDrop(e) {
		return false
	}
	for s := range e.specs() {
		m.spend(len(s.own))
		for kind := range s.own {
			if kind == roleOption || kind == typeOption || kind == appArmorOption {
				return !m.ask(sudoIs, "lacks SELinux or AppArmor")
			}
		}
		if since := m.set.needs(s); since != nil && m.isOlderThan(since) {
			return false
		}
		if m.dialect.rust && !m.set.plain(s) && m.isRust() {
			return false
		}
	}
	return true
}

func (m *matcher) isOlderThan(release []int) bool {
	if m.dialect.release != nil {
		return slices.Compare(m.dialect.release, release) < 0
	}
	return m.ask(sudoIs, fmt.Sprintf("is older than %d.%d.%d", release[0], release[1], release[2]))
}

// needs returns the first release of sudo that is known to accept a spec, or nil if all in use do.
func (set *ruleset) needs(s *spec) []int {
	has := func(kind attributeKind) bool { return s.own[kind].value != "" }
	isQuoted := func(kind attributeKind) bool {
		return has(kind) && strings.HasSuffix(s.entry.source.text(s.own[kind].span), `"`)
	}
	names := func(match func(leaf) bool) bool { return slices.ContainsFunc(set.expand(s), match) }
	switch {
	case isQuoted(cwdOption), isQuoted(chrootOption):
		return []int{1, 9, 16}
	case names(func(l leaf) bool { return l.Kind == List }):
		return []int{1, 9, 13}
	case names(func(l leaf) bool { return l.Kind == Regex || isRegex(l.Args) }):
		return []int{1, 9, 10}
	case has(tagKinds["INTERCEPT"]):
		return []int{1, 9, 8}
	case has(cwdOption), has(chrootOption):
		return []int{1, 9, 3}
	}
	return nil
}

// foreignToRust matches the spellings for which some release of sudo-rs drops a whole line: quotes, backslashes,
// patterns, netgroups, addresses, negative IDs, a carriage return, %group after a colon, and = in an argument.
var foreignToRust = regexp.MustCompile(`["*?\[^+\r\\]|#-|%:|\d\.\d+\.\d|:[^()]*%[^()]*\)|/[^,:]*=`)

// rustMayDrop reports whether the installed sudo is taken to be sudo-rs, and to drop an entry for its spelling.
func (m *matcher) rustMayDrop(e *entry) bool {
	if !m.dialect.rust {
		return false
	}
	text := e.source.text(e.span)
	m.spend(len(text))
	return foreignToRust.MatchString(text) && m.isRust()
}

// plain reports whether a spec keeps to what every release of sudo-rs supports.
func (set *ruleset) plain(s *spec) bool {
	for kind := range s.own {
		if kind != runAsList && kind != passwordTag {
			return false
		}
	}
	return !slices.ContainsFunc(set.expand(s), func(l leaf) bool {
		return l.Digests != nil || l.Kind > Program || isRegex(l.Args) || hasWildcard(l.Args)
	})
}

// rustSettings are known to every release of sudo-rs.
var rustSettings = []string{"env_reset", "env_keep", "env_check", "secure_path", "mail_badpass", "use_pty"}

func (m *matcher) isRust() bool { return m.dialect.rust && m.ask(sudoIs, "is sudo-rs") }
