package launch

import (
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// A Pod is what the containers of one Kubernetes workload have in common.
type Pod struct {
	// Containers share the pod's loopback, and are also each other's Neighbours.
	Containers []*Container
	// StrictGroups is set if a process does not get the groups that the image's /etc/group gives it.
	StrictGroups bool
	// Reaches reports whether this pod and another can talk on Network. Given the pod itself, it
	// answers for two replicas.
	Reaches func(other *Pod) bool
	Network Network
}

// A Power says how far a [Grant] leads.
type Power int

// The powers, from the least.
const (
	// Unbound is the power of an account that has no role unless the cluster was set up to give it one.
	Unbound Power = iota - 1
	// Unjudged is the power of a grant whose effect is not known.
	Unjudged
	// OverOthers reaches other pods, or the credentials of other accounts.
	OverOthers
	// OverItself changes how the container itself is started.
	OverItself
)

// A Grant is something that a container may ask of its cluster.
type Grant struct {
	// What is a whole statement, with the account as its subject.
	What  string
	Power Power
	// Target is the mount whose content the grant changes, if there is one.
	Target string
	At     Position
}

// Supplied is the content of a volume that the kubelet sets up.
type Supplied struct {
	Files []rootfs.MountedFile
	// Unread says why Files is not all of it.
	Unread string
	// PerPod is set if each replica has a volume of its own.
	PerPod bool
}

// isBeside reports whether other runs in the same pod as c, which a replica does not.
func (c *Container) isBeside(other *Container) bool {
	return c.Pod != nil && slices.Contains(c.Pod.Containers, other)
}
