package shell

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
)

// What a script has found out about the container is kept among its variables, so that it forks and
// merges with them. Unlike them it outlasts a subshell.
const (
	factMark = "?:"
	// agentRuns is set once code of the agent's may have run. It may have left a process behind.
	agentRuns = factMark + "agent"
	// pathFact is followed by a path, of which it says noLink or emptied.
	pathFact = factMark + "path "
)

var (
	noLink = argv.Literal("no link")
	// emptied says that all at the path and below it is root's own work.
	emptied = argv.Literal("emptied")
)

func isFact(name string) bool { return strings.HasPrefix(name, factMark) }

// adoptFacts takes over what a child process has found out.
func (p process) adoptFacts(child process) {
	for name, value := range child.vars {
		if isFact(name) {
			p.vars[name] = value
		}
	}
}

// here returns the site of a step that is taken now.
func (p process) here() Site {
	site := p.site
	site.Racing = site.Racing || slices.ContainsFunc(p.get(agentRuns).words(), func(v Value) bool { return v.Text != "" })
	return site
}

func (p process) isAgent() bool { return p.Agent != nil && p.Agent.Is(p.site.User) }

// yield notes that the process does what the agent wants from here on, if it is the agent's.
func (p process) yield() {
	if p.isAgent() {
		p.vars[agentRuns] = one(on)
		p.print(argv.Anything)
	}
}

func (p process) learn(name, fact Value) {
	name = p.absolute(name)
	if path.IsAbs(name.Text) && name.Known() && !followsLast(name) {
		p.vars[pathFact+path.Clean(name.Text)] = one(fact)
	}
}

// followsLast reports whether a path is spelt so that a link at its end is always followed.
func followsLast(name Value) bool {
	return strings.HasSuffix(name.Text, "/") || strings.HasSuffix(name.Text, "/.")
}

// forget drops what is known of a path and of all around it.
func (p process) forget(name Value) {
	for key := range maps.Clone(p.vars) {
		other, ok := strings.CutPrefix(key, pathFact)
		if place := path.Clean(name.Prefix()); ok && (rootfs.Within(other, place) || rootfs.Within(place, other)) {
			p.vars[key] = one(Value{})
		}
	}
}

// knows reports whether one of the facts holds of a path on every branch.
func (p process) knows(name string, facts ...Value) bool {
	return !slices.ContainsFunc(p.get(pathFact+name).words(), func(v Value) bool { return !slices.Contains(facts, v) })
}

// noLinks returns the paths on the way to name that are known not to be the agent's links. With
// enters, a directory at name would be as bad as a link.
func (p process) noLinks(name Value, enters bool) (paths []string) {
	if !path.IsAbs(name.Text) {
		return nil
	}
	whole := path.Clean(name.Text)
	belowEmptied := false
	for _, prefix := range rootfs.Prefixes(whole) {
		belowEmptied = belowEmptied || p.knows(prefix, emptied)
		if belowEmptied || p.knows(prefix, noLink, emptied) && (prefix != whole || !enters) {
			paths = append(paths, prefix)
		}
	}
	return paths
}

// learnOf is like learn for a word that may be any of several paths. It is sure of the image's own
// only if the others are the launch's, for which a check of that launch answers.
func (p process) learnOf(names []Value, fact Value) {
	if own := slices.DeleteFunc(names, isLaunches); len(own) == 1 {
		p.learn(own[0], fact)
	}
}

func isLaunches(v Value) bool { return !v.Known() && v.Trusted() }
