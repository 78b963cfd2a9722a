package launch

import (
	"fmt"
	"regexp"
	"slices"
)

// Unknowns describe the settings that could open a container and cannot be judged. None holds a value.
type Unknowns []Setting[string]

// Add records a setting once.
func (u *Unknowns) Add(at Position, format string, args ...any) {
	if s := Set(fmt.Sprintf(format, args...), at); !slices.Contains(*u, s) {
		*u = append(*u, s)
	}
}

// An Unread is a file, or the named object in one, that may build or start an agent and was not judged.
type Unread struct {
	At                   Position
	Name, Reason, Advice string
}

// An unmodelled option is one whose effect no reader follows.
type unmodelled struct {
	effect string
	// harmless reports whether a value does no harm all the same. It is nil if none is known to.
	harmless func(value string) bool
}

func matches(pattern string) func(string) bool { return regexp.MustCompile(pattern).MatchString }

var runtimeAnnotation = regexp.MustCompile(`^(run\.oci|module\.wasm|io\.podman|io\.katacontainers|dev\.gvisor|` +
	`cdi\.k8s\.io|org\.systemd|nerdctl)\b`)

// unmodelledOptions go by the name of their flag.
var unmodelledOptions = map[string]unmodelled{
	"annotation": {"gives the runtime an order", func(value string) bool { return !runtimeAnnotation.MatchString(value) }},
	"runtime": {"names a runtime that is not known", matches(
		`^(|oci|(.*/|io\.containerd\.)?(runc|crun|youki|runsc|kata[\w-]*|nvidia|sysbox-runc)(\.v\d)?)$`)},
	"umask":          {"leaves the files that root creates open to others", matches(`^$|[2367]{2}$`)},
	"volume-driver":  {"leaves it to a plugin what a volume holds", matches(`^(|local)$`)},
	"image-volume":   {"changes what the image's volumes hold", matches(`^(bind|anonymous|ignore)$`)},
	"seccomp-policy": {"lets the image choose its seccomp profile", matches(`^(|default)$`)},
	"systemd":        {"mounts over /run and makes the cgroups writable", matches(`^(?i:true|false)$`)},
	"rootfs":         {"starts a directory, and not an image", matches(`^false$`)},
	"unsetenv-all":   {"takes away the image's variables", matches(`^false$`)},
	"preserve-fds":   {"hands over open files of the host", matches(`^0$`)},

	"preserve-fd":         {effect: "hands over an open file of the host"},
	"unsetenv":            {effect: "takes away a variable of the image"},
	"env-merge":           {effect: "rewrites a variable of the image"},
	"passwd-entry":        {effect: "adds an account"},
	"hostuser":            {effect: "adds an account"},
	"group-entry":         {effect: "adds a group"},
	"uidmap":              {effect: "chooses who the container's accounts are on the host"},
	"subuidname":          {effect: "chooses who the container's accounts are on the host"},
	"gidmap":              {effect: "chooses what the container's groups are on the host"},
	"subgidname":          {effect: "chooses what the container's groups are on the host"},
	"chrootdirs":          {effect: "mounts the engine's files in more places"},
	"default-mounts-file": {effect: "adds mounts that are defined elsewhere"},
	"init-path":           {effect: "starts a program of the host in the container"},
	"init-binary":         {effect: "starts a program of the host in the container"},
	"conmon":              {effect: "leaves the start to another program"},
	"hooks-dir":           {effect: "runs hooks that can change the container"},
	"module":              {effect: "takes settings from a file of podman's"},
	"runtime-flag":        {effect: "gives the runtime an order"},
	"cdi-spec-dir":        {effect: "lets a device bring mounts and hooks"},
	"cdi-spec-dirs":       {effect: "lets a device bring mounts and hooks"},
	"pod":                 {effect: "takes namespaces and mounts from a pod that is defined elsewhere"},
	"pod-id-file":         {effect: "takes namespaces and mounts from a pod that is defined elsewhere"},
	"volumes-from":        {effect: "takes the mounts of a container that is defined elsewhere"},
}

// SetUnmodelled records the option of a flag as unknown, unless its value is harmless. The message
// calls it as the user spelt it. An option that is not in the table is never harmless.
func (c *Container) SetUnmodelled(flag, spelling string, value Setting[string]) {
	switch option, listed := unmodelledOptions[flag]; {
	case !listed:
		c.Unknown.Add(value.At, "%s is not known", spelling)
	case option.harmless == nil || !option.harmless(value.Value):
		c.Unknown.Add(value.At, "%s %s", spelling, option.effect)
	}
}
