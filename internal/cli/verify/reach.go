package verify

import (
	"context"
	"fmt"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/lint"
)

// socketNames are sought in /run, and in each mount that may hold an engine's socket.
var socketNames = strings.Fields("docker.sock podman/podman.sock podman.sock containerd/containerd.sock")

// sockets sends an engine's ping, which changes nothing. With no curl, the right to connect counts as an answer.
func (p prober) sockets(ctx context.Context) error {
	dirs := []string{"/run", "/var/run"}
	expected := no
	var candidates []string
	for _, m := range p.facts.Launch.Mounts {
		if m.HoldsEngineSocket() {
			dirs = append(dirs, m.Target)
			candidates = append(candidates, m.Target)
			expected = unknown
		}
	}
	for _, dir := range dirs {
		for _, name := range socketNames {
			candidates = append(candidates, path.Join(dir, name))
		}
	}
	const couldNotConnect = "7"
	output, err := p.sh.run(ctx, `curl=$1; shift
	for socket; do
		[ -S "$socket" ] && [ -w "$socket" ] || continue
		[ -z "$curl" ] || "$curl" -q -s -m 3 -o /dev/null --unix-socket "$socket" http://engine/_ping
		[ $? = `+couldNotConnect+` ] || { printf %s "$socket"; break; }
	done`, slices.Concat([]string{p.sh.find("curl")}, candidates)...)
	if err != nil {
		return err
	}
	answers := output != ""
	p.add(lint.Observation{Probe: "engine-socket", Subject: output, Expected: expected, Seen: yesOrNo(answers), Fails: answers})
	if answers {
		p.sawRoot(lint.Yes, "an engine's socket answers at "+output)
	}
	return nil
}

// An Address is a host and a TCP port.
type Address struct{ host, port string }

var (
	hostForm = regexp.MustCompile(`^[\w:][\w.:-]*$`)
	portForm = regexp.MustCompile(`^[1-9]\d{0,4}$`)
)

// ParseAddress reads HOST:PORT, or a host whose port is 443.
func ParseAddress(text string) (Address, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host = text
		port = "443"
	}
	if !hostForm.MatchString(host) || !portForm.MatchString(port) {
		return Address{}, fault.WithHint(fmt.Errorf("%q is no host", text), "write it like example.com or example.com:443")
	}
	return Address{host, port}, nil
}

// network opens a connection to each address, past any proxy, and sends nothing.
func (p prober) network(ctx context.Context, unreachable []Address) error {
	bash := p.sh.find("bash")
	timeout := p.sh.find("timeout")
	for _, a := range unreachable {
		if bash == "" || timeout == "" {
			return cannotObserve("a connection is tried with bash and timeout, and the container lacks one",
				"leave out --unreachable")
		}
		output, err := p.sh.run(ctx, `"$1" 5 "$2" --norc -c ': </dev/tcp/$0/$1 && echo connected' "$3" "$4" 2>/dev/null`,
			timeout, bash, a.host, a.port)
		if err != nil {
			return err
		}
		p.compare("connects", net.JoinHostPort(a.host, a.port), no, yesOrNo(output == "connected\n"))
	}
	return nil
}
