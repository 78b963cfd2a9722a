package verify

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
)

const (
	yes     = string(lint.Yes)
	no      = string(lint.No)
	unknown = string(lint.Unknown)
	none    = "none"
)

func yesOrNo(is bool) string {
	if is {
		return yes
	}
	return no
}

// add records an observation. Its text may come from the container.
func (m *model) add(o lint.Observation) {
	o.Subject = secret.Mask(o.Subject)
	o.Seen = secret.Mask(o.Seen)
	m.Observed = append(m.Observed, o)
}

// compare records an observation that fails if it belies a prediction.
func (m *model) compare(probe, subject, expected, seen string) (fails bool) {
	fails = expected != unknown && expected != seen
	m.add(lint.Observation{Probe: probe, Subject: subject, Expected: expected, Seen: seen, Fails: fails})
	return fails
}

// sawRoot makes the first answer at least as bad as what was seen. The second cannot then stay a "no".
func (m *model) sawRoot(answer lint.Answer, reason string) {
	v := &m.Verdict
	if v.CanBecomeRoot != lint.Yes {
		v.CanBecomeRoot = answer
		v.RootReason = "observed: " + secret.Mask(reason)
		m.RootPath = nil
		m.sawPolicy(lint.Unknown, "the agent has more rights than the check found")
	}
}

func (m *model) sawPolicy(answer lint.Answer, reason string) {
	if v := &m.Verdict; v.CanChangePolicy != lint.Yes {
		v.CanChangePolicy = answer
		v.PolicyReason = "observed: " + secret.Mask(reason)
	}
}

// A prober adds observations to a model.
type prober struct {
	sh shell
	*model
}

func (p prober) probe(ctx context.Context, running processes, unreachable []Address) error {
	if err := p.identity(ctx, running); err != nil {
		return err
	}
	for _, probe := range []func(context.Context) error{p.sudoAndDoas, p.su, p.setuid, p.policy, p.sockets} {
		if err := probe(ctx); err != nil {
			return err
		}
	}
	return p.network(ctx, unreachable)
}

// identity looks at the agent's real processes as well as its own, since an entrypoint may give them
// what the engine gives no new one.
func (p prober) identity(ctx context.Context, running processes) error {
	output, err := p.sh.run(ctx, `while IFS= read -r line; do printf '%s\n' "$line"; done </proc/$$/status`)
	if err != nil {
		return err
	}
	own := parseStatus(output)
	agent := p.facts.Agent
	if len(own) != 1 {
		return cannotObserve("/proc does not show the probe's own process", "leave /proc as the engine mounts it")
	}
	uids := own[0].uids
	groups := own[0].groups
	capabilities := own[0].capabilities
	confined := own[0].noNewPrivileges
	var roots []string
	for _, other := range running {
		switch {
		case other.uid() == agent.UID:
			uids = slices.Concat(uids, other.uids)
			groups = slices.Concat(groups, other.groups)
			capabilities |= other.capabilities
			confined = confined && other.noNewPrivileges
		case other.isRoot():
			roots = append(roots, other.name)
		}
	}
	if p.compare("uid", "", strconv.Itoa(agent.UID), joinIDs(uids)) {
		answer := lint.Unknown
		if slices.Contains(uids, 0) {
			answer = lint.Yes
		}
		p.sawRoot(answer, "the agent's processes have the uids "+joinIDs(uids))
	}
	// A process that began before its account joined a group rightly lacks it.
	extra := slices.ContainsFunc(groups, func(gid int) bool { return !slices.Contains(agent.GIDs, gid) })
	p.add(lint.Observation{Probe: "groups", Expected: joinIDs(agent.GIDs), Seen: joinIDs(groups), Fails: extra})
	if extra {
		p.sawRoot(lint.Unknown, "the agent has a group that was not judged")
	}
	expected := none
	seen := none
	c := p.facts.Launch
	if c.Engine.Podman && (len(c.CapAdd) > 0 || c.Privileged.Value) {
		expected = unknown
	}
	if capabilities != 0 {
		seen = fmt.Sprintf("%#x", capabilities)
	}
	if p.compare("capabilities", "", expected, seen) {
		p.sawRoot(lint.Unknown, "the agent has capabilities that were not judged")
	}
	expected = unknown // An engine may set it for all its containers.
	if p.facts.Process.NoNewPrivileges {
		expected = yes
	}
	if p.compare("no-new-privileges", "", expected, yesOrNo(confined)) {
		p.sawRoot(lint.Unknown, "no-new-privileges is not in force")
	}
	slices.Sort(roots)
	p.compare("root-processes", "", unknown, cmp.Or(strings.Join(slices.Compact(roots), ", "), none))
	return nil
}

func joinIDs(ids []int) string {
	return strings.Trim(fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(ids)))), "[]")
}

// policyFiles returns each guarded file, and each directory above one.
func (p prober) policyFiles() []*rootfs.File {
	var files []*rootfs.File
	for _, name := range p.facts.Guarded() {
		for ; ; name = path.Dir(name) {
			if f := p.facts.Tree.Stat(name); f != nil && !slices.Contains(files, f) {
				files = append(files, f)
			}
			if name == "/" {
				break
			}
		}
	}
	return files
}

// policy asks the kernel for access, and opens nothing. An owner can always give itself the right to write.
func (p prober) policy(ctx context.Context) error {
	mounts, err := p.sh.run(ctx, `while read -r _ _ _ _ target options _; do
		printf '%s %s\n' "$target" "${options%%,*}"
	done </proc/$$/mountinfo`)
	if err != nil {
		return err
	}
	agent := p.facts.Credentials()
	for files := range slices.Chunk(p.policyFiles(), 200) {
		var names []string
		for _, f := range files {
			names = append(names, f.Path())
		}
		answers, err := p.sh.run(ctx, `for f; do if [ -w "$f" ] || [ -O "$f" ]; then printf y; else printf n; fi; done`,
			names...)
		if err != nil {
			return err
		}
		if len(answers) != len(files) {
			return cannotObserve("the shell's test command does not work", "install a POSIX shell as /bin/sh")
		}
		for i, f := range files {
			readOnly := isReadOnly(mounts, names[i])
			writable := answers[i] == 'y' && !readOnly
			expected := yesOrNo(!f.ReadOnly() && (f.UID == agent.UID || f.Permits(agent, rootfs.Write)) &&
				p.facts.Tree.Reaches(agent, f))
			if expected == yes && f.Origin.Layer < 0 { // The check assumes the worst of a mount.
				expected = unknown
			}
			if p.compare("writable", names[i], expected, yesOrNo(writable)) && writable {
				p.sawPolicy(lint.Yes, "the agent can write "+names[i])
			}
			if p.compare("read-only", names[i], yesOrNo(f.ReadOnly()), yesOrNo(readOnly)) && !readOnly {
				p.sawPolicy(lint.Unknown, names[i]+" is not mounted read-only")
			}
		}
	}
	return nil
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// isReadOnly goes by the deepest mount around a path. Of two at one place, the later covers the earlier.
func isReadOnly(mounts, name string) (readOnly bool) {
	var deepest string
	for line := range strings.Lines(mounts) {
		target, mode, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		target = mountEscapes.Replace(target)
		if len(target) >= len(deepest) && rootfs.Within(name, target) {
			deepest = target
			readOnly = mode == "ro"
		}
	}
	return readOnly
}
