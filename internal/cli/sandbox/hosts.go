package sandbox

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
)

// A host is a name that agents may reach, which may start with "*.", and its port for HTTPS.
type host struct {
	name string
	port uint64
}

const httpsPort = 443

// hostSets returns what each @NAME stands for.
func hostSets() map[string][]string {
	sets := map[string][]string{
		"@npm":    {"registry.npmjs.org", "registry.yarnpkg.com"},
		"@pypi":   {"pypi.org", "files.pythonhosted.org"},
		"@go":     {"proxy.golang.org", "sum.golang.org"},
		"@crates": {"crates.io", "index.crates.io", "static.crates.io"},
		"@conda":  {"conda.anaconda.org", "repo.anaconda.com"},
		"@debian": {"deb.debian.org", "security.debian.org"},
		"@github": {"github.com", "api.github.com", "codeload.github.com", "*.githubusercontent.com"},
	}
	for _, a := range agent.All() {
		if hosts := slices.Concat(a.Hosts, a.LoginHosts); len(hosts) > 0 {
			sets["@"+a.Name] = hosts
		}
	}
	return sets
}

// HostSets lists the names that stand for several hosts.
func HostSets() []string { return slices.Sorted(maps.Keys(hostSets())) }

var hostPattern = regexp.MustCompile(`^((?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*)(?::(\d+))?$`)

func parseHosts(texts []string) (hosts []host, err error) {
	for _, text := range texts {
		names := []string{strings.ToLower(strings.TrimSpace(text))}
		if set := names[0]; strings.HasPrefix(set, "@") {
			names = hostSets()[set]
			if names == nil {
				return nil, fault.WithHint(fmt.Errorf("--allow-host: there is no set %q", set),
					"%s", suggest.Hint(set, HostSets()))
			}
		}
		for _, name := range names {
			h, ok := parseHost(name)
			if !ok {
				shown := text[strings.LastIndex(text, "@")+1:] // A URL may hold a password.
				return nil, fault.WithHint(fmt.Errorf("--allow-host: %q is not a host name", shown),
					"write it like @claude, *.example.com or git.example.com:8443, with no scheme or path")
			}
			if !slices.Contains(hosts, h) {
				hosts = append(hosts, h)
			}
		}
	}
	return hosts, nil
}

func parseHost(text string) (host, bool) {
	match := hostPattern.FindStringSubmatch(text)
	if match == nil {
		return host{}, false
	}
	if match[2] == "" {
		return host{match[1], httpsPort}, true
	}
	port, err := strconv.ParseUint(match[2], 10, 16)
	return host{match[1], port}, err == nil && port != 0
}

// addHosts notes what a coding agent needs, and names what a proxy with the user's list would refuse.
func (a *Agent) addHosts(coder *agent.Agent, o Options) {
	if set := "@" + coder.Name; hostSets()[set] != nil {
		a.OwnHosts = append(a.OwnHosts, set)
	}
	if o.Format == Run {
		return
	}
	allowed, _ := parseHosts(o.AllowHosts) // They were validated.
	missing := slices.DeleteFunc(slices.Clone(coder.Hosts), func(needed string) bool {
		return slices.ContainsFunc(allowed, func(h host) bool {
			matches, _ := path.Match(h.name, needed)
			return matches && h.port == httpsPort
		})
	})
	if len(allowed) > 0 && len(missing) > 0 {
		a.warn("%s needs %s, which the proxy will refuse; add --allow-host @%s",
			coder.Title, strings.Join(missing, " and "), coder.Name)
	}
}
