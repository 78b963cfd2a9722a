package sandbox

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/launch"
)

const (
	proxyPort = "8888"
	proxyDir  = "/etc/imgharden-proxy"
	proxyID   = 65534
	// outsideNetwork cannot be the name of an agent, which has no underscore.
	outsideNetwork = "proxy_outside"

	// ProxyDockerfile builds the proxy. Tinyproxy's makers publish no image, and a third party's should not guard the way out.
	ProxyDockerfile = "FROM alpine:3\nRUN apk add --no-cache tinyproxy\nUSER 65534\n"
)

func proxyOf(name string) string { return name + "-proxy" }

func proxyURL(host string) string { return "http://" + host + ":" + proxyPort }

// newProxy returns the configuration that allows the hosts, or nil if there are none.
func (s *Sandbox) newProxy(allowed []string) (*Dir, error) {
	hosts, err := parseHosts(allowed)
	if err != nil || len(hosts) == 0 {
		return nil, err
	}
	config := []string{
		"Port " + proxyPort, "Timeout 3600", "MaxClients 200", "LogLevel Connect", "DisableViaHeader Yes",
		`Filter "` + proxyDir + `/allowed-hosts"`, "FilterDefaultDeny Yes",
	}
	var filter []string
	for _, h := range hosts {
		if slices.ContainsFunc(s.members, func(m member) bool { return slices.Contains(partsOf(m.name), h.name) }) {
			return nil, fault.WithHint(fmt.Errorf("--allow-host: %s is a part of the sandbox", h.name),
				"name only hosts outside it")
		}
		filter = append(filter, launch.HostPattern(h.name))
		if line := fmt.Sprintf("ConnectPort %d", h.port); !slices.Contains(config, line) {
			config = append(config, line)
		}
	}
	files := agent.Dir{
		"tinyproxy.conf": {Content: []byte(strings.Join(config, "\n") + "\n")},
		"allowed-hosts":  {Content: []byte(strings.Join(filter, "\n") + "\n")},
	}
	if s.ProxyImage == "" && s.Format != Run {
		files["Dockerfile"] = agent.File{Content: []byte(ProxyDockerfile)}
	}
	return &Dir{Target: proxyDir, Files: files}, nil
}

// addProxy gives an agent a proxy of its own, and returns it. No proxy is on the network of a second
// agent, so no request, whatever the filter makes of it, can arrive there.
func (s *Sandbox) addProxy(m member, client *launch.Container) *launch.Container {
	p := closedContainer(proxyOf(client.Name), launch.RoleProxy, s.ProxyImage, fmt.Sprintf("%d:%[1]d", proxyID))
	inside := launch.Network{Name: client.Name, Reach: launch.Internal, HidesHost: true}
	outside := launch.Network{Name: outsideNetwork, Reach: launch.Outside}
	if s.Format == Run {
		p.Image.Value = cmp.Or(s.ProxyImage, RunProxyImage)
		inside.Name = m.volume("run")
		outside.Name = runOutside
	} else if s.ProxyImage == "" {
		p.Dockerfile = path.Join(s.PathOf(*m.proxy), "Dockerfile")
	}
	p.Mount(s.mountOf(m, *m.proxy))
	p.Entrypoint.Value = []string{"tinyproxy", "-d", "-c", proxyDir + "/tinyproxy.conf"}
	p.Networks = []launch.Network{inside, outside}

	client.Networks = []launch.Network{inside}
	client.DependsOn = append(client.DependsOn, p.Name)
	// Some engines would pass queries on to the host's resolver, which is a way to send data out.
	client.DNS = []string{"127.0.0.1"}
	url := proxyURL(p.Name)
	for _, variable := range []string{"HTTPS_PROXY=" + url, "HTTP_PROXY=" + url, "NO_PROXY=localhost,127.0.0.1,::1"} {
		client.SetEnv(variable, nowhere)
		client.SetEnv(strings.ToLower(variable), nowhere)
	}
	return p
}
