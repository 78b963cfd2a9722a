package sudoers

import (
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint/edit"
)

const (
	confPath    = "/etc/sudo.conf"
	defaultFile = "/etc/sudoers"
	vendorFile  = "/usr/etc/sudoers"
	// rustFile is what sudo-rs reads in place of defaultFile, if it exists.
	rustFile = "/etc/sudoers-rs"
)

// A config says where the policy starts, and whose its files must be.
type config struct {
	file     string
	uid, gid int
	// anyDirectory says that the owner and mode of an included directory do not matter, as in sudo-rs.
	anyDirectory bool
}

// objection says why sudo refuses a file or a directory, or returns "". The exact mode is of no concern to it.
func (c config) objection(f *rootfs.File) string {
	switch {
	case f.UID != c.uid:
		return "is owned by uid " + strconv.Itoa(f.UID)
	case f.Mode&0o002 != 0:
		return "is writable by everyone"
	case f.Mode&0o020 != 0 && f.GID != c.gid:
		return "is writable by gid " + strconv.Itoa(f.GID)
	}
	return ""
}

// readConf returns at least one config. Releases differ on which Plugin line's options count, so each does.
func (p *Policy) readConf() ([]config, error) {
	const maxConfigs = 4
	p.addPath(confPath, false)
	standard := config{file: p.firstPresent([]string{defaultFile, vendorFile})}
	var (
		configs []config
		content []byte
		err     error
	)
	if f := p.tree.Stat(confPath); f != nil && f.Mode.IsRegular() && (config{gid: -1}).objection(f) == "" {
		content, err = p.tree.ReadFile(confPath)
	}
	for number, words := range confLines(string(content)) {
		at := edit.Location{Path: p.tree.Resolve(confPath), Line: number}
		switch {
		case len(words) < 3:
		case strings.EqualFold(words[0], "Path") && strings.EqualFold(words[1], "plugin_dir"):
			p.addPath(words[2], true)
		case !strings.EqualFold(words[0], "Plugin"):
		case path.Base(words[2]) != "sudoers.so" || len(configs) == maxConfigs:
			p.Doubts.Add(at, "sudo loads the plugin %s, which cannot be judged", words[2])
			fallthrough
		default:
			if path.IsAbs(words[2]) {
				p.addPath(words[2], false)
			}
			if c := p.withOptions(standard, words[3:]); c != standard && !slices.Contains(configs, c) && len(configs) < maxConfigs {
				configs = append(configs, c)
			}
		}
	}
	if len(configs) == 0 || hasRustSudo(p.tree) && !slices.Contains(configs, standard) {
		configs = append(configs, standard)
	}
	if hasRustSudo(p.tree) {
		configs = append(configs, config{file: rustFile, anyDirectory: true})
	}
	return configs, p.Doubts.Unread(confPath, err)
}

// confLines yields the words of each line of sudo.conf, with the number of the line on which it ends.
func confLines(content string) iter.Seq2[int, []string] {
	return func(yield func(int, []string) bool) {
		var (
			joined strings.Builder
			number int
		)
		for line := range strings.Lines(content + "\n\n") {
			number++
			line, _, commented := strings.Cut(strings.Trim(line, " \t\r\n"), "#")
			if start, continued := strings.CutSuffix(line, `\`); continued && !commented {
				joined.WriteString(start)
				continue
			}
			if !yield(number, strings.Fields(joined.String()+line)) {
				return
			}
			joined.Reset()
		}
	}
}

func (p *Policy) withOptions(c config, options []string) config {
	for _, option := range options {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "sudoers_file":
			c.file = p.firstPresent(strings.Split(value, ":"))
		case "sudoers_uid":
			c.uid, _ = strconv.Atoi(value)
		case "sudoers_gid":
			c.gid, _ = strconv.Atoi(value)
		}
	}
	return c
}

func (p *Policy) firstPresent(names []string) string {
	found := max(0, slices.IndexFunc(names, func(name string) bool { return p.tree.Stat(name) != nil }))
	for _, name := range names[:found] {
		p.addPath(name, false)
	}
	return names[found]
}

func (p *Policy) doubtOtherSources() error {
	sources, err := account.Sources(p.tree, "sudoers")
	for _, s := range sources {
		if s.Service != "files" {
			p.Doubts.Add(s.At, "sudo also takes rules from %q, which cannot be judged", s.Service)
		}
	}
	return p.Doubts.Unread("/etc/nsswitch.conf", err)
}
