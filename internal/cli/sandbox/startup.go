package sandbox

import (
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect"
)

// dropCapabilities let an entrypoint prepare the agent's files, change to its account, and pass signals
// on. The drop clears them, and no-new-privileges keeps the agent from getting any back.
var dropCapabilities = []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID"}

// fitStartUp allows what an entrypoint needs to drop to the agent, and names each step that is lost.
func (a *Agent) fitStartUp(s *inspect.Subject, o Options) {
	mounted := []string{"/tmp", a.home()}
	if len(o.Workspaces) > 0 {
		mounted = append(mounted, workspaceTarget)
	}
	confinement := s.Privilege.Confine(func(name string) bool {
		return slices.ContainsFunc(mounted, func(dir string) bool { return rootfs.Within(name, dir) })
	}, o.Format == DevContainer)
	a.StartsAsRoot, a.StartUpDirs = confinement.AsRoot, confinement.Dirs
	if a.StartsAsRoot {
		a.Warnings = append(a.Warnings, "the container starts as root, for the entrypoint to drop to "+a.User+
			"; give docker exec --user "+a.User)
	}
	for _, loss := range confinement.Losses {
		instead := "do that step in the build, or leave it out"
		switch {
		case loss.Firewall && len(o.AllowHosts) > 0:
			instead = "the proxy takes the place of its firewall"
		case loss.Firewall:
			instead = "its firewall is lost, and --format compose --allow-host NAME takes its place"
		}
		a.Warnings = append(a.Warnings, loss.What+": "+instead)
	}
}
