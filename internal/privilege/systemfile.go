package privilege

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/sudoers"
	"github.com/imgharden/imgharden/lint/edit"
)

// A role is what a system file decides.
type role uint8

const (
	accounts role = iota
	passwords
	groups
	// rules are those of sudo and doas, which refuse a file that is not root's.
	rules
	authentication
	// libraries are loaded into every setuid program.
	libraries
	// plugins are libraries and PAM services that some setuid program may use.
	plugins
	// settings bear on the others in ways that depend on what else happens.
	settings
)

type systemFile struct {
	pattern string
	role    role
}

var fixedSystemFiles = func() (files []systemFile) {
	patterns := [...]string{
		accounts:       "/etc/passwd",
		passwords:      "/etc/shadow",
		groups:         "/etc/group /etc/gshadow",
		rules:          "/etc/sudoers /etc/sudoers.d/* /etc/sudo.conf /etc/doas.conf /etc/doas.d/*",
		authentication: "/etc/pam.d /etc/pam.d/chsh /etc/pam.d/chfn /etc/pam.d/passwd",
		plugins:        "/etc/pam.d/* /usr/lib/pam.d/* /etc/pam.conf",
		libraries:      "/etc/ld.so.preload /etc/ld.so.cache /etc/ld-musl-x86_64.path /etc/ld-musl-aarch64.path /usr/libexec/sudo/*.so* /usr/lib/sudo/*.so*",
		settings:       "/etc/ld.so.conf /etc/ld.so.conf.d/* /etc/nsswitch.conf /etc/security/*.conf /etc/fixuid/*",
	}
	for _, dir := range []string{"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/lib/*-linux-*", "/usr/lib/*-linux-*"} {
		patterns[plugins] += " " + dir + "/lib*.so*"
		for name := range strings.FieldsSeq("ld-* libc.* libc-* libpam* libcrypt.* libaudit.* libselinux.* libcap-ng.* libnss_* security/pam_*") {
			patterns[libraries] += " " + dir + "/" + name
		}
	}
	for r, list := range patterns {
		for pattern := range strings.FieldsSeq(list) {
			files = append(files, systemFile{pattern, role(r)})
		}
	}
	return files
}()

// listSystemFiles resolves the patterns, and adds the files that the image's own configuration names.
func (s *search) listSystemFiles() {
	listed := map[systemFile]bool{}
	add := func(name string, r role) {
		// A directory that does not exist is not worth a finding of its own: its parent holds other system files.
		if file := (systemFile{name, r}); s.Tree.Stat(path.Dir(name)) != nil && !listed[file] {
			listed[file] = true
			s.systemFiles = append(s.systemFiles, file)
		}
	}
	for _, file := range fixedSystemFiles {
		for _, name := range s.Tree.Sources(file.pattern) {
			// There are thousands of libraries, and the others stand for their directories.
			if f := s.Tree.Lstat(name); file.role != plugins || f != nil && !f.IsRootsAlone() || rootfs.Within(name, "/etc") {
				add(name, file.role)
			}
		}
	}
	for _, p := range s.sudo.Paths {
		s.systemFiles = append(s.systemFiles, systemFile{p.Name, rules})
	}
	for _, p := range s.doas.Paths {
		add(p.Name, rules)
	}
	for _, name := range s.pam.Paths {
		add(name, authentication)
	}
	preload, _ := s.Tree.ReadFile("/etc/ld.so.preload")
	for name := range strings.FieldsFuncSeq(string(preload), func(r rune) bool { return strings.ContainsRune(": \t\n", r) }) {
		if path.IsAbs(name) {
			s.systemFiles = append(s.systemFiles, systemFile{name, libraries})
		}
	}
}

func (s *search) trySystemFiles(n *node) {
	for _, file := range s.systemFiles {
		for _, o := range s.openings(n, file.pattern) {
			w := s.systemWeakness(n, o, file)
			switch sure, matters := s.consequence(n, o, file); {
			case !matters:
				s.note(w.behind(s.barrier()))
			case file.role == groups:
				s.link(n, s.withEveryGroup(n), true, step(w.At, w.Message), w)
				fallthrough
			default:
				s.link(n, s.root, sure, step(w.At, w.Message), w)
			}
		}
	}
}

func (s *search) systemWeakness(n *node, o rootfs.Opening, file systemFile) Weakness {
	private := file.role == passwords || file.role == rules || path.Base(file.pattern) == "gshadow"
	w := s.closing(n, o, file.pattern, rootfs.Visibility(!private), "change "+o.Path())
	if w.Repair != nil && private && !o.IsDir() && !o.IsLink() {
		w.Repair.Edits = append(w.Repair.Edits, edit.Chmod{Path: o.Path(), Clear: 0o007})
	}
	w.Kind = WritableSystemFile
	w.Risk = Standing
	w.Message = o.Describe(n.String())
	if o.Path() != s.Tree.Resolve(file.pattern) {
		w.Message += ", and so " + file.pattern
	}
	w.Message += ", which " + [...]string{
		accounts: "says who is root", passwords: "holds root's password", groups: "says who is in each group",
		rules: "says who may run what as root", authentication: "says how passwords are checked",
		libraries: "setuid programs load", plugins: "setuid programs may use", settings: "setuid programs depend on",
	}[file.role]
	return w
}

// consequence says whether changing a system file may give root, and whether it surely does.
func (s *search) consequence(n *node, o rootfs.Opening, file systemFile) (sure, matters bool) {
	if file.role == accounts && s.NamedUser {
		return true, true // at the next start, the engine gives the agent whatever uid the file says
	}
	barrier := s.switchBarrier()
	helpers := []string{"su", "sudo", "doas", "login"}
	switch file.role {
	case libraries, plugins:
		barrier = s.barrier()
		helpers = nil
	case authentication:
		barrier = s.barrier()
		helpers = append(helpers, "passwd", "chsh", "chfn")
	case groups:
		helpers = append(helpers, "newgrp")
	case rules:
		helpers = []string{"sudo", "doas"}
	default:
	}
	if barrier != "" || !s.hasHelper(n, helpers...) {
		return false, s.Starter.UID == 0 && file.role != groups && file.role != rules
	}
	if file.role != rules {
		return file.role != groups && file.role < plugins, true
	}
	// sudo takes only root's files and directories that nobody else but group 0 can write, and doas not even those.
	trusted := o.UID == 0 && o.Mode&0o002 == 0 && (o.GID == 0 || o.Mode&0o020 == 0) && !strings.Contains(file.pattern, "doas")
	if o.IsDir() && s.sudo.ReadsAnyDirectory() {
		return false, true // a link in it can lead to any file of root's
	}
	if o.Path() == s.Tree.Resolve(file.pattern) || o.Path() == s.Tree.Resolve("/etc/sudoers.d") {
		return trusted && !o.IsDir() && slices.ContainsFunc(s.sudo.Paths, func(p sudoers.Path) bool { return s.Tree.Stat(p.Name) == o.File }), trusted
	}
	return false, true // a file of root's can be moved or linked into its place
}

func (s *search) withEveryGroup(n *node) *node {
	var gids []int
	for _, group := range s.Accounts.Groups() {
		gids = append(gids, group.GID)
	}
	return s.withGroups(n.Identity, gids...)
}

// IsAuthority reports whether a path is, or may be, a file that says who becomes root.
func (s *search) IsAuthority(name argv.Value) bool {
	target := s.Tree.Resolve(name.String())
	return path.IsAbs(name.Text) && slices.ContainsFunc(s.systemFiles, func(file systemFile) bool {
		resolved := s.Tree.Resolve(file.pattern)
		return file.role != settings && (target == resolved || file.role != libraries && path.Dir(target) == resolved)
	})
}

// HoldsAuthority is like IsAuthority, but also true of the directories above such a file.
func (s *search) HoldsAuthority(name argv.Value) bool {
	return s.IsAuthority(name) || name.Known() && slices.ContainsFunc(s.systemFiles, func(file systemFile) bool {
		return rootfs.Within(s.Tree.Resolve(file.pattern), s.Tree.Resolve(name.Text))
	})
}
