package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/secret"
)

// A givenPolicy is the user's, from the file source.
type givenPolicy struct {
	source string
	files  agent.Dir
	// private says that the user keeps it from others, and that it has values which may be keys of any shape.
	private bool
}

// freeValues matches the keys under which a policy passes values on to programs and servers.
var freeValues = regexp.MustCompile(`\b(env|(http_)?headers)\b`)

// AddPolicy makes content the policy of the named coding agent, in place of any image's own.
// Errors name it as source.
func (l *Limits) AddPolicy(name, source string, content []byte) error {
	a, err := agent.Named(name)
	if err != nil {
		return err
	}
	if l.policies == nil {
		l.policies = map[*agent.Agent]givenPolicy{}
	}
	files, err := a.Validate(source, content)
	info, unseen := os.Stat(source)
	closed := unseen == nil && info.Mode().IsRegular() && info.Mode()&0o004 == 0
	l.policies[a] = givenPolicy{source, files, closed && freeValues.Match(content)}
	return err
}

// GivenPolicies lists the coding agents whose policy the user gave.
func (l Limits) GivenPolicies() []*agent.Agent { return slices.Collect(maps.Keys(l.policies)) }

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
		if own[coder] == nil && o.policies[coder].files == nil {
			continue
		}
		a.Coders = append(a.Coders, coder.Name)
		a.Keys = append(a.Keys, coder.KeyVariables...)
		if own[coder] == nil || len(own[coder].Installs) > 0 {
			a.addHosts(coder, o)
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
	mine, given := o.policies[coder]
	base := mine.files
	if !given {
		base, err = own.Copy(s.Tree, s.Credentials())
		if err != nil {
			return err
		}
	}
	// A run has no route to a peer. It loses the tools for them too, where that costs nothing else.
	if o.Format == Run && own != nil && isFree(own, deny.Peers) {
		o.Deny = append(slices.Clip(o.Deny), deny.Peers)
	}
	files, notes, err := coder.Enforce(base, o.Deny)
	if err != nil {
		return err
	}
	a.Warnings = append(a.Warnings, notes...)
	for _, name := range slices.Sorted(maps.Keys(s.Image.Config.Volumes)) {
		volume := s.Tree.Resolve(name)
		dir := s.Tree.Resolve(coder.Dir)
		if volume != dir && rootfs.Within(volume, dir) {
			return fault.WithHint(fmt.Errorf("the image declares the volume %s, which an engine makes writable inside the policy", name),
				"build the image without that VOLUME")
		}
	}
	// A copy on the host is the user's and open to all. Where that would do harm, the read-only root may serve instead.
	hasSecret := o.Format != Run && holdsSecret(files)
	switch {
	case hasSecret && given:
		return fault.WithHint(fmt.Errorf("%s holds a secret, which everyone could read in the copy that is mounted",
			mine.source),
			"take it out and pass it with --env NAME, or use imgharden run, which writes no copy")
	case mine.private && o.Format != Run:
		return fault.WithHint(fmt.Errorf("%s is private and sets variables or headers, which everyone could read in its copy", mine.source),
			"use imgharden run, which writes no copy; if it holds no key, let others read it with chmod o+r")
	case (coder.NeedsRootOwner || hasSecret) && !given && reflect.DeepEqual(files, base) &&
		a.verifyPolicy(s, coder, own, o) == nil:
	case hasSecret:
		return fault.WithHint(fmt.Errorf("%s holds a secret, and is not copied to this machine", coder.Dir),
			"remove the secret with imgharden fix, or give a policy with --policy %s=FILE", coder.Name)
	default:
		dir := Dir{coder.Dir, files, coder.NeedsRootOwner && len(files) > 0}
		if len(files) == 0 && o.isPortable() {
			dir.Files = agent.Dir{".gitkeep": {}} // Git keeps no empty directory.
		}
		a.Policies = append(a.Policies, dir)
		return a.verifyPolicy(s, coder, own, o)
	}
	return nil
}

// isFree reports whether the installed version can be denied a word for good, and gives up nothing else for it.
func isFree(p *agent.Policy, word deny.Word) bool {
	return !p.Tools[word].Unenforceable && p.Tools[word].Price == "" && p.Tools[deny.Override].Upgrade == ""
}

func holdsSecret(files agent.Dir) bool {
	scanner := secret.NewScanner(nil)
	for name, f := range files {
		result, err := scanner.ScanBytes(name, f.Content)
		if err != nil || slices.ContainsFunc(result.Hits, func(hit secret.Hit) bool { return hit.Low == "" }) {
			return true
		}
	}
	return false
}

// verifyPolicy loads a policy as the agent will in the sandbox, and says why it would not hold there.
// What lies outside the directory matters too: a hook's program, a cache in the home, a variable.
func (a *Agent) verifyPolicy(s *inspect.Subject, coder *agent.Agent, own *agent.Policy, o Options) error {
	tree := a.presented(s, o)
	reader := s.PolicyReader()
	reader.Home = a.home()
	p, err := coder.Load(tree, reader)
	if err != nil {
		return err
	}
	if problem, found := p.Failure(); found {
		return fault.WithHint(fmt.Errorf("%s: %s", problem.Path, problem.Message), "%s",
			cmp.Or(problem.Advice, "repair the image with imgharden fix"))
	}
	lacking, unenforceable := p.Lacks(o.Deny)
	if len(lacking) > 0 {
		return fault.WithHint(fmt.Errorf("%s would not be denied %s: %s", coder.Title, lacking[0],
			p.Tools[lacking[0]].Cause),
			"give a policy with --policy %s=FILE", coder.Name)
	}
	for _, name := range p.Protected {
		if len(tree.Openings(reader.Credentials, name)) > 0 {
			return fault.WithHint(fmt.Errorf("the policy of %s relies on %s, which the agent could change in the sandbox", coder.Title, name),
				"keep it in %s, or elsewhere outside the home, /tmp, the workspace, --writable and the image's volumes",
				coder.Dir)
		}
	}
	a.Unenforced = append(a.Unenforced, unenforceable...)
	if own != nil && len(p.Loses(own)) > 0 {
		a.warn("the policy that you gave %s is weaker than the image's, which denies %s", coder.Title,
			strings.Join(p.Loses(own), ", "))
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
		mounts = append(mounts, rootfs.Mount{Target: WorkspaceTarget, Files: empty})
	}
	for _, policy := range a.Policies {
		mounts = append(mounts, policy.Files.MountedAt(policy.Target))
	}
	return s.Tree.WithMounts(true, mounts)
}
