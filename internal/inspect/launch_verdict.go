package inspect

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/linux/capability"
)

// NotOpened is the reason why a launch alone leaves an answer unknown.
const NotOpened = "the image was not opened"

// Verdict answers both questions for the image and its launch together.
func (s *Subject) Verdict() (root, policy Answer) {
	root = Unknown.because(NotOpened)
	policy = root
	switch {
	case s.Image != nil:
		root = worse(s.CanBecomeRoot(), s.ambientRoot())
		policy = s.canChangePolicy(root.Certainty)
	case s.launchedAsRoot():
		root = Yes.at(s.Started().StartsAs().At.Location, "the launch runs the agent as root")
	default:
		root = worse(root, s.ambientRoot())
	}
	c := s.Started()
	for _, route := range c.EngineRoutes() {
		engine := Yes.at(route.At.Location, route.Value+", and an engine starts anything as root")
		root, policy = worse(root, engine), worse(policy, engine)
	}
	for _, m := range s.PolicyMounts() {
		if m.Opening != "" {
			policy = worse(policy, Yes.at(m.At.Location, m.Opening))
		}
	}
	policy = worse(policy, remounts(c, root))
	root, policy = worse(root, s.beyondPod()), worse(policy, s.policyByCluster())
	unknown := s.launchDoubt()
	return worse(root, unknown), worse(policy, unknown)
}

// launchedAsRoot reports whether the launch alone shows that the agent is root.
func (s *Subject) launchedAsRoot() bool {
	user, _, _ := strings.Cut(cmp.Or(s.User, s.Process.RemoteUser, s.Process.User), ":")
	return user == "root" || user != "" && strings.Trim(user, "0") == ""
}

// ambientRoot answers for the capabilities that podman hands to an ordinary account.
func (s *Subject) ambientRoot() Answer {
	answer := Answer{Certainty: No}
	for _, added := range s.Started().CapAdd {
		reason := fmt.Sprintf("podman gives the added capability %s to the agent itself", added.Value)
		answer = worse(answer, AmbientRoot(s.Started(), added.Value).at(added.At.Location, reason))
	}
	return answer
}

// AmbientRoot says whether a capability that c adds makes the agent itself root.
func AmbientRoot(c *launch.Container, added capability.Capability) Certainty {
	switch {
	case !c.Engine.Podman || added.Danger() == capability.NoDanger:
		return No
	case added.Danger() == capability.GivesRoot:
		return Yes
	}
	return Unknown
}

// remounts answers for a root that no read-only mount can stop.
func remounts(c *launch.Container, root Answer) Answer {
	for _, held := range []capability.Capability{"SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "DAC_READ_SEARCH"} {
		if at, ok := c.Holds(held); ok {
			return root.at(at.Location, fmt.Sprintf("root has %s, which no read-only mount stops", held))
		}
	}
	if devices := c.RawDevices(); len(devices) > 0 {
		return min(root.Certainty, Unknown).at(devices[0].At.Location, "root can write to a device of the host, past any read-only mount")
	}
	return Answer{Certainty: No}
}

// launchDoubt returns Unknown if the launch has something that could turn a No into a Yes.
func (s *Subject) launchDoubt() Answer {
	c := s.Started()
	if len(c.Unknown) > 0 {
		return Unknown.at(c.Unknown[0].At.Location, c.Unknown[0].Value)
	}
	if unseen := s.Unseen(); len(unseen) > 0 {
		return Unknown.at(unseen[0].At, unseen[0].Reason)
	}
	if pid := c.Namespace("pid"); pid.Shared() {
		return Unknown.at(pid.At.Location, "the agent shares processes, and with them files, that are not in the image")
	}
	return Answer{Certainty: No}
}

// Unseen lists the files that the launch puts in the container, and that were not read.
func (s *Subject) Unseen() (unseen doubt.List) {
	if extended := s.Started().Extended; extended.Value {
		unseen.Add(extended.At.Location, "features install more on top of the image")
	}
	for _, m := range s.host.unread {
		unseen.Add(m.At.Location, "what is mounted at %s was not read", m.Target)
	}
	if s.Image != nil && s.Image.Changes != nil {
		unseen = append(unseen, s.Image.Changes.Unread...)
	}
	return unseen
}
