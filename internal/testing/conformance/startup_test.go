package conformance

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

// hardened builds an image on Debian 13, and returns the name of what fix makes of it.
func hardened(t *testing.T, instructions string) string {
	engine, name := lab.Docker(t), "startup-"+strings.ToLower(rand.Text()[:10])
	dockerfile := "FROM " + lab.TrixieImage + "\nRUN id agent || useradd -m agent\n" + instructions
	engine.Run(t, strings.NewReader(dockerfile), "build", "--quiet", "--force-rm", "--network=none", "--tag", name, "-")
	t.Cleanup(func() { engine.Run(t, nil, "rmi", name) })
	t.Setenv("DOCKER_HOST", string(engine))

	source, err := transport.Open(t.Context(), "docker-daemon:"+name, transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	contents, err := oci.Walk(source.Artifact, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	result, err := rewrite.Harden(t.Context(), lint.Target{Image: contents.Images[0].Image}, rules.All(), rewrite.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer result.Close()
	if before := result.Before.Targets[0].Verdict; before.CanBecomeRoot != lint.Yes || result.Image == nil {
		t.Fatalf("before: %+v\nleft: %+v\nbreaks: %q", before, result.After.Targets[0].Findings, result.Plans[0].Breaks)
	}
	destination, err := transport.ParseDestination(name+":fixed", source, transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := destination.Write(t.Context(), result.Image); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { engine.Run(t, nil, "rmi", name+":fixed") })
	return name + ":fixed"
}

// whoGetsRoot prints the account, and then the name of each sudo that runs a shell as root.
const whoGetsRoot = `id -un; for tool in sudo sudo-rs; do $tool -n sh -c "echo $tool" 2>/dev/null || true; done; `

func startWith(t *testing.T, image, script string) []string {
	return strings.Fields(lab.Docker(t).Run(t, nil, "run", "--rm", "--pull=never", "--network=none", "--hostname=localhost",
		image, "sh", "-ec", whoGetsRoot+script))
}

func TestSSHDStartsWithNewKeysAndGosuDrops(t *testing.T) {
	image := hardened(t, `RUN ssh-keygen -A && echo 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/agent \
 && printf '%s\n' '#!/bin/sh -e' 'echo "agent ALL=(ALL) NOPASSWD:ALL" >/etc/sudoers.d/late' '/etc/init.d/ssh start >&2' \
    'sudo -n true' 'sudo-rs -n true' 'exec gosu agent "$@"' >/start && chmod +x /start
ENTRYPOINT ["/start"]`)
	const servedKey = `for i in $(seq 50); do ssh-keyscan -t ed25519 127.0.0.1 2>/dev/null | grep -o 'AAAA.*' && break; sleep 0.1; done`
	first, second := startWith(t, image, servedKey), startWith(t, image, servedKey)
	if len(first) != 2 || len(second) != 2 || first[0] != "agent" || first[1] == second[1] {
		t.Errorf("two containers give %q and %q, want the agent and a key of its own in each", first, second)
	}
}

func TestBothSudosTakeANarrowedRule(t *testing.T) {
	image := hardened(t, `RUN rm -f /etc/ssh/ssh_host_* && echo 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/agent \
 && printf '%s\n' '#!/bin/sh -e' 'sudo mkdir --mode=0750 /srv/a,b' 'sudo chown -R agent:agent /srv/a,b' \
    'sudo-rs chown -R agent:agent /srv/a,b' 'sudo id' 'sudo-rs id' 'exec "$@"' | sed 's| id$| id >\&2|' >/start && chmod +x /start
USER agent
ENTRYPOINT ["/start"]`)
	if got := strings.Join(startWith(t, image, "stat -c %U /srv/a,b"), " "); got != "agent agent" {
		t.Errorf("the container prints %q, want the agent as its account and as the owner", got)
	}
}

func TestTheAgentCannotRepeatAStepWithItsOwnInput(t *testing.T) {
	image := hardened(t, `RUN rm -f /etc/ssh/ssh_host_* && echo 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/agent \
 && printf '%s\n' '#!/bin/sh -e' 'echo "$HOSTS" >/etc/hosts.txt' >/usr/local/sbin/fence \
 && printf '%s\n' '#!/bin/sh -e' 'sudo HOSTS="$HOSTS" fence' 'echo "$HOSTS" | sudo tee /etc/list.txt >&2' 'exec "$@"' >/start \
 && chmod +x /start /usr/local/sbin/fence
ENV HOSTS=first
USER agent
ENTRYPOINT ["/start"]`)
	got := startWith(t, image, "HOSTS=second /start cat /etc/hosts.txt /etc/list.txt")
	if !slices.Equal(got, []string{"agent", "first", "first"}) {
		t.Errorf("the container prints %q, want the agent and what start-up gave", got)
	}
}
