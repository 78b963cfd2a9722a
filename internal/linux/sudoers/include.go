package sudoers

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

const (
	// sudoDepth is where sudo stops following includes, and carries on. It checks its limit of 128
	// only when its stack is full, which grows by 16.
	sudoDepth = 144
	// maxTokens is some 20,000 lines of rules.
	maxTokens = 400_000
	usualDir  = "/etc/sudoers.d"
)

// A loader reads each file once, however often it is included.
type loader struct {
	*Policy
	limits  limit.Set
	fuel    int
	sources map[*rootfs.File]*source
	// passedOver holds the files that sudo does not read where it meets them, with the reason.
	passedOver map[*rootfs.File]string

	// refusedDirectory says that an included directory was passed over for its owner or mode.
	refusedDirectory bool

	config config
	set    *ruleset
	nodes  map[nodeKey]*node
}

// A node is a file in one context. Relative includes depend on the directory through which it was reached.
type node struct {
	source   *source
	host     string
	includes map[*entry][]*node
}

type nodeKey struct {
	file, dir *rootfs.File
	host      string
}

func newLoader(p *Policy, limits limit.Set) *loader {
	return &loader{Policy: p, limits: limits, fuel: maxTokens, sources: map[*rootfs.File]*source{}, passedOver: map[*rootfs.File]string{}}
}

func (l *loader) load(c config) (*ruleset, error) {
	l.config = c
	l.set = newRuleset(l.Policy)
	l.nodes = map[nodeKey]*node{}
	l.addPath(c.file, false)
	root, err := l.visit(c.file, "", 0)
	if root != nil {
		l.set.arrange(root)
	}
	return l.set, err
}

// visit returns nil for a file that sudo does not read. If host is set, sudo gets to it only there.
func (l *loader) visit(name, host string, depth int) (*node, error) {
	f := l.tree.Stat(name)
	if f == nil || !f.Mode.IsRegular() {
		return nil, nil
	}
	if objection := l.config.objection(f); objection != "" {
		l.passedOver[f] = "it " + objection
		return nil, nil
	}
	dir, _ := path.Split(name)
	key := nodeKey{f, l.tree.Stat(dir), host}
	if n, ok := l.nodes[key]; ok {
		return n, nil
	}
	if err := l.limits.Check(limit.IncludeDepth, int64(depth)); err != nil {
		return nil, err
	}
	s, err := l.read(f)
	if s == nil {
		return nil, err
	}
	n := &node{s, host, map[*entry][]*node{}}
	l.nodes[key] = n
	for _, e := range s.entries {
		if !l.spend(1) {
			l.Doubts.Add(e.at(), "the includes are too many to follow")
			break
		}
		l.set.define(e)
		if e.aliases != nil && host != "" {
			l.Doubts.Add(e.at(), "an alias that only one host defines cannot be judged")
		}
		if e.include != nil {
			n.includes[e], err = l.follow(rootfs.Join(dir, e.include.path), e.include.dir, host, depth+1)
			if err != nil {
				return nil, err
			}
		}
	}
	return n, nil
}

func (l *loader) read(f *rootfs.File) (*source, error) {
	if s, ok := l.sources[f]; ok {
		return s, nil
	}
	content, err := l.tree.ReadFile(f.Path())
	if err != nil {
		l.sources[f] = nil
		return nil, l.Doubts.Unread(f.Path(), err)
	}
	l.sources[f] = parse(f.Path(), string(content), &l.fuel)
	if l.sources[f] == nil {
		l.Doubts.Add(edit.Location{Path: f.Path()}, "the policy is too long to judge")
	} else if l.sources[f].unfinished {
		l.Doubts.Add(edit.Location{Path: f.Path()}, "it ends in a backslash, so sudo joins its last line to one of another file")
	}
	return l.sources[f], nil
}

func (l *loader) follow(pattern string, isDir bool, host string, depth int) ([]*node, error) {
	var nodes []*node
	for _, host := range l.hostsFor(pattern, host) {
		names := []string{strings.ReplaceAll(pattern, "%h", host)}
		l.addPath(names[0], isDir)
		if isDir {
			names = l.list(names[0])
		}
		l.spend(stepsPerFile * len(names))
		for _, name := range names {
			n, err := l.visit(name, host, depth)
			if err != nil {
				return nil, err
			}
			if n != nil {
				nodes = append(nodes, n)
			}
		}
	}
	return nodes, nil
}

const stepsPerFile = 100

// hostsFor returns the host names that make a path with %h lead somewhere.
func (l *loader) hostsFor(pattern, host string) []string {
	before, _, varies := strings.Cut(pattern, "%h")
	if !varies || host != "" {
		return []string{host}
	}
	dir, prefix := path.Split(before)
	element, _, _ := strings.Cut(pattern[len(dir):], "/")
	count := strings.Count(element, "%h")
	l.addPath(path.Clean(dir), true)
	var hosts []string
	for _, f := range l.tree.ReadDir(dir) {
		l.spend(stepsPerFile)
		if length := (len(f.Name) - len(element) + count*len("%h")) / count; length > 0 {
			host := f.Name[len(prefix):][:length]
			if !strings.Contains(host, ".") && strings.ReplaceAll(element, "%h", host) == f.Name {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

func (l *loader) list(directory string) []string {
	dir := l.tree.Stat(directory)
	if dir == nil {
		return nil
	}
	var names []string
	var objection string
	if !l.config.anyDirectory {
		objection = l.config.objection(dir)
	}
	l.refusedDirectory = l.refusedDirectory || objection != ""
	for _, child := range dir.Children() {
		name := strings.TrimSuffix(directory, "/") + "/" + child.Name
		switch f := l.tree.Stat(name); {
		case objection != "":
			l.passedOver[f] = "its directory " + objection
		case strings.Contains(child.Name, "."):
			l.passedOver[f] = "its name has a dot"
		case strings.HasSuffix(child.Name, "~"):
			l.passedOver[f] = "its name ends in ~"
		default:
			l.addPath(name, false)
			names = append(names, name)
		}
	}
	return names
}

// leftovers returns the entries of the files that look like policy, but that sudo does not read.
func (l *loader) leftovers() []*entry {
	for _, child := range l.tree.ReadDir(usualDir) {
		if f := l.tree.Stat(child.Path()); l.passedOver[f] == "" {
			l.passedOver[f] = "no file that sudo reads includes it"
		}
	}
	delete(l.passedOver, nil)
	var entries []*entry
	for _, f := range slices.SortedFunc(maps.Keys(l.passedOver), byPath) {
		if _, read := l.sources[f]; read {
			continue
		}
		// Such a file grants nothing, so it does no harm if it cannot be read.
		if content, err := l.tree.ReadFile(f.Path()); err == nil {
			if s := parse(f.Path(), string(content), &l.fuel); s != nil {
				s.unread = l.passedOver[f]
				entries = append(entries, s.entries...)
			}
		}
	}
	return entries
}

func byPath(a, b *rootfs.File) int { return strings.Compare(a.Path(), b.Path()) }

// doubtRejectedLines allows for sudo-rs, whose parser is its own and may take what sudo rejects.
func (l *loader) doubtRejectedLines() {
	for _, f := range slices.SortedFunc(maps.Keys(l.sources), byPath) {
		if s := l.sources[f]; s != nil && l.dialect.rust {
			for _, e := range s.rejected {
				l.Doubts.Add(e.at(), "sudo rejects this line, but sudo-rs may not")
			}
		}
	}
}
