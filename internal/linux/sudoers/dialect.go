package sudoers

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// A dialect says which implementations of sudo an image may hold.
type dialect struct {
	// old and current say on which side of release 1.9.14, which changed how run-as lists match, sudo may be.
	old, current bool
	// rust is sudo-rs, which drops the lines that it does not support and tells names apart by case.
	rust bool
}

var (
	dpkgVersion = regexp.MustCompile(`(?m)^Package: sudo(?:-ldap)?\nStatus: .* installed\n(?:.+\n)*?Version: (\d+)\.(\d+)\.(\d+)`)
	apkVersion  = regexp.MustCompile(`(?m)^P:sudo\nV:(\d+)\.(\d+)\.(\d+)`)
)

func dialectOf(t *rootfs.Tree) dialect {
	d := dialect{old: true, current: true, rust: hasRustSudo(t)}
	// Without a version both readings count, so an error loses nothing.
	dpkg, _ := t.ReadFile("/var/lib/dpkg/status")
	apk, _ := t.ReadFile("/lib/apk/db/installed")
	match := dpkgVersion.FindSubmatch(dpkg)
	if match == nil {
		match = apkVersion.FindSubmatch(apk)
	}
	if match == nil || d.rust || t.Stat("/usr/local/bin/sudo") != nil {
		return d
	}
	var order int
	for i, turn := range []int{1, 9, 14} {
		part, _ := strconv.Atoi(string(match[i+1]))
		order = cmp.Or(order, cmp.Compare(part, turn))
	}
	d.old, d.current = order <= 0, order >= 0
	return d
}

func hasRustSudo(t *rootfs.Tree) bool {
	signs := []string{rustFile, "/usr/bin/sudo-rs", "/usr/lib/cargo/bin/sudo", "/usr/libexec/sudo-rs", "/usr/share/doc/sudo-rs"}
	return slices.ContainsFunc(signs, func(name string) bool { return t.Stat(name) != nil })
}

// understood reports false for a line that the installed sudo drops for a feature that it lacks.
func (m *matcher) understood(e *entry) bool {
	for s := range e.specs() {
		m.spend(len(s.own))
		for kind := range s.own {
			if kind == roleOption || kind == typeOption || kind == appArmorOption {
				return !m.ask(sudoIs, "lacks SELinux or AppArmor")
			}
		}
		if m.dialect.rust && !m.set.plain(s) && m.isRust() {
			return false
		}
	}
	return true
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
