package polkit

import (
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// compatRules is the stock file whose one rule hands each question to the helper for .pkla files.
const compatRules = "49-polkit-pkla-compat.rules"

// An entry is one section of a .pkla file; see pklocalauthority(8).
type entry struct {
	at   edit.Location
	keys map[string]string
}

// readsEntries is false for a polkitd of the JavaScript kind that lacks the helper for .pkla files.
func readsEntries(t *rootfs.Tree) bool {
	return t.Stat("/usr/lib/polkit-1/polkitd") == nil ||
		t.LookPath("pkla-check-authorization", "/usr/bin:/usr/sbin:/usr/libexec", "/") != ""
}

func (p *Policy) listAuthorities(t *rootfs.Tree) (files []string) {
	for _, top := range []string{"/var/lib/polkit-1/localauthority", "/etc/polkit-1/localauthority"} {
		if t.Stat(path.Dir(top)) != nil {
			p.Paths = append(p.Paths, top)
		}
		for _, dir := range t.ReadDir(top) {
			files = append(files, p.list(t, []string{top}, dir.Name, ".pkla")...)
		}
	}
	return files
}

func parseEntries(file, content string) (entries []entry) {
	for i, line := range strings.Split(content, "\n") {
		line = strings.TrimSpace(line)
		key, value, assigned := strings.Cut(line, "=")
		switch {
		case strings.HasPrefix(line, "["):
			entries = append(entries, entry{edit.Location{Path: file, Line: i + 1}, map[string]string{}})
		case assigned && entries != nil:
			entries[len(entries)-1].keys[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return entries
}

// lists reports whether a pattern in the list under a key matches one of the names.
func (e entry) lists(key string, names ...string) bool {
	return slices.ContainsFunc(strings.Split(e.keys[key], ";"), func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			matches, _ := path.Match(pattern, name)
			return matches
		})
	})
}

// entryGrants leaves the order of entries alone: a grant is sure only if no entry disagrees.
func entryGrants(entries []entry, id string, who Subject) (found []Grant) {
	identities := []string{"default", "unix-user:" + who.User}
	for _, group := range who.Groups {
		identities = append(identities, "unix-group:"+group)
	}
	disputed := false
	for _, e := range entries {
		named := e.lists("Identity", identities...)
		if !e.lists("Action", id) || !named && !strings.Contains(e.keys["Identity"], "unix-netgroup:") {
			continue
		}
		always := e.keys["ResultAny"] == "yes"
		disputed = disputed || !always
		if always || e.keys["ResultActive"] == "yes" || e.keys["ResultInactive"] == "yes" {
			found = append(found, Grant{e.at, named})
		}
	}
	for i := range found {
		found[i].Sure = found[i].Sure && !disputed
	}
	return found
}
