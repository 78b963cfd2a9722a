package sandbox

import (
	"errors"
	"slices"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/privilege/impact"
)

// dropCapabilities let an entrypoint prepare the agent's files, change to its account, and pass signals
// on. The drop clears them, and no-new-privileges keeps the agent from getting any back.
var dropCapabilities = []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID"}

// fitStartUp allows what an entrypoint needs to drop to the agent, and names each step that is lost.
func (a *Agent) fitStartUp(s *inspect.Subject, o Options) error {
	if o.SkipEntrypoint {
		a.Command = s.Image.Config.Cmd
		if len(a.Command)+len(o.Command) == 0 && o.Format != DevContainer {
			return fault.WithHint(errors.New("without its entrypoint the image has no command"), "give one after --")
		}
		return nil
	}
	mounted := []string{"/tmp", a.home()}
	if len(o.Workspaces) > 0 {
		mounted = append(mounted, WorkspaceTarget)
	}
	confinement := impact.Confine(s.Privilege, func(name string) bool {
		return slices.ContainsFunc(mounted, func(dir string) bool { return rootfs.Within(name, dir) })
	}, o.Format == DevContainer)
	a.StartsAsRoot = confinement.AsRoot
	a.StartUpDirs = confinement.Dirs
	if a.StartsAsRoot && o.Format != Run {
		a.warn("the container starts as root, for the entrypoint to drop to %s; give docker exec --user %[1]s", a.User)
	}
	a.MayStop = slices.ContainsFunc(confinement.Losses, func(loss impact.Loss) bool { return loss.Stops })
	const most = 3
	shown := 0
	for _, loss := range confinement.Losses {
		if shown < most || loss.Firewall {
			a.warn("%s: %s", loss.What, insteadOf(loss, o))
			shown++
		}
	}
	if rest := len(confinement.Losses) - shown; rest > 0 {
		a.warn("further steps of start-up that do not work in a sandbox: %d", rest)
	}
	if a.MayStop && o.Format != Run {
		a.warn("if start-up stops, --skip-entrypoint starts the command without it")
	}
	return nil
}

func insteadOf(loss impact.Loss, o Options) string {
	switch {
	case loss.Firewall && (len(o.AllowHosts) > 0 || o.Format == Run):
		return "the proxy takes the place of its firewall"
	case loss.Firewall:
		return "its firewall is lost, and --format compose --allow-host NAME takes its place"
	}
	return "do that step in the build, or leave it out"
}
