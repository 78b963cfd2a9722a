package inspect

import (
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/launch"
)

// launchFacts judge each setting of the launch, or of the image's label.
func (s *Subject) launchFacts() []Fact {
	c := s.Started()
	return slices.Concat(
		engineFacts(c), s.policyMountFacts(), privilegedFacts(c), s.hostMountFacts(), namespaceFacts(c),
		capabilityFacts(c), s.clusterFacts(), unknownFacts(c), confinementFacts(c), editorFacts(c),
	)
}

// settingFact returns a fact that bears on no question yet.
func settingFact(rule Rule, severity Severity, at launch.Position, message, advice string) Fact {
	return Fact{Answers: Answers{}, Rule: rule, Severity: severity, Setting: &at, Message: message, Advice: advice}
}

// answer gives a fact about a setting its answer to some questions.
func (f Fact) answer(certainty Certainty, reason string, questions ...Question) {
	for _, q := range questions {
		f.Answers[q] = certainty.at(f.Setting.Location, reason)
	}
}

// answerIfRoot is [Fact.answer] for what only root can use.
func (f Fact) answerIfRoot(certainty Certainty, reason string, questions ...Question) {
	for _, q := range questions {
		f.Answers[q] = certainty.at(f.Setting.Location, reason).ifRoot()
	}
}

func engineFacts(c *launch.Container) (facts []Fact) {
	for _, route := range c.EngineRoutes() {
		f := settingFact(EngineSocket, Critical, route.At, route.Value,
			"take the engine away, and build or run containers outside the sandbox")
		f.Remedy = RemoveSetting
		f.answer(Yes, route.Value+", and an engine starts anything as root", Root, Policy)
		f.answer(Yes, route.Value+", and an engine mounts any file of its host", Host)
		facts = append(facts, f)
	}
	return facts
}

func privilegedFacts(c *launch.Container) (facts []Fact) {
	if c.Privileged.Value {
		f := settingFact(Privileged, Critical, c.Privileged.At,
			"the container is privileged, so root in it is root on the host",
			"remove it, or the Docker-in-Docker feature that asks for it; build images outside the sandbox")
		f.Remedy = RemoveSetting
		f.answer(Yes, "the container is privileged", Host)
		f.answerIfRoot(Yes, "root has SYS_ADMIN, which no read-only mount stops", Policy)
		facts = append(facts, f)
	}
	for _, device := range c.RawDevices() {
		f := settingFact(Privileged, High, device.At,
			"the container can open a disk or the memory of the host", "mount only the directories that the agent needs")
		f.Evidence = device.Value
		f.Key = device.Value
		f.Remedy = RemoveSetting
		f.answerIfRoot(Unknown, "root can write to a device of the host, past any read-only mount", Policy, Host)
		facts = append(facts, f)
	}
	return facts
}

func namespaceFacts(c *launch.Container) (facts []Fact) {
	for _, ns := range c.Namespaces {
		if ns.Kind == "network" {
			ns.Mode = c.NetworkOwner().Namespace(ns.Kind).Mode
		}
		severity, message := judgeNamespace(c, ns)
		if message == "" {
			continue
		}
		f := settingFact(HostNamespace, severity, ns.At, message, "remove the setting, so that the container gets its own")
		if ns.Kind != "network" { // Its ports would have to be published instead.
			f.Remedy = RemoveSetting
		}
		if severity > Low {
			f.answer(yesIf(severity == High), message, Host)
		}
		if ns.Kind == "pid" {
			f.answer(Unknown, "the agent shares processes, and with them files, that are not in the image", Root, Policy)
		}
		facts = append(facts, f)
	}
	for _, m := range c.Mounts {
		if m.ShowsKernel() {
			f := settingFact(HostNamespace, High, m.At, "the host's /proc or /sys is mounted at "+m.Target, "remove the mount")
			f.answer(Unknown, f.Message, Host)
			facts = append(facts, f)
		}
	}
	return facts
}

func judgeNamespace(c *launch.Container, ns launch.Namespace) (Severity, string) {
	switch other, joined := ns.Joins(); {
	case joined && ns.Kind == "pid":
		return Medium, "the container shares the processes of another"
	case !ns.Shared(), joined && c.Neighbour(other) != nil:
		return 0, ""
	case ns.Mode != "host":
		return Medium, "the container joins a " + ns.Kind + " namespace that may be the host's"
	case ns.Kind == "cgroupns" && c.ImageID != "":
		return Low, "the container sees the host's cgroups, which is the engine's default with cgroup v1"
	case ns.Kind == "pid", ns.Kind == "network", ns.Kind == "ipc":
		return High, "the container shares the host's " + ns.Kind + " namespace"
	}
	return Medium, "the container shares the host's " + ns.Kind + " namespace"
}

func confinementFacts(c *launch.Container) (facts []Fact) {
	for _, option := range c.SecurityOptions {
		severity, message := judgeSecurityOption(option)
		if message == "" {
			continue
		}
		f := settingFact(Unconfined, severity, option.At, message, "remove the option, so that the engine's default applies")
		f.Remedy = RemoveSetting
		if severity > Low {
			f.answer(Unknown, message, Host)
		}
		facts = append(facts, f)
	}
	return facts
}

func judgeSecurityOption(o launch.SecurityOption) (Severity, string) {
	switch text := o.Name + "=" + o.Value; {
	case text == "seccomp=unconfined":
		return High, "seccomp is off, so the agent can make every system call"
	case text == "apparmor=unconfined":
		return High, "AppArmor is off"
	case text == "systempaths=unconfined", o.Name == "unmask":
		return High, "the host's settings in /proc and /sys are not masked"
	case text == "label=disable", strings.HasSuffix(text, "type:spc_t"), strings.HasSuffix(text, "type:unconfined_t"):
		return Medium, "SELinux does not confine the container"
	case o.Name == "writable-cgroups" && o.Value != "false":
		return Medium, "the container can write to its cgroups"
	case o.Permissive:
		return Medium, "the seccomp profile allows every system call that it does not name"
	case o.Name == "seccomp" && o.Value != "builtin", o.Name == "apparmor" && o.Value != "docker-default":
		return Low, "a profile of your own replaces the engine's for " + o.Name + ", and is not judged"
	}
	return 0, ""
}

func unknownFacts(c *launch.Container) (facts []Fact) {
	advice := "remove it, or check the running container, with container:NAME"
	if c.Pod != nil {
		advice = "remove it, or check the manifest together with the objects that it names"
	}
	if c.Kit != nil {
		advice = "remove it, or run imgharden check rootfs:/ in the sandbox"
	}
	for _, setting := range c.Unknown {
		f := settingFact(LaunchUnknown, Medium, setting.At, setting.Value, advice)
		f.answer(Unknown, setting.Value, Root, Policy, Host)
		facts = append(facts, f)
	}
	return facts
}

func unreadFacts(c *launch.Container) (facts []Fact) {
	for _, unread := range c.Unread {
		f := settingFact(Unread, Medium, unread.At, "not judged: "+unread.Reason, unread.Advice)
		f.Key = "not judged " + unread.Name
		f.Answers = Unknown.because("not judged").to(Root, Policy, Host)
		facts = append(facts, f)
	}
	return facts
}
