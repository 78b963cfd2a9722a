package rewrite_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

const (
	secondAccount = "-- append /etc/passwd --\nother:x:1001:1001::/home/other:/bin/bash\n-- dir /home/other 0755 1001:1001 --\n"
	agentInHome   = "-- /home/agent/claude 0755 1000:1000 --\n-- symlink /usr/local/bin/claude /home/agent/claude --\n"
	homeOnPath    = `"Env": ["PATH=/usr/bin:/home/agent/.local/bin"]`
)

func rootWith(settings string) string {
	return "-- config --\n" + `{"User": "", ` + settings + "}\n"
}

// rootsEntrypoint returns an image that starts a script as root, in /work.
func rootsEntrypoint(script string) string {
	var image strings.Builder
	image.WriteString(rootWith(`"Entrypoint": ["/start"], "WorkingDir": "/work"`) + "-- /work/file --\n")
	for name := range strings.FieldsSeq("chown gosu id sleep useradd usermod") {
		image.WriteString("-- packaged /usr/bin/" + name + " 0755 --\n\x7fELF " + name + "\n")
	}
	return image.String() + "-- /start 0755 --\n#!/bin/sh\n" + script + "\n"
}

func TestAnImageThatRunsAsRootGetsTheAccountThatItWasMadeFor(t *testing.T) {
	for name, c := range map[string]struct{ image, user string }{
		"its home is on PATH":       {rootWith(homeOnPath), "agent"},
		"it owns WORKDIR":           {rootWith(`"WorkingDir": "/work"`) + "-- dir /work 0755 1000:1000 --\n", "agent"},
		"WORKDIR is in its home":    {rootWith(`"WorkingDir": "/home/agent"`) + secondAccount, "agent"},
		"the agent is in its home":  {rootWith(`"Cmd": ["bash"]`) + agentInHome, "agent"},
		"start-up gives it WORKDIR": {rootsEntrypoint("chown -R agent /work\nexec sleep infinity"), ""},
	} {
		result := hardenTarget(t, lint.Target{Image: imagetest.Image(t, c.image+openSudo)}, rewrite.Options{})
		after := result.After.Targets[0]
		if result.Image == nil || after.Agent.Name != "agent" || must.Get(result.Image.ConfigFile()).Config.User != c.user {
			t.Errorf("%s: %+v %q", name, after, result.Plans[0].Breaks)
		}
	}
}

func TestNoAccountIsGuessed(t *testing.T) {
	for name, image := range map[string]string{
		"it only exists":           rootWith(`"Cmd": ["bash"]`),
		"it only has a rule":       rootWith(`"Cmd": ["bash"]`) + openSudo,
		"two are named":            rootWith(homeOnPath+`, "WorkingDir": "/home/other"`) + secondAccount,
		"a tool is root's":         rootWith(`"Env": ["PATH=/root/.cargo/bin:/usr/bin:/home/agent/bin"]`),
		"a volume is root's":       rootWith(homeOnPath + `, "Volumes": {"/root/.claude": {}}`),
		"the settings are root's":  rootWith(homeOnPath) + "-- /root/.claude/settings.json --\n{}\n",
		"the agent is root's":      rootWith(homeOnPath) + "-- /root/claude 0755 --\n-- symlink /usr/local/bin/claude /root/claude --\n",
		"WORKDIR holds root's own": rootWith(homeOnPath+`, "WorkingDir": "/app"`) + "-- /app/main.py --\n",
		"a label asks for root":    rootWith(homeOnPath + `, "Labels": {"devcontainer.metadata": "[{\"remoteUser\": \"root\"}]"}`),
		"an ID drops nothing":      rootsEntrypoint(`chown "${HOST_UID:-0}" /work/file; exec "$@"`),
	} {
		result := hardenTarget(t, lint.Target{Image: imagetest.Image(t, image)}, rewrite.Options{})
		if after := result.After.Targets[0]; result.Image != nil || after.Agent.UID != 0 {
			t.Errorf("%s: the agent runs as %s", name, after.Agent.Name)
		}
	}
}

func TestTheAccountThatIsAskedForWins(t *testing.T) {
	source := imagetest.Image(t, rootWith(homeOnPath)+secondAccount)
	for _, user := range []string{"other", "root"} {
		result := hardenTarget(t, lint.Target{Image: source}, rewrite.Options{Options: lint.Options{User: user}})
		if got := result.After.Targets[0].Agent.Name; got != user {
			t.Errorf("with --user %s, the agent runs as %s", user, got)
		}
	}
}

func TestANewUserGetsAWorkDirThatIsEmpty(t *testing.T) {
	for dir, owner := range map[string]int{"/work": 1000, "/usr/local/sbin": 0, "/app": 0} {
		source := imagetest.Image(t, rootWith(`"WorkingDir": "`+dir+`"`)+"-- dir /work --\n-- /app/main.py --\n")
		fixed := harden(t, source, rewrite.Options{Options: lint.Options{User: "agent"}})
		if got := imagetest.TreeOf(t, fixed).Stat(dir).UID; got != owner {
			t.Errorf("%s belongs to %d, want %d", dir, got, owner)
		}
	}
}

func TestAnEntrypointThatDropsOnRequestDropsByDefault(t *testing.T) {
	for script, want := range map[string][]string{
		`[ "${HOST_UID:-0}" = 0 ] && exec "$@"; useradd -u "$HOST_UID" me; exec gosu "me:$HOST_GID" "$@"`: {"HOST_UID=1001", "HOST_GID=1001"},
		`[ -z "$PUID" ] && exec "$@"; usermod -u "$PUID" agent; echo "$DOCKER_GID"; exec gosu agent "$@"`: {"PUID=1000"},
	} {
		fixed := harden(t, imagetest.Image(t, rootsEntrypoint(script)), rewrite.Options{})
		if got := must.Get(fixed.ConfigFile()).Config.Env[1:]; !slices.Equal(got, want) {
			t.Errorf("%s: the new variables are %q, want %q", script, got, want)
		}
	}
}
