package sandbox

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/launch"
)

// What lasts from one run to the next is in volumes that belong to one checkout and one agent.
// Two projects must not meet in them, while a new version of the image must find them again.
//
// A volume's name holds a hash of the checkout's path and the agent's uid. A compose file that is
// committed cannot know its path, so it names its project after the directory in which it is run, and
// leaves the rest to compose. Labels then tell whose a volume is.

// The kinds of volume. One for a writable path is "path-" and a hash.
const (
	WorkspaceKind = "workspace"
	SourceKind    = "source"
	homeKind      = "home"
)

// The labels of a volume. None may depend on the image, since compose offers to empty a volume whose labels change.
const (
	CheckoutLabel = "imgharden.checkout"
	agentLabel    = "imgharden.agent"
	uidLabel      = "imgharden.uid"
	kindLabel     = "imgharden.kind"
)

// composeDir stands for the directory in which compose is run, until the text's own dollars are escaped.
const composeDir = "\ue001" // It is not printable, and so in no path.

// A Volume is one that outlasts its agent's container.
type Volume struct {
	Name string
	// Checkout is the workspace, or else the directory in which the sandbox was made.
	Checkout    string
	Agent, Kind string
	UID         int
	// Unlabelled is set for one that a printed command or file made under its hashed name.
	Unlabelled bool
}

// Labels returns those by which [Recognise] knows the volume.
func (v Volume) Labels() map[string]string {
	return map[string]string{CheckoutLabel: v.Checkout, agentLabel: v.Agent, uidLabel: strconv.Itoa(v.UID), kindLabel: v.Kind}
}

func checkoutHash(checkout string, uid int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d", checkout, uid))
	return fmt.Sprintf("%x", sum[:4])
}

// volume returns the hashed name of something of the member's.
func (m member) volume(kind string) string {
	return "imgharden-" + m.name + "-" + checkoutHash(m.checkout, m.UID) + "-" + kind
}

var hashedName = regexp.MustCompile(`^imgharden-(.+)-([0-9a-f]{8})-(workspace|source|home|path-[0-9a-f]{8})$`)

// Recognise picks the volumes of a checkout from those of an engine, which are given by name with their labels.
// Within reports whether a directory belongs to the checkout.
func Recognise(checkout string, within func(dir string) bool, all map[string]map[string]string) (own []Volume) {
	var uids map[string]int
	for name, labels := range all {
		if uid, err := strconv.Atoi(labels[uidLabel]); err == nil && agentName.MatchString(labels[agentLabel]) {
			if within(labels[CheckoutLabel]) {
				own = append(own, Volume{
					Name: name, Checkout: labels[CheckoutLabel], Agent: labels[agentLabel], Kind: labels[kindLabel], UID: uid,
				})
			}
			continue
		}
		match := hashedName.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		if uids == nil {
			uids = uidsByHash(checkout)
		}
		if uid, ok := uids[match[2]]; ok {
			own = append(own, Volume{Name: name, Checkout: checkout, Agent: match[1], Kind: match[3], UID: uid, Unlabelled: true})
		}
	}
	slices.SortFunc(own, func(a, b Volume) int { return strings.Compare(a.Name, b.Name) })
	return own
}

// uidsByHash covers the usual uids, and the user's own. Only the hash tells whose an unlabelled volume is.
func uidsByHash(checkout string) map[string]int {
	uids := map[string]int{checkoutHash(checkout, os.Getuid()): os.Getuid()}
	for uid := range 1 << 16 {
		uids[checkoutHash(checkout, uid)] = uid
	}
	return uids
}

// FollowsCheckout reports whether the output is a compose file that serves each clone it is committed to.
func (s *Sandbox) FollowsCheckout() bool { return s.Format == Compose && s.isPortable() }

// adopt gives the member the volumes that it has already, where it would not find them by its own names.
func (s *Sandbox) adopt(m *member) {
	m.existing = slices.DeleteFunc(slices.Clone(s.Existing[m.checkout]), func(v Volume) bool {
		return v.Agent != m.name || v.UID != m.UID || s.Format != Run && !v.Unlabelled
	})
	m.adopted = s.FollowsCheckout() && len(m.existing) > 0
	if m.adopted {
		m.warn("%s keeps its volumes in this checkout, so the file serves no other; to share it, "+
			"run imgharden fetch %[1]s and imgharden rm %[1]s, and write it again", m.name)
	}
}

// kept describes the member's volume of a kind.
func (s *Sandbox) kept(m member, kind string) Volume {
	v := Volume{Name: m.volume(kind), Checkout: m.checkout, Agent: m.name, Kind: kind, UID: m.UID}
	isOwn := func(other Volume) bool { return other.Name == v.Name }
	isKind := func(other Volume) bool { return other.Kind == kind }
	for _, matches := range []func(Volume) bool{isOwn, isKind} {
		if i := slices.IndexFunc(m.existing, matches); i >= 0 {
			return m.existing[i]
		}
	}
	if s.FollowsCheckout() && !m.adopted {
		v.Name = fmt.Sprintf("%s-%d-%s", m.name, m.UID, kind)
		relative, _ := filepath.Rel(s.base, m.checkout) // Both are absolute.
		v.Checkout = composeDir + "/" + path.Clean(filepath.ToSlash(relative))
	}
	return v
}

// keptVolume mounts one that starts empty. An engine would otherwise give it the owner that the
// target has in the image.
func (s *Sandbox) keptVolume(m member, kind, target string) launch.Mount {
	return launch.Mount{Type: launch.Volume, Source: s.kept(m, kind).Name, Target: target, NoCopy: true}
}

func pathKind(dir string) string {
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("path-%x", sum[:4])
}

// keep gives names to the volumes of the home and of the toolchains, so that they outlast c.
func (s *Sandbox) keep(m member, c *launch.Container) {
	home := s.keptVolume(m, homeKind, m.home())
	home.NoCopy = m.Home == ""
	c.Mount(home)
	for _, dir := range m.WritableDirs {
		c.Mount(launch.Mount{Type: launch.Volume, Source: s.kept(m, pathKind(dir)).Name, Target: dir})
	}
}

// Volumes lists all that outlast the sandbox's containers.
func (s *Sandbox) Volumes() (volumes []Volume) {
	for _, m := range s.members {
		var kinds []string
		if m.worksOnCopy() {
			kinds = append(kinds, WorkspaceKind, SourceKind)
		}
		if m.KeepHome {
			kinds = append(kinds, homeKind)
			for _, dir := range m.WritableDirs {
				kinds = append(kinds, pathKind(dir))
			}
		}
		for _, kind := range kinds {
			volumes = append(volumes, s.kept(m, kind))
		}
	}
	return volumes
}
