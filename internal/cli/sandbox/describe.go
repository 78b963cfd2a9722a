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

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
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

// An Image is one that was opened for a sandbox.
type Image struct {
	*transport.Source
	name string
	// Native is the platform that an engine on this machine would run.
	Native v1.Image
}

// Open opens an image by name. The caller closes it.
func Open(ctx context.Context, name string, images transport.Options, l lint.Options) (*Image, error) {
	source, err := transport.Open(ctx, name, images)
	if err != nil {
		return nil, err
	}
	contents, err := oci.Walk(source.Artifact, l.Platform, images.Limits)
	if err != nil {
		source.Close()
		return nil, err
	}
	isNative := func(m oci.Member) bool { return m.Platform.Architecture == runtime.GOARCH }
	return &Image{source, name, contents.Images[max(slices.IndexFunc(contents.Images, isNative), 0)].Image}, nil
}

// Describe opens an image for [Image.Describe].
func Describe(ctx context.Context, name string, images transport.Options, l lint.Options, o Options) (Agent, error) {
	image, err := Open(ctx, name, images, l)
	if err != nil {
		return Agent{}, err
	}
	defer image.Close()
	return image.Describe(ctx, images.Limits, l, o)
}

// Describe returns what a sandbox must know of the image. The options are those that [Options.For]
// gives for its agent.
func (source Image) Describe(ctx context.Context, limits limit.Set, l lint.Options, o Options) (a Agent, err error) {
	name := source.name
	image, err := inspect.Load(ctx, source.Native, layer.StoreOf(l.Cache), limits, l.Progress)
	if err != nil {
		return a, err
	}
	input := inspect.Input{Image: image, Settings: inspect.Settings{User: l.User, Limits: limits}}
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
		} else if o.Format != Run {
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
	a.Path = s.Process.Getenv("PATH")
	a.HasGit = s.Tree.LookPath("git", systemPath, "/") != ""
	a.HasApt = has("apt-get") && has("dpkg-deb")
	if len(o.Workspaces) > 0 && o.Deny.Has(deny.Host) && (!has("/bin/sh") || !has("cp") || !has("chown")) {
		a.warn("the workspace is copied with sh, cp and chown, which the image lacks")
	}
	if err := a.fitStartUp(s, o); err != nil {
		return a, err
	}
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
	err := a.addPolicies(s, o)
	return a, err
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
	return label.Privileged.Value || len(label.CapAdd)+len(label.SecurityOptions) > 0 ||
		slices.ContainsFunc(label.Mounts, opens)
}
