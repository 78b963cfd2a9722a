package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"

	"github.com/imgharden/imgharden/internal/account"
	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/deny"
	"github.com/imgharden/imgharden/internal/fault"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/rootfs"
	"github.com/imgharden/imgharden/internal/secret"
)

// AddPolicy makes content the policy of the named coding agent, in place of any image's own.
// Errors name it as source.
func (o *Options) AddPolicy(name, source string, content []byte) error {
	a, err := agent.Named(name)
	if err != nil {
		return err
	}
	if o.policies == nil {
		o.policies = map[*agent.Agent]agent.Folder{}
	}
	o.policies[a], err = a.Validate(source, content)
	return err
}

// Describe returns what a sandbox must know of an image, apart from its name.
func Describe(ctx context.Context, image *inspect.Image, settings inspect.Settings, o Options) (a Agent, err error) {
	err = image.Settle(ctx, func() error {
		subjects, err := inspect.Subjects(inspect.Input{Image: image, Settings: settings})
		if err != nil {
			return err
		}
		// Of two accounts, the first is the one that a dev container gives the agent.
		a, err = describe(subjects[0], o)
		return err
	})
	return a, err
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
	if s.Starter.UID != s.Agent.UID && len(s.Process.Entrypoint) > 0 && o.Format != DevContainer {
		a.Warnings = append(a.Warnings, fmt.Sprintf("the entrypoint is written for %s, and will run as %s", inspect.NameOf(s.Starter), inspect.NameOf(s.Agent)))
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
			!slices.ContainsFunc(agent.All(), func(a *agent.Agent) bool { return holds(a.Folder) }) {
			return home.Path()
		}
	}
	return ""
}

// asksForMore reports whether a label has a setting that the tools would add to the sandbox, and that could open it.
func asksForMore(label *launch.Container) bool {
	opens := func(m launch.Mount) bool {
		return m.Type != launch.Volume || slices.ContainsFunc(agent.All(), func(a *agent.Agent) bool {
			return rootfs.Within(a.Folder, m.Target) || rootfs.Within(m.Target, a.Folder)
		})
	}
	return label.Privileged.Value || len(label.CapAdd)+len(label.SecurityOptions) > 0 || slices.ContainsFunc(label.Mounts, opens)
}

func (a *Agent) addPolicies(s *inspect.Subject, o Options) error {
	policies, err := agent.Load(s.Tree, agent.Account{Credentials: s.Credentials(), Home: s.Home(), Getenv: s.Process.Getenv})
	if err != nil {
		return err
	}
	own := map[*agent.Agent]*agent.Policy{}
	for _, p := range policies {
		if p.InUse() {
			own[p.Agent] = p
		}
	}
	for _, coder := range agent.All() {
		if own[coder] == nil && o.policies[coder] == nil {
			continue
		}
		a.Keys = append(a.Keys, coder.KeyVariables...)
		if err := a.addPolicy(s, coder, own[coder], o); err != nil {
			return err
		}
	}
	// A sandbox keeps peers apart whatever the agent is.
	needsPolicy := func(word deny.Word) bool { return word != deny.Peers && slices.Contains(agent.Words(), word) }
	if i := slices.IndexFunc(o.Deny, needsPolicy); i >= 0 && len(own)+len(o.policies) == 0 {
		return fault.WithHint(fmt.Errorf("cannot deny %s, since the image has no known coding agent", o.Deny[i]),
			"if it is installed at run time, name it with --policy AGENT=FILE")
	}
	return nil
}

// addPolicy mounts the given policy or else the image's own, with the denials merged in.
func (a *Agent) addPolicy(s *inspect.Subject, coder *agent.Agent, own *agent.Policy, o Options) (err error) {
	base, given := o.policies[coder]
	if !given {
		if base, err = own.Copy(s.Tree, s.Credentials()); err != nil {
			return err
		}
	}
	files, notes, err := coder.Enforce(base, o.Deny)
	if err != nil {
		return err
	}
	a.Warnings = append(a.Warnings, notes...)
	for _, name := range slices.Sorted(maps.Keys(s.Image.Config.Volumes)) {
		volume, folder := s.Tree.Resolve(name), s.Tree.Resolve(coder.Folder)
		if volume != folder && rootfs.Within(volume, folder) {
			return fault.WithHint(fmt.Errorf("the image declares the volume %s, which an engine makes writable inside the policy", name),
				"build the image without that VOLUME")
		}
	}
	// A copy on the host is the user's and open to all. Where that would do harm, the read-only root may serve instead.
	hasSecret := !given && slices.ContainsFunc(slices.Collect(maps.Values(files)), func(f agent.File) bool {
		return secret.Mask(string(f.Content)) != string(f.Content)
	})
	switch {
	case (coder.NeedsRootOwner || hasSecret) && !given && reflect.DeepEqual(files, base) && heldByReadOnlyRoot(s, own, a.Home):
	case hasSecret:
		return fault.WithHint(fmt.Errorf("%s holds a secret, and is not copied to this machine", coder.Folder),
			"remove the secret with imgharden fix, or give a policy with --policy %s=FILE", coder.Name)
	default:
		a.Policies = append(a.Policies, Folder{coder.Folder, files, coder.NeedsRootOwner && len(files) > 0})
	}
	return nil
}

// heldByReadOnlyRoot reports whether the image's policy loads where it is, and lies under nothing writable.
func heldByReadOnlyRoot(s *inspect.Subject, p *agent.Policy, home string) bool {
	writable := append(slices.Collect(maps.Keys(s.Image.Config.Volumes)), "/tmp", workspaceTarget, cmp.Or(home, spareHome))
	for _, name := range append([]string{p.Folder}, p.Protected...) {
		if slices.ContainsFunc(writable, func(dir string) bool { return rootfs.Within(s.Tree.Resolve(name), s.Tree.Resolve(dir)) }) {
			return false
		}
	}
	return !slices.ContainsFunc(p.Problems, func(problem agent.Problem) bool { return !problem.Minor })
}
