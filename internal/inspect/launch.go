package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect/host"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/lint/edit"
)

// hostFacts are what [Input.ReadHost] found.
type hostFacts struct {
	// mounts are what the launch lays over one image, with the host's files in them.
	mounts []rootfs.Mount
	// unread are the mounts that decide a policy or an account, and whose content was not seen.
	unread []policyMount
	reach  host.Reach
}

// A LaunchHandle lets a public type carry a launch without showing it, as a [Handle] does a Subject.
type LaunchHandle struct{ held *launch.Container }

func (h *LaunchHandle) handle() *LaunchHandle { return h }

type launchHolder interface{ handle() *LaunchHandle }

// LaunchOf returns the launch in a value that embeds a [LaunchHandle], such as a *lint.Launch.
func LaunchOf(holder launchHolder) *launch.Container { return holder.handle().held }

// SetLaunch puts a launch in such a value.
func SetLaunch(holder launchHolder, c *launch.Container) { holder.handle().held = c }

// Started returns how the container is started: by the launch, or else by a dev container tool
// that follows the image's label. With neither, the result sets nothing.
func (s *Subject) Started() *launch.Container {
	switch {
	case s.Launch != nil:
		return s.Launch
	case s.Image != nil:
		return s.Image.Label
	}
	return &launch.Container{}
}

// ReadHost fits the launch to the image: it merges in the image's label, and reads the files of this
// machine that are mounted where they matter. Call it once, before [Subjects].
func (in *Input) ReadHost() (err error) {
	if in.Launch == nil {
		in.host.reach = host.SurveyLabel(in.Image.Label)
		return nil
	}
	if in.Image != nil && in.Launch.Workspace != nil && in.Image.Label.Label != "" {
		in.Launch, err = devcontainer.WithLabel(in.Launch, in.Image.Label.Label, in.Limits)
		if err != nil {
			return err
		}
	}
	if in.Image != nil {
		in.host = (&Subject{Input: *in}).readMounts()
	}
	in.host.reach = host.Survey(in.Launch, in.Limits)
	if inside := in.Launch.Inside; inside != nil {
		in.host.reach = host.SurveyLabel(&launch.Container{Mounts: inside.Binds})
	}
	return nil
}

// applyLaunch amends Process and Tree. It also runs where there is no launch, or no image.
func (s *Subject) applyLaunch() {
	if s.Launch == nil {
		return
	}
	s.Process.amend(s.Launch)
	for _, gap := range s.Launch.Doubts {
		s.Notes = append(s.Notes, placed(gap.At, gap.Reason))
	}
	if s.Launch.Workspace != nil {
		s.Notes = append(s.Notes, editorForwards)
	}
	for _, m := range s.host.unread {
		s.Notes = append(s.Notes, placed(m.At.Location, "what is mounted at "+m.Target+" was not read: "+m.Unread))
	}
	if s.Image != nil {
		s.noteSkipped()
		s.Tree = s.Tree.WithMounts(s.Launch.ReadOnly.Value, s.host.mounts)
	}
}

func placed(at edit.Location, text string) string {
	if at.Path == "" {
		return text
	}
	return fmt.Sprintf("%s (%s)", text, at.Place())
}

// secretName matches the variables whose values no evaluator needs, and so none can repeat.
var secretName = regexp.MustCompile(`(?i)key|token|secret|pass|auth|credential`)

func (p *Process) amend(c *launch.Container) {
	// Only a dev container tool reads the image's label, and c has it merged in by now.
	p.User = cmp.Or(c.StartsAs().Value, p.User)
	p.RemoteUser = c.RemoteUser.Value
	p.Hooks = c.Hooks
	p.WorkDir = cmp.Or(c.WorkingDir, p.WorkDir)
	p.NoNewPrivileges = c.NoNewPrivileges().Value
	for _, group := range c.GroupAdd {
		if group.Value != "keep-groups" { // Podman's word for the groups of the host's user.
			p.GroupAdd = append(p.GroupAdd, group.Value)
		}
	}
	if c.Entrypoint.Value != nil {
		p.Entrypoint = c.Entrypoint.Value
		p.Command = nil
	}
	if c.Command.Value != nil {
		p.Command = c.Command.Value
	}
	p.Env = slices.Clone(p.Env)
	for _, v := range c.Env {
		if secretName.MatchString(v.Name) && v.Value != "" {
			v.Value = "[" + v.Name + "]"
		}
		if !v.Inherited {
			p.Env = append(p.Env, v.Assignment())
		}
	}
}

func (s *Subject) readMounts() (facts hostFacts) {
	// An engine gives each VOLUME of the image a writable copy, even under a read-only root.
	writable := slices.Sorted(maps.Keys(s.Image.Config.Volumes))
	if s.Launch.Engine.Podman && s.Launch.ReadOnly.Value {
		writable = append(writable, "/run", "/tmp", "/var/tmp") // Its --read-only-tmpfs is on by default.
	}
	for _, name := range writable {
		target := path.Join("/", name)
		if !slices.ContainsFunc(s.Launch.Mounts, func(m launch.Mount) bool { return m.Target == target }) {
			facts.mounts = append(facts.mounts, rootfs.Mount{Target: target})
		}
	}
	for _, m := range s.Launch.Mounts {
		_, decisive := s.guardedIn(m)
		decisive = decisive || rootfs.Within(s.resolve(m.Target), "/etc")
		files, err := s.filesOf(m, decisive)
		if s.hidesSystemPrograms(m) && err == nil {
			decisive = true
			err = errors.New("it takes the place of the image's own programs")
		}
		if err != nil && decisive {
			facts.unread = append(facts.unread, policyMount{Mount: m, Unread: err.Error()})
		}
		facts.mounts = append(facts.mounts, s.treeMount(m, files))
	}
	return facts
}

// treeMount returns m as the agent meets it.
func (s *Subject) treeMount(m launch.Mount, files []rootfs.MountedFile) rootfs.Mount {
	mount := rootfs.Mount{Target: m.Target, ReadOnly: m.ReadOnly, Open: m.IsAgents(), Files: files}
	// For a policy, [Subject.policyMounts] reports this with its cause.
	if _, guarded := s.guardedIn(m); m.Type == launch.Bind && !guarded && s.writesSourceOf(m) {
		mount.ReadOnly = false
		mount.Open = true
	}
	if mount.Open && rootfs.Within(s.resolve(m.Target), "/etc") {
		for i := range files { // An engine that maps owners shows them to sudo as root's, and sudo then obeys them.
			files[i].UID = 0
			files[i].GID = 0
		}
	}
	return mount
}

// writesSourceOf reports whether an agent can write the whole source of m through some mount.
func (s *Subject) writesSourceOf(m launch.Mount) bool {
	for _, writer := range slices.Concat([]*launch.Container{s.Launch}, launch.Agents(s.Launch.Neighbours)) {
		for _, other := range writer.Mounts {
			if _, exposed := writer.Exposes(other, m); exposed && other.IsAgents() && other.Contains(m) {
				return true
			}
		}
	}
	return false
}

// hidesSystemPrograms reports whether m puts a directory of the host where su, sudo or their libraries are.
func (s *Subject) hidesSystemPrograms(m launch.Mount) bool {
	foreign := m.Type == launch.Bind || m.Supplied != nil
	return foreign && slices.ContainsFunc([]string{"/bin", "/sbin", "/lib", "/usr/bin", "/usr/sbin", "/usr/lib"},
		func(dir string) bool { return rootfs.Within(s.resolve(dir), s.resolve(m.Target)) })
}

// unreadMounts lists the files that the launch puts in the container, and that were not read.
func (s *Subject) unreadMounts() (doubts doubt.List) {
	if extended := s.Started().Extended; extended.Value {
		doubts.Add(extended.At.Location, "features install more on top of the image")
	}
	for _, m := range s.host.unread {
		doubts.Add(m.At.Location, "what is mounted at %s was not read", m.Target)
	}
	if s.Image != nil && s.Image.Changes != nil {
		doubts = append(doubts, s.Image.Changes.Unread...)
	}
	return doubts
}

// unreadMountOf returns a mount in or above a directory whose content was not seen.
func (s *Subject) unreadMountOf(dir string) (policyMount, bool) {
	for _, m := range s.host.unread {
		if s.shows(m.Mount, s.resolve(dir)) {
			return m, true
		}
	}
	return policyMount{}, false
}

// resolve follows the image's links, as the engine does for the target of a mount.
func (s *Subject) resolve(name string) string {
	if s.Image == nil {
		return name
	}
	return s.Image.Tree.Resolve(name)
}
