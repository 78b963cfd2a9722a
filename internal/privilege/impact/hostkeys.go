package impact

import (
	"regexp"
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/internal/privilege/startup"
)

// hostKey matches the keys that sshd uses unless it is told otherwise, and that ssh-keygen -A makes.
var hostKey = regexp.MustCompile(`^/etc/ssh/ssh_host_(rsa|ecdsa|ed25519)_key$`)

const sshdConfig = "/etc/ssh/sshd_config"

// HasHostKeys reports whether sshd would find a key of its own.
func HasHostKeys(tree *rootfs.Tree) bool {
	names, _ := tree.Glob("/etc/ssh/ssh_host_*_key")
	return slices.ContainsFunc(names, hostKey.MatchString)
}

// keyless reports whether the repair takes sshd's host keys and leaves it none.
func (c *comparison) keyless() bool {
	return HasHostKeys(c.before.Tree) && !HasHostKeys(c.after.Tree)
}

// unkeyedStart returns the call that starts sshd before anything has made its keys.
func unkeyedStart(runs []startup.Run) (startup.Run, shell.Call, bool) {
	for _, r := range runs {
		for _, call := range r.Calls {
			switch {
			case r.Presumed:
			case call.Name == "ssh-keygen" && call.Has("A") && call.User.IsRoot():
				return startup.Run{}, shell.Call{}, false
			case privilege.StartsSSH(call) && call.Name != "dropbear":
				return r, call, true
			}
		}
	}
	return startup.Run{}, shell.Call{}, false
}

// NeedsHostKeys reports whether a repair leaves sshd without host keys in a container that starts it,
// and whose first process is root's and so can make new ones.
func NeedsHostKeys(before, after *privilege.Analysis) bool {
	c := &comparison{before: containerOf(before), after: containerOf(after)}
	if !c.keyless() || c.after.Starter.UID != 0 {
		return false
	}
	_, _, starts := unkeyedStart(c.after.Started())
	return starts
}

func (c *comparison) lostHostKeys() {
	r, call, starts := unkeyedStart(c.after.Started())
	if starts && c.keyless() {
		c.breaks = append(c.breaks, lostStep{
			script: r.Script(call.At), lines: []int{call.At.Line}, what: "starts sshd, whose host keys would be removed",
			advice: "run ssh-keygen -A as root on the line before", kind: stops,
		})
	}
	makes := func(call shell.Call) bool { return call.Name == "ssh-keygen" && call.Has("A") }
	renews := slices.ContainsFunc(c.after.Started(), func(r startup.Run) bool { return slices.ContainsFunc(r.Calls, makes) })
	if !starts && !renews && c.keyless() {
		c.warn("sshd's host keys are removed: run ssh-keygen -A as root before sshd is started")
	}
	if !starts && !renews {
		return
	}
	for _, name := range c.namedIn(sshdConfig) {
		if c.removed(name) && !hostKey.MatchString(name) {
			c.breaks = append(c.breaks, lostStep{
				script: sshdConfig, what: "names " + name + ", which would be removed", kind: stops,
				advice: "leave out the setting, so that sshd takes the keys that each container makes",
			})
		}
	}
}
