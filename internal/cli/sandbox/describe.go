package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strconv"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint"
)

var engineTransport = regexp.MustCompile(`^docker(://|-daemon:)`)

// Describe returns what a sandbox must know of an image, for the platform that an engine on this
// machine would run. The options are those that [Options.For] gives for its agent.
func Describe(ctx context.Context, name string, images transport.Options, l lint.Options, o Options) (a Agent, err error) {
	source, err := transport.Open(ctx, name, images)
	if err != nil {
		return a, err
	}
	defer source.Close()
	contents, err := oci.Walk(source.Artifact, l.Platform, images.Limits)
	if err != nil {
		return a, err
	}
	isNative := func(m oci.Member) bool { return m.Platform.Architecture == runtime.GOARCH }
	native := contents.Images[max(slices.IndexFunc(contents.Images, isNative), 0)]
	image, err := inspect.Load(ctx, native.Image, layer.StoreOf(l.Cache), images.Limits, l.Progress)
	if err != nil {
		return a, err
	}
	input := inspect.Input{Image: image, Settings: inspect.Settings{User: l.User, Limits: images.Limits}}
	err = image.RunUntilLoaded(ctx, func() error {
		subjects, err := inspect.Subjects(input)
		if err != nil {
			return err
		}
		// Of two accounts, the first is the one that a dev container gives the agent.
		a, err = describe(subjects[0], o)
		if err != nil || l.User != "" {
			return err
		}
		a, err = a.asWorkspaceOwner(subjects[0], o)
		return err
	})
	a.Image = engineTransport.ReplaceAllString(name, "")
	if !source.Runnable() {
		a.Image = oci.Digest(image.RawConfig).String()
		if o.Format == Kubernetes {
			a.warn("no cluster pulls %s, so the output names its ID; import it on each node, or push it and name that", name)
		} else {
			a.warn("no engine runs %s from there, so the output names the ID that it gets from docker load", name)
		}
	}
	return a, err
}

// asWorkspaceOwner returns the agent under the uid of a workspace that it could not write otherwise,
// unless it needs its own account.
func (a Agent) asWorkspaceOwner(own *inspect.Subject, o Options) (Agent, error) {
	if !o.writesWorkspace() || a.StartsAsRoot || len(a.WritableDirs) > 0 {
		return a, nil
	}
	uid, gid, foreign := a.foreignOwner(launch.Resolve(o.Workspaces[0]))
	if !foreign || uid == 0 {
		return a, nil
	}
	input := own.Input
	input.User = fmt.Sprintf("%d:%d", uid, cmp.Or(gid, a.GID)) // Never root's group.
	subjects, err := inspect.Subjects(input)
	if err != nil {
		return a, err
	}
	for _, p := range own.Policies {
		for _, install := range p.Installs {
			if !own.Tree.Can(subjects[0].Credentials(), rootfs.Execute, install.Program) {
				return a, nil
			}
		}
	}
	owner, err := describe(subjects[0], o)
	owner.warn("the agent runs as uid %d, which owns the workspace, and without the home of %s; "+
		"--user %[2]s keeps that account", uid, a.User)
	return owner, err
}

func describe(s *inspect.Subject, o Options) (Agent, error) {
	if s.Agent.UID == 0 {
		return Agent{}, fault.WithHint(errors.New("the image runs as root"),
			"name the agent's account with --user; imgharden fix --user NAME creates one")
	}
	a := Agent{User: userSpec(s.Agent), UID: s.Agent.UID, GID: s.Agent.GIDs[0], Home: ownHome(s)}
	if o.Format == DevContainer && asksForMore(s.Started()) {
		return a, fault.WithHint(errors.New("the image's devcontainer label adds privileges or mounts, which no devcontainer.json can take away"),
			"remove them with imgharden fix --fail-on low, or use another format")
	}
	has := func(program string) bool { return s.Tree.LookPath(program, s.Process.Getenv("PATH"), "/") != "" }
	a.HasGit, a.HasApt = has("git"), has("apt-get") && has("dpkg-deb")
	if len(o.Workspaces) > 0 && o.Deny.Has(deny.Host) {
		if !has("/bin/sh") || !has("cp") || !has("chown") {
			a.warn("--deny host copies the workspace with sh, cp and chown, which the image lacks")
		}
		if !a.HasGit {
			a.warn("the image has no git, with which the agent commits and you fetch")
		}
	}
	a.fitStartUp(s, o)
	if err := a.addWritable(s, o); err != nil {
		return a, err
	}
	if o.Format == Kubernetes {
		if err := a.fitPod(s); err != nil {
			return a, err
		}
	}
	if o.Deny.Named(deny.Sudo) {
		a.Warnings = append(a.Warnings, "sudo cannot work in a sandbox, but its grants stay in the image until imgharden fix --deny sudo")
	}
	return a, a.addPolicies(s, o)
}

// userSpec prefers the bare name, with which the account keeps its groups.
func userSpec(id account.Identity) string {
	switch gid := id.GIDs[0]; {
	case id.Name == "":
		return fmt.Sprintf("%d:%d", id.UID, gid)
	case gid != id.GID:
		return id.Name + ":" + strconv.Itoa(gid)
	}
	return id.Name
}

// ownHome returns the account's home if a writable copy of it is of use, and opens nothing else.
func ownHome(s *inspect.Subject) string {
	for _, name := range []string{s.Home(), s.Agent.Home} {
		home := s.Tree.Stat(name)
		if !path.IsAbs(name) || home == nil || !home.IsDir() || !s.Tree.Can(s.Credentials(), rootfs.Write, name) {
			continue
		}
		holds := func(dir string) bool { return rootfs.Within(s.Tree.Resolve(dir), home.Path()) }
		if !slices.ContainsFunc([]string{"/etc", "/usr", "/tmp"}, holds) && !rootfs.Within(home.Path(), "/etc") &&
			!slices.ContainsFunc(agent.All(), func(a *agent.Agent) bool { return holds(a.Dir) }) {
			return home.Path()
		}
	}
	return ""
}

// asksForMore reports whether a label has a setting that the tools would add to the sandbox, and that could open it.
func asksForMore(label *launch.Container) bool {
	opens := func(m launch.Mount) bool {
		return m.Type != launch.Volume || slices.ContainsFunc(agent.All(), func(a *agent.Agent) bool {
			return rootfs.Within(a.Dir, m.Target) || rootfs.Within(m.Target, a.Dir)
		})
	}
	return label.Privileged.Value || len(label.CapAdd)+len(label.SecurityOptions) > 0 || slices.ContainsFunc(label.Mounts, opens)
}
