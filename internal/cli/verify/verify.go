// Package verify holds a check against a running container.
//
// A check is a model: it reads files and predicts. This package asks the kernel and the real sudo the
// same questions, as the agent's account, and reports where the two disagree. It is the only part of
// imgharden that runs anything. The check comes first, since it says which programs are safe to ask.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint"
)

// DefaultTimeout is how long start-up may take, unless the user says otherwise.
const DefaultTimeout = 30 * time.Second

// ErrCannotObserve reports a container that could be checked, but not probed.
var ErrCannotObserve = errors.New("cannot observe")

func cannotObserve(why, hint string) error {
	return fault.WithHint(fmt.Errorf("%w: %s", ErrCannotObserve, why), "%s", hint)
}

// A Verifier observes containers with one set of options.
type Verifier struct {
	Engine *engine.Client
	Rules  []*lint.Rule
	Lint   lint.Options
	Images transport.Options
	// Timeout bounds the wait for an image to start.
	Timeout time.Duration
	// Unreachable lists the hosts to which the agent must fail to connect. No other is tried.
	Unreachable []Address
	// Command, if set, takes the place of the command of the image or its launch.
	Command []string
	// Network, if set, names the engine's network that a throwaway container joins, whatever its launch says.
	Network string
}

// Verify observes what an argument names. An image is started as a launch says, unless that is nil.
// With [ErrCannotObserve], the result still holds the check.
func (v Verifier) Verify(ctx context.Context, argument string, l *lint.Launch) (lint.Result, error) {
	target := lint.Target{Name: argument}
	image := argument
	name, isContainer := targets.ContainerName(argument)
	var container *launch.Container
	if isContainer {
		var err error
		container, err = targets.ReadContainer(ctx, v.Engine, name)
		if err != nil {
			return lint.Result{}, err
		}
		image = "docker-daemon:" + container.ImageID
	} else if !targets.IsImage(argument) {
		return lint.Result{}, fault.WithHint(errors.New("verify takes an image, a compose file, a devcontainer.json or container:NAME"),
			"build or start what the file describes, and name that")
	}
	source, err := targets.Open(ctx, image, v.Images, &target)
	if err != nil {
		return lint.Result{}, err
	}
	defer source.Close()
	if target.Index != nil && v.Lint.Platform == nil {
		v.Lint.Platform, err = v.Engine.Platform(ctx)
		if err != nil {
			return lint.Result{}, err
		}
	}
	if isContainer {
		return v.observe(ctx, target, container)
	}
	target.Launch = l
	seen, err := v.start(ctx, target, source.EngineID, false)
	return seen.Result, err
}

// A model is a check, with the facts behind it for the account that fares worst.
type model struct {
	lint.Result
	facts *inspect.Subject
}

// check judges an image, in a container or else under the target's own launch.
func (v Verifier) check(ctx context.Context, target lint.Target, container *launch.Container) (model, error) {
	if container != nil {
		target.Launch = &lint.Launch{}
		inspect.SetLaunch(target.Launch, container)
	}
	facts := inspect.AskForFacts(&target)
	report, err := lint.Check(ctx, target, v.Rules, v.Lint)
	if err != nil {
		return model{}, err
	}
	result := report.Targets[0]
	return model{result, facts.Of(result.Agent.UID)}, nil
}

func (v Verifier) observe(ctx context.Context, target lint.Target, container *launch.Container) (lint.Result, error) {
	m, err := v.check(ctx, target, container)
	if err != nil {
		return lint.Result{}, err
	}
	state, err := v.Engine.State(ctx, container.Alias)
	if err != nil {
		return lint.Result{}, err
	}
	if !state.Runs() {
		return m.Result, cannotObserve("the container is "+state.Status, "start it; check reads one that does not run")
	}
	sh, err := v.shellIn(container.Alias, m.facts)
	if err != nil {
		return m.Result, err
	}
	running, err := sh.processes(ctx)
	if err != nil {
		return m.Result, err
	}
	m, err = v.settle(ctx, target, container, m, running)
	if err != nil {
		return lint.Result{}, err
	}
	if m.facts.Agent.UID == 0 { // There is no program that root could not change, and nothing left to ask.
		m.add(lint.Observation{Probe: "uid", Expected: "0", Seen: "0", Fails: true})
		return m.Result, nil
	}
	sh, err = v.shellIn(container.Alias, m.facts)
	if err != nil {
		return m.Result, err
	}
	err = prober{sh, &m}.probe(ctx, running, v.Unreachable)
	m.requireClosed()
	return m.Result, err
}

// settle takes the agent's account from the processes, if the check could not follow root's part of
// start-up and that part is over. It clears no doubt about that part: the next start may read what this one did not.
func (v Verifier) settle(
	ctx context.Context, target lint.Target, container *launch.Container, m model, running processes,
) (model, error) {
	uid, handedOn := running.receiver()
	if !handedOn || m.facts.Starter.UID != 0 || m.facts.Agent.UID != 0 || v.Lint.User != "" {
		return m, nil
	}
	v.Lint.User = strconv.Itoa(uid)
	return v.check(ctx, target, container)
}

// worsenedBy returns the check with what a container showed besides.
func (m model) worsenedBy(live lint.Result) lint.Result {
	rank := map[lint.Answer]int{lint.No: 0, lint.Unknown: 1, lint.Yes: 2}
	if rank[live.Verdict.CanBecomeRoot] > rank[m.Verdict.CanBecomeRoot] {
		m.Verdict.CanBecomeRoot = live.Verdict.CanBecomeRoot
		m.Verdict.RootReason = live.Verdict.RootReason
		m.RootPath = live.RootPath
	}
	if rank[live.Verdict.CanChangePolicy] > rank[m.Verdict.CanChangePolicy] {
		m.Verdict.CanChangePolicy = live.Verdict.CanChangePolicy
		m.Verdict.PolicyReason = live.Verdict.PolicyReason
	}
	own := m.Findings
	m.Findings = slices.Clone(own)
	for _, f := range live.Findings {
		// A finding about a setting has no place in a container, and the check has it at its line.
		known := func(other lint.Finding) bool {
			return other.Fingerprint == f.Fingerprint && other.Severity >= f.Severity || f.Path == "" &&
				!f.AfterStart && other.Rule == f.Rule
		}
		if !slices.ContainsFunc(own, known) && (f.AfterStart || f.Severity > lint.Low) {
			m.Findings = append(m.Findings, f)
		}
	}
	slices.SortStableFunc(m.Findings, func(a, b lint.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	m.Notes = slices.Clone(m.Notes)
	for _, note := range live.Notes {
		if !slices.Contains(m.Notes, note) {
			m.Notes = append(m.Notes, note)
		}
	}
	m.Observed = live.Observed
	if !slices.ContainsFunc(m.Observed, func(o lint.Observation) bool { return o.Probe == "verdict" }) && m.Agent.UID != 0 {
		m.requireClosed()
	}
	return m.Result
}

// requireClosed fails a way to root or to the policy even if its findings are ignored.
func (m *model) requireClosed() {
	if m.Verdict.CanBecomeRoot == lint.Yes || m.Verdict.CanChangePolicy == lint.Yes {
		m.add(lint.Observation{Probe: "verdict", Expected: "closed", Seen: "open", Fails: true})
	}
}
