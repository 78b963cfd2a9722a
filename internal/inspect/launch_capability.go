package inspect

import (
	"slices"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/linux/capability"
)

// containedCapabilities act only on the container's own processes, files and limits. So do the default ones.
var containedCapabilities = []capability.Capability{
	"BLOCK_SUSPEND", "IPC_LOCK", "IPC_OWNER", "LEASE", "LINUX_IMMUTABLE", "NET_BROADCAST", "SYS_NICE", "SYS_PACCT",
	"SYS_RESOURCE", "SYS_TTY_CONFIG", "WAKE_ALARM",
}

// capabilityEffects describes the others. One that acts on a namespace is worse if that is the host's.
var capabilityEffects = map[capability.Capability]struct {
	severity        Severity
	lets, namespace string
}{
	"ALL":                {severity: High, lets: "do all that the kernel can"},
	"SYS_ADMIN":          {severity: High, lets: "remount what is read-only, and leave the container"},
	"SYS_MODULE":         {severity: High, lets: "load code into the host's kernel"},
	"SYS_RAWIO":          {severity: High, lets: "write to the host's hardware"},
	"SYS_BOOT":           {severity: High, lets: "load another kernel"},
	"DAC_READ_SEARCH":    {severity: High, lets: "open files of the host by their handles"},
	"BPF":                {severity: High, lets: "load programs into the host's kernel"},
	"MAC_ADMIN":          {severity: High, lets: "change the host's AppArmor or SELinux policy"},
	"MAC_OVERRIDE":       {severity: High, lets: "pass over mandatory access control"},
	"PERFMON":            {severity: Medium, lets: "watch the host's kernel and processes"},
	"SYSLOG":             {severity: Medium, lets: "read the log and the addresses of the host's kernel"},
	"SYS_TIME":           {severity: Medium, lets: "set the host's clock"},
	"AUDIT_CONTROL":      {severity: Medium, lets: "turn off auditing"},
	"CHECKPOINT_RESTORE": {severity: Medium, lets: "read and forge the state of processes"},
	"AUDIT_READ":         {severity: Low, lets: "read the host's audit log"},
	"SYS_PTRACE":         {Medium, "take over other processes", "pid"},
	"NET_ADMIN":          {Low, "change routes and firewall rules", "network"},
}

// remounting are the capabilities that no read-only mount stops.
var remounting = []capability.Capability{"SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "DAC_READ_SEARCH"}

func capabilityFacts(c *launch.Container) (facts []Fact) {
	for _, added := range c.CapAdd {
		if f := capabilityFact(c, added); f.Message != "" {
			facts = append(facts, f)
		}
	}
	return facts
}

// capabilityFact has no message if the capability does no harm.
func capabilityFact(c *launch.Container, added launch.Setting[capability.Capability]) Fact {
	name := string(added.Value)
	f := settingFact(DangerousCapability, Medium, added.At, "", "do not add it")
	f.Remedy = RemoveSetting

	// Podman hands what is added to any account, and not only to root.
	if danger := added.Value.Danger(); c.Engine.Podman && danger != capability.NoDanger {
		f.Message = "podman gives the capability " + name + " to the agent itself"
		if danger == capability.GivesRoot {
			f.Severity = High
		}
		f.answer(yesIf(danger == capability.GivesRoot), "podman gives the added capability "+name+" to the agent itself", Root)
	}
	if added.Value.IsDefault() || slices.Contains(containedCapabilities, added.Value) {
		return f
	}

	f.Key = name
	f.Message = "the capability " + name + " is not known"
	if effect, known := capabilityEffects[added.Value]; known {
		f.Severity = effect.severity
		f.Message = "the capability " + name + " lets root " + effect.lets
		onHostsNetwork := effect.namespace == "network" && c.NetworkOwner().Namespace("network").Mode == "host"
		if c.Namespace(effect.namespace).Mode == "host" || onHostsNetwork {
			f.Severity = High
			f.Message += ", here those of the host"
		}
	}
	if f.Severity > Low {
		f.answerIfRoot(yesIf(f.Severity == High), f.Message, Host)
	}
	for _, held := range remounting {
		if _, holds := c.Holds(held); holds && (added.Value == held || added.Value == capability.All) {
			f.answerIfRoot(Yes, "root has "+string(held)+", which no read-only mount stops", Policy)
			break
		}
	}
	return f
}
