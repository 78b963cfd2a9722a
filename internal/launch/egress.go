package launch

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// An Extent says how much of the network a container can reach.
type Extent string

// The extents.
const (
	Nothing      Extent = "none"
	ListedHosts  Extent = "listed"
	UnknownHosts Extent = "unknown"
	AnyHost      Extent = "any"
)

// An Egress is what a container can reach, by its own networks or through a neighbour.
type Egress struct {
	Extent Extent
	// Hosts are those of [ListedHosts]. A name may start with "*.".
	Hosts  []string
	Reason string
	// Proxy is set if the answer comes from the settings of a proxy, which At then mounts.
	Proxy bool
	At    Position
}

// Egress works out what c can reach. It reads the files that a proxy mounts from this machine.
func (c *Container) Egress(limits limit.Set) Egress {
	switch route, open := c.RouteOut(); {
	case open && route.Reach == Outside:
		return Egress{Extent: AnyHost, Reason: route.describe("has a route out")}
	case len(c.EngineRoutes()) > 0:
		return Egress{Extent: AnyHost, Reason: "an engine starts containers on any network"}
	case open:
		return Egress{Extent: UnknownHosts, Reason: route.describe("is defined elsewhere")}
	case c.Privileged.Value:
		return Egress{Extent: UnknownHosts, Reason: "a privileged container can leave its network"}
	case len(c.Unknown) > 0:
		return Egress{Extent: UnknownHosts, Reason: c.Unknown[0].Value}
	}
	sum := Egress{Extent: Nothing}
	order := []Extent{Nothing, ListedHosts, UnknownHosts, AnyHost}
	for _, relay := range c.relays() {
		through := c.egressThrough(relay, limits)
		hosts := slices.Concat(sum.Hosts, through.Hosts)
		if slices.Index(order, through.Extent) > slices.Index(order, sum.Extent) {
			sum = through
		}
		sum.Hosts = slices.Compact(slices.Sorted(slices.Values(hosts)))
	}
	if sum.Extent != ListedHosts {
		sum.Hosts = nil
	}
	if sum.Reason == "" && len(c.RoutesToHost()) > 0 {
		sum.Reason = "the host's own services answer at the network's gateway"
	}
	return sum
}

func (n Network) describe(state string) string {
	if n.Why != "" {
		return n.Why
	}
	return "the network " + n.Name + " " + state
}

// RoutesToHost returns the internal networks on which the host itself has an address.
func (c *Container) RoutesToHost() []Network {
	return slices.DeleteFunc(slices.Clone(c.NetworkOwner().Networks), func(n Network) bool {
		return n.Reach != Internal || n.HidesHost && !c.Engine.Podman
	})
}

// relays returns the neighbours with a route out that c can talk to, itself or through others without one.
func (c *Container) relays() (relays []*Container) {
	reached := []*Container{c}
	for i := 0; i < len(reached); i++ { // The list grows.
		for _, other := range c.Neighbours {
			_, linked := reached[i].SharedNetwork(other)
			if !linked || slices.Contains(reached, other) || slices.Contains(relays, other) {
				continue
			}
			if _, out := other.RouteOut(); out {
				relays = append(relays, other)
			} else {
				reached = append(reached, other)
			}
		}
	}
	return relays
}

func (c *Container) egressThrough(relay *Container, limits limit.Set) Egress {
	if relay.Labels[RoleLabel] != RoleProxy {
		return Egress{Extent: UnknownHosts, Reason: relay.Name + " has a route out, and may relay"}
	}
	p := proxy{relay, c, limits}
	egress := p.read()
	egress.Proxy = true
	if egress.At.Path == "" {
		egress.At = relay.At
	}
	return egress
}

// A proxy is a Tinyproxy as the sandbox command sets one up. All that is not as that writes it is unknown.
type proxy struct {
	*Container
	client *Container
	limits limit.Set
}

// proxyTuning are the directives that decide no host. The ports are not part of the answer.
var proxyTuning = strings.Fields("connectport disableviaheader loglevel maxclients port timeout")

func (p proxy) read() Egress {
	unknown := func(reason string) Egress { return Egress{Extent: UnknownHosts, Reason: p.Name + " " + reason} }
	command := slices.Concat(p.Entrypoint.Value, p.Command.Value)
	if len(command) != 4 || !slices.Equal(command[:3], []string{"tinyproxy", "-d", "-c"}) {
		return unknown("runs another command than sandbox gave it")
	}
	config, _, ok := p.lines(command[3])
	if !ok {
		return unknown("has settings that cannot be read, or that an agent can write")
	}
	var filter string
	var deniesRest bool
	for _, line := range config {
		words := strings.Fields(line)
		switch directive := strings.ToLower(words[0]); {
		case slices.Contains(proxyTuning, directive):
		case directive == "filter" && len(words) == 2:
			filter = strings.Trim(words[1], `"`)
		case directive == "filterdefaultdeny" && len(words) == 2:
			deniesRest = strings.EqualFold(words[1], "yes") || strings.EqualFold(words[1], "on")
		default:
			return unknown("has a setting that is not judged")
		}
	}
	if filter == "" || !deniesRest {
		return Egress{Extent: AnyHost, Reason: p.Name + " does not refuse the hosts that are not on a list"}
	}
	patterns, at, ok := p.lines(filter)
	if !ok {
		return unknown("has a list that cannot be read, or that an agent can write")
	}
	egress := hostsOf(patterns)
	egress.At = at
	if egress.Reason != "" {
		egress.Reason = "the list of " + p.Name + " " + egress.Reason
	}
	return egress
}

// lines returns those of a mounted file that are neither blank nor comments, and the place of its mount.
func (p proxy) lines(name string) (lines []string, at Position, ok bool) {
	mount, mounted := p.MountAt(name)
	if !mounted || !path.IsAbs(name) {
		return nil, at, false
	}
	for _, writer := range slices.Concat([]*Container{p.client}, Agents(p.client.Neighbours)) {
		for _, other := range writer.Mounts {
			if _, exposed := writer.Exposes(other, mount); exposed && !other.ReadOnly {
				return nil, at, false
			}
		}
	}
	files, err := mount.Files(true, p.limits)
	i := slices.IndexFunc(files, func(f rootfs.MountedFile) bool { return path.Join(mount.Target, f.Name) == name })
	if err != nil || i < 0 || !files[i].Mode.IsRegular() {
		return nil, at, false
	}
	for line := range strings.Lines(string(files[i].Content)) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return lines, mount.At, true
}

// anyLabels stands for "*" in a host's pattern.
const anyLabels = "[a-z0-9_.-]*"

var hostPattern = regexp.MustCompile(`^\^(` + regexp.QuoteMeta(anyLabels+`\.`) + `)?[\w-]+(\\\.[\w-]+)*\$$`)

// HostPattern returns the line of a proxy's list that allows a name, which may start with "*.".
// It is a basic regular expression, which every version of Tinyproxy reads by default.
func HostPattern(name string) string {
	return "^" + strings.NewReplacer(".", `\.`, "*", anyLabels).Replace(name) + "$"
}

func hostsOf(patterns []string) Egress {
	egress := Egress{Extent: Nothing}
	var unread bool
	for _, pattern := range patterns {
		if hostPattern.MatchString(pattern) {
			egress.Extent = ListedHosts
			egress.Hosts = append(egress.Hosts, strings.NewReplacer(anyLabels, "*", `\`, "").Replace(strings.Trim(pattern, "^$")))
			continue
		}
		unread = true
		// Whoever has a domain can put any text in front of it.
		inFront := strings.NewReplacer(`\`, "", "^", "", "$", "", "*", "").Replace(pattern) + ".stranger.example"
		for _, name := range []string{"stranger.example", inFront} {
			if matches, _ := regexp.MatchString(pattern, name); matches {
				return Egress{Extent: AnyHost, Reason: "has a pattern that anybody's host can match"}
			}
		}
	}
	if unread {
		return Egress{Extent: UnknownHosts, Reason: "has a pattern that is no plain host name"}
	}
	return egress
}
