package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect"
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
		o.policies = map[*agent.Agent]agent.Dir{}
	}
	o.policies[a], err = a.Validate(source, content)
	return err
}

func (a *Agent) addPolicies(s *inspect.Subject, o Options) error {
	policies, err := agent.Load(s.Tree, s.PolicyReader())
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
		if own[coder] == nil || len(own[coder].Installs) > 0 {
			a.warnOfMissingHosts(coder, o)
		}
		if err := a.addPolicy(s, coder, own[coder], o); err != nil {
			return err
		}
	}
	// A sandbox keeps peers apart whatever the agent is.
	needsPolicy := func(word deny.Word) bool { return word != deny.Peers && agent.IsPolicyWord(word) }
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
		base, err = own.Copy(s.Tree, s.Credentials())
		if err != nil {
			return err
		}
	}
	files, notes, err := coder.Enforce(base, o.Deny)
	if err != nil {
		return err
	}
	a.Warnings = append(a.Warnings, notes...)
	for _, name := range slices.Sorted(maps.Keys(s.Image.Config.Volumes)) {
		volume, dir := s.Tree.Resolve(name), s.Tree.Resolve(coder.Dir)
		if volume != dir && rootfs.Within(volume, dir) {
			return fault.WithHint(fmt.Errorf("the image declares the volume %s, which an engine makes writable inside the policy", name),
				"build the image without that VOLUME")
		}
	}
	// A copy on the host is the user's and open to all. Where that would do harm, the read-only root may serve instead.
	hasSecret := !given && slices.ContainsFunc(slices.Collect(maps.Values(files)), func(f agent.File) bool {
		return secret.Mask(string(f.Content)) != string(f.Content)
	})
	switch {
	case (coder.NeedsRootOwner || hasSecret) && !given && reflect.DeepEqual(files, base) && a.verifyPolicy(s, coder, o) == nil:
	case hasSecret:
		return fault.WithHint(fmt.Errorf("%s holds a secret, and is not copied to this machine", coder.Dir),
			"remove the secret with imgharden fix, or give a policy with --policy %s=FILE", coder.Name)
	default:
		dir := Dir{coder.Dir, files, coder.NeedsRootOwner && len(files) > 0}
		if len(files) == 0 && o.isPortable() {
			dir.Files = agent.Dir{".gitkeep": {}} // Git keeps no empty directory.
		}
		a.Policies = append(a.Policies, dir)
		return a.verifyPolicy(s, coder, o)
	}
	return nil
}

// verifyPolicy loads a policy as the agent will in the sandbox, and says why it would not hold there.
// What lies outside the directory matters too: a hook's program, a cache in the home, a variable.
func (a *Agent) verifyPolicy(s *inspect.Subject, coder *agent.Agent, o Options) error {
	tree, reader := a.presented(s, o), s.PolicyReader()
	reader.Home = a.home()
	p, err := coder.Load(tree, reader)
	if err != nil {
		return err
	}
	if problem, found := p.Failure(); found {
		return fault.WithHint(fmt.Errorf("%s: %s", problem.Path, problem.Message), "%s", cmp.Or(problem.Advice, "repair the image with imgharden fix"))
	}
	if lacking, _ := p.Lacks(o.Deny); len(lacking) > 0 {
		return fault.WithHint(fmt.Errorf("%s would not be denied %s: %s", coder.Title, lacking[0], p.Tools[lacking[0]].Cause),
			"give a policy with --policy %s=FILE", coder.Name)
	}
	for _, name := range p.Protected {
		if len(tree.Openings(reader.Credentials, name)) > 0 {
			return fault.WithHint(fmt.Errorf("the policy of %s relies on %s, which the agent could change in the sandbox", coder.Title, name),
				"keep it in %s, or elsewhere outside the home, /tmp, the workspace, --writable and the image's volumes",
				coder.Dir)
		}
	}
	for _, route := range p.Routes(o.Deny) {
		if route.Sure || route.Closable() {
			a.warn("%s", p.Describe(route)+"; "+route.NextStep())
		}
	}
	return nil
}

// presented returns the image's tree as the sandbox mounts it, with policies that are root's.
func (a *Agent) presented(s *inspect.Subject, o Options) *rootfs.Tree {
	var mounts []rootfs.Mount
	for _, name := range slices.Sorted(maps.Keys(s.Image.Config.Volumes)) {
		mounts = append(mounts, rootfs.Mount{Target: name})
	}
	for _, m := range a.ownMounts() {
		files, _ := m.Files(false, nil) // Only a mount from outside can fail.
		mounts = append(mounts, rootfs.Mount{Target: m.Target, Files: files})
	}
	if len(o.Workspaces) > 0 {
		empty := []rootfs.MountedFile{{Name: ".", Mode: fs.ModeDir | 0o777}}
		mounts = append(mounts, rootfs.Mount{Target: workspaceTarget, Files: empty})
	}
	for _, policy := range a.Policies {
		mounts = append(mounts, policy.Files.MountedAt(policy.Target))
	}
	return s.Tree.WithMounts(true, mounts)
}
