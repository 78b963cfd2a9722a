package launch_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

const closedProxy = "Port 8888\nFilter \"/p/list\"\nFilterDefaultDeny Yes\n"

// behindProxy returns an agent whose only neighbour is a proxy with the two files.
func behindProxy(config, list string) *launch.Container {
	inside := launch.Network{Name: "inside", Reach: launch.Internal, HidesHost: true}
	proxy := &launch.Container{
		Name: "proxy", Labels: map[string]string{launch.RoleLabel: launch.RoleProxy},
		Networks: []launch.Network{inside, {Name: "outside", Reach: launch.Outside}},
	}
	proxy.Entrypoint.Value = []string{"tinyproxy", "-d", "-c", "/p/conf"}
	files := []rootfs.MountedFile{{Name: "conf", Content: []byte(config)}, {Name: "list", Content: []byte(list)}}
	proxy.Mount(launch.Mount{Type: launch.Volume, Source: "p", Target: "/p", ReadOnly: true, Supplied: &launch.Supplied{Files: files}})
	return &launch.Container{Networks: []launch.Network{inside}, Neighbours: []*launch.Container{proxy}}
}

func summary(c *launch.Container) string {
	egress := c.Egress(nil)
	return strings.Join(append([]string{string(egress.Extent)}, egress.Hosts...), " ")
}

func TestAProxysListIsRead(t *testing.T) {
	const known = `^a\.test$` + "\r\n# a remark\n\n"
	for _, test := range []struct{ config, list, want string }{
		{closedProxy, known, "listed a.test"},
		{closedProxy, "", "none"},
		{closedProxy, known + ".*", "any"},
		{closedProxy, known + `^b\.test`, "any"},
		{closedProxy, known + `b.test`, "any"},
		{closedProxy, known + `b\.test$`, "unknown"},
		{closedProxy, known + `^b.test$`, "unknown"},
		{closedProxy, known + `^\(a\|b\)$`, "unknown"},
		{closedProxy + "FilterDefaultDeny No", known, "any"},
		{"Port 8888", known, "any"},
		{closedProxy + "Upstream http other:1", known, "unknown"},
		{closedProxy + "FilterURLs On", known, "unknown"},
		{closedProxy + `Filter "/elsewhere"`, known, "unknown"},
	} {
		if got := summary(behindProxy(test.config, test.list)); got != test.want {
			t.Errorf("%q with %q reaches %q, want %q", test.config, test.list, got, test.want)
		}
	}
}

func TestAListHoldsOnlyForAProxyThatIsLeftAlone(t *testing.T) {
	for name, change := range map[string]func(agent, proxy *launch.Container){
		"another command": func(_, proxy *launch.Container) { proxy.Entrypoint.Value = []string{"socat"} },
		"no label":        func(_, proxy *launch.Container) { proxy.Labels = nil },
		"a writable list": func(agent, _ *launch.Container) {
			agent.Mount(launch.Mount{Type: launch.Volume, Source: "p", Target: "/w"})
		},
		"two hops out": func(agent, _ *launch.Container) {
			second := launch.Network{Name: "second", Reach: launch.Internal}
			agent.Neighbours = append(agent.Neighbours,
				&launch.Container{Networks: []launch.Network{second, {Name: "outside", Reach: launch.Outside}}},
				&launch.Container{Networks: []launch.Network{agent.Networks[0], second}})
		},
	} {
		agent := behindProxy(closedProxy, `^a\.test$`)
		change(agent, agent.Neighbours[0])
		if got := summary(agent); got != "unknown" {
			t.Errorf("with %s, it reaches %q", name, got)
		}
	}
}

func TestAHostReadsBackFromItsPattern(t *testing.T) {
	seeded.Check(t, func(r *rapid.T) {
		host := rapid.StringMatching(`(\*\.)?[a-z0-9_-]{1,5}(\.[a-z0-9-]{1,5}){0,3}`).Draw(r, "host")
		if got := summary(behindProxy(closedProxy, launch.HostPattern(host))); got != "listed "+host {
			r.Fatalf("%s reads back as %q", host, got)
		}
	})
}

func FuzzProxy(f *testing.F) {
	f.Add(closedProxy, `^a\.test$`)
	f.Fuzz(func(t *testing.T, config, list string) {
		for _, host := range behindProxy(config, list).Egress(nil).Hosts {
			if !strings.Contains(list, launch.HostPattern(host)) {
				t.Errorf("%q is not in %q", host, list)
			}
		}
	})
}
