package cluster

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// policy keeps the account from displacing it, so that only its files decide the verdict.
const policy = `{"forceRemoteSettingsRefresh": true}`

// openDockerfile gives each way to root or to the policy an account or a group of its own.
const openDockerfile = `FROM ` + lab.BaseImage + `
RUN groupadd --gid 2000 admins && groupadd --gid 3000 editors \
 && useradd --uid 1000 --create-home agent && useradd --uid 1001 plain && useradd --uid 1002 --groups admins member \
 && printf '%s ALL=(ALL) NOPASSWD:ALL\n' agent %admins >/etc/sudoers.d/lab \
 && cp /usr/bin/true /usr/local/bin/claude && cd /etc && mkdir claude-code && cd claude-code \
 && echo '` + policy + `' >managed-settings.json \
 && chgrp editors managed-settings.json && chmod 664 managed-settings.json \
 && mkdir --mode 775 managed-settings.d \
 && echo 'from the image' >/home/agent/note && chown agent /home/agent/note
USER agent
CMD ["sleep", "infinity"]
`

// openImage is the name of that image on the node, and also the path of its archive, so that one
// manifest serves the kubelet and imgharden.
const openImage = "lab.invalid/open"

// A rig is what the tests share.
type rig struct {
	lab.Cluster
	engine lab.Engine
	// dir is where program runs.
	dir, program string
}

func TestInCluster(t *testing.T) {
	r := rig{lab.Kubernetes(t), lab.Docker(t), t.TempDir(), lab.BuildCommand(t)}
	r.provide(t, r.engine.Build(t, openDockerfile), openImage)
	for name, test := range map[string]func(*testing.T){
		"the verdict is what the pod shows":   r.verdictsHold,
		"the agents are held by their policy": r.agentsAreHeld,
		"only an allowed host answers":        r.onlyAllowedHostAnswers,
		"a kept home outlasts its pod":        r.homeIsKept,
		"the example Job checks a registry":   r.jobChecksRegistry,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// provide gives the node an image of the engine under a name, and saves it at that path.
func (r rig) provide(t *testing.T, image, name string) {
	archive := filepath.Join(r.dir, name)
	must.Do(os.MkdirAll(filepath.Dir(archive), 0o755))
	r.engine.Run(t, nil, "save", "--output", archive, image)
	r.Import(t, archive)
	r.Run(t, "ctr", "images", "tag", "--force", "docker.io/library/"+image+":latest", name+":latest")
}

// imgharden returns the standard output of a run that finished, with findings or without.
func (r rig) imgharden(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	cmd := exec.Command(r.program, args...)
	cmd.Dir, cmd.Stdin = r.dir, strings.NewReader(stdin)
	cmd.Env = slices.Concat(os.Environ(), lab.Isolation(r.dir), []string{"XDG_CACHE_HOME=" + r.dir})
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() != 1 {
		t.Fatalf("%s: %v\n%s", cmd, err, exit.Stderr)
	} else if !ok {
		must.Do(err)
	}
	return string(out)
}

// attempts prints what the process can do, by itself or through sudo.
const attempts = `d=/etc/claude-code
for how in "" "sudo -n"; do
	[ "$($how id -u)" = 0 ] && echo root
	for attempt in "echo >>$d/managed-settings.json" "mkdir -p $d/managed-settings.d && touch $d/managed-settings.d/a.json" \
		"mv $d $d.old" "mount -t tmpfs tmpfs $d"; do
		$how sh -c "$attempt" && echo "policy: $how $attempt"
	done
done 2>/dev/null
true`
