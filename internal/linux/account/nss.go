package account

import (
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Source is one service that nsswitch.conf names for a database.
type Source struct {
	Database, Service string
	At                edit.Location
}

var nssAction = regexp.MustCompile(`\[[^\]]*\]`)

// Sources returns the services of the given databases. Errors are those of [rootfs.Tree.ReadFile].
func Sources(t *rootfs.Tree, databases ...string) ([]Source, error) {
	const maxSources = 64
	content, err := t.ReadFile(nsswitch)
	var (
		sources []Source
		at      = edit.Location{Path: t.Resolve(nsswitch)}
	)
	for line := range strings.Lines(string(content)) {
		at.Line++
		line, _, _ = strings.Cut(strings.ToLower(line), "#")
		database, services, _ := strings.Cut(line, ":")
		database = strings.TrimSpace(database)
		if !slices.Contains(databases, database) {
			continue
		}
		for service := range strings.FieldsSeq(nssAction.ReplaceAllString(services, " ")) {
			repeated := slices.ContainsFunc(sources, func(s Source) bool { return s.Database == database && s.Service == service })
			if !repeated && len(sources) < maxSources {
				sources = append(sources, Source{database, service, at})
			}
		}
	}
	return sources, err
}

const nsswitch = "/etc/nsswitch.conf"

// idleWithout lists the services that stock images name, with the files without which they add no account.
var idleWithout = map[string][]string{
	"files":    nil,
	"compat":   nil,
	"systemd":  {"/etc/userdb", "/usr/lib/userdb", "/usr/local/lib/userdb"},
	"sss":      {"/etc/sssd/sssd.conf", "/etc/sssd/conf.d"},
	"altfiles": {"/usr/lib/passwd", "/usr/lib/group"},
}

func (db *Database) doubtOtherSources() error {
	sources, err := Sources(db.tree, "passwd", "group", "shadow", "gshadow", "initgroups")
	for _, s := range sources {
		if needs, known := idleWithout[s.Service]; !known || slices.ContainsFunc(needs, db.hasContent) {
			db.Doubts.Add(s.At, "%s entries also come from %q, which cannot be judged", s.Database, s.Service)
		}
		for _, f := range []*file{&db.passwd, &db.group} {
			if s.Service == "compat" && f.NISLine > 0 {
				db.Doubts.Add(edit.Location{Path: f.path, Line: f.NISLine}, "entries also come from NIS, which cannot be judged")
			}
		}
	}
	return db.Doubts.Unread(nsswitch, err)
}

func (db *Database) hasContent(name string) bool {
	f := db.tree.Stat(name)
	return f != nil && (f.Size > 0 && !f.IsDir() || len(f.Children()) > 0)
}
