package conformance

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A straceLog is one start: the calls of each process, and the paths that the kernel lets the agent change.
// Nothing here knows a shell or a program's options.
type straceLog struct {
	calls map[int][]string
	open  []string
}

// readStraceLogs reads what testdata/trace/cases.sh prints.
func readStraceLogs(output string) map[string]*straceLog {
	logs := map[string]*straceLog{}
	for line := range strings.Lines(output) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		source, text, _ := strings.Cut(rest, " ")
		if logs[name] == nil {
			logs[name] = &straceLog{calls: map[int][]string{}}
		}
		if pid, err := strconv.Atoi(source); err == nil {
			logs[name].calls[pid] = append(logs[name].calls[pid], text)
		} else {
			logs[name].open = append(logs[name].open, text)
		}
	}
	return logs
}

var (
	// pathCall captures a call's name, its directory, its path, and the rest.
	pathCall = regexp.MustCompile(`^(\w+)\((?:\w+<([^>]*)>, )?"([^"]*)"(.*)`)
	forkCall = regexp.MustCompile(`^(?:clone3?|v?fork)\(.* = (\d+)$`)
	dropCall = regexp.MustCompile(`^set\w*uid\((?:[1-9]\d*(?:, )?)+\) += 0$`)
	// unfollowed marks a call that follows no link at the end of its path, or only lists a directory.
	unfollowed = regexp.MustCompile(`NOFOLLOW|O_EXCL|O_DIRECTORY|O_PATH`)
)

// offence returns the first call by which root ran, loaded or wrote through a path of the agent's, or "".
func (l *straceLog) offence() string {
	return l.offenceOf(slices.Min(slices.Collect(maps.Keys(l.calls))), "", "/")
}

func (l *straceLog) offenceOf(pid int, program, cwd string) string {
	for _, call := range l.calls[pid] {
		if dropCall.MatchString(call) {
			return ""
		}
		if m := forkCall.FindStringSubmatch(call); m != nil {
			child, _ := strconv.Atoi(m[1])
			if found := l.offenceOf(child, program, cwd); found != "" {
				return found
			}
		}
		m := pathCall.FindStringSubmatch(call)
		if m == nil {
			continue
		}
		name, file, rest := m[1], m[3], m[4]
		if !path.IsAbs(file) {
			file = path.Join(cmp.Or(m[2], cwd), file)
		}
		isData := program == "cat" && strings.Contains(rest, "O_RDONLY")
		switch {
		case name == "chdir":
			cwd = file
		case l.isAgents(file) && !isData && !unfollowed.MatchString(rest):
			return program + ": " + call
		case name == "execve" && strings.HasSuffix(rest, "= 0"):
			program = path.Base(file)
		}
	}
	return ""
}

// isAgents reports whether a path lies in a directory that the agent can change.
func (l *straceLog) isAgents(file string) bool {
	return slices.ContainsFunc(l.open, func(dir string) bool { return strings.HasPrefix(path.Clean(file), dir+"/") })
}
