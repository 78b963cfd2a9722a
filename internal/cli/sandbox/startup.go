package sandbox

import (
	"errors"
	"slices"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect"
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
	confinement := s.Privilege.Confine(func(name string) bool {
		return slices.ContainsFunc(mounted, func(dir string) bool { return rootfs.Within(name, dir) })
	}, o.Format == DevContainer)
	a.StartsAsRoot = confinement.AsRoot
	a.StartUpDirs = confinement.Dirs
	if a.StartsAsRoot && o.Format != Run {
		a.warn("the container starts as root, for the entrypoint to drop to %s; give docker exec --user %[1]s", a.User)
	}
	for _, loss := range confinement.Losses {
		instead := "do that step in the build, or leave it out"
		switch {
		case loss.Firewall && (len(o.AllowHosts) > 0 || o.Format == Run):
			instead = "the proxy takes the place of its firewall"
		case loss.Firewall:
			instead = "its firewall is lost, and --format compose --allow-host NAME takes its place"
		}
		if loss.Stops {
			a.MayStop = true
			instead += "; --skip-entrypoint starts the command without it"
		}
		a.warn("%s: %s", loss.What, instead)
	}
	return nil
}
