package verify

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/lint"
)

const (
	startProbe = "starts"
	// Start-up is over once the processes have stayed the same for quietTime.
	quietTime = 2 * time.Second
	pollTime  = 250 * time.Millisecond
)

var errFinished = cannotObserve("the container ends by itself, even with a shell as its command",
	"start it so that it stays, and verify container:NAME")

// start observes an image in a throwaway container. If the engine does not have it, id is empty.
func (v Verifier) start(ctx context.Context, target lint.Target, id string) (_ lint.Result, err error) {
	m, err := v.check(ctx, target, nil)
	if err != nil {
		return lint.Result{}, err
	}
	if id == "" {
		id = "localhost/imgharden-verify:" + strings.ToLower(rand.Text())
		if err := v.load(ctx, target, id); err != nil {
			return lint.Result{}, err
		}
		defer func() { err = errors.Join(err, v.Engine.Untag(ctx, id)) }()
	}
	var command []string
	if process := m.facts.Process; len(process.Entrypoint)+len(process.Command) == 0 {
		command = []string{"/bin/sh"}
	}
	result, err := v.startOnce(ctx, target, m, id, command)
	if errors.Is(err, errFinished) && m.facts.Tree.Stat("/bin/sh") != nil {
		// The image's own command does its work and ends, so a shell has to keep the container.
		result, err = v.startOnce(ctx, target, m, id, []string{"/bin/sh"})
		if _, failed := startFailure(result); failed {
			return m.Result, errFinished
		}
	}
	return result, err
}

func (v Verifier) load(ctx context.Context, target lint.Target, name string) error {
	v.Images.Platform = v.Lint.Platform
	destination, err := transport.ParseDestination("docker-daemon:"+name, nil, v.Images)
	if err != nil {
		return err
	}
	var artifact oci.Artifact = target.Image
	if target.Index != nil {
		artifact = target.Index
	}
	_, err = destination.Write(ctx, artifact)
	return err
}

func (v Verifier) startOnce(
	ctx context.Context, target lint.Target, m model, image string, command []string,
) (_ lint.Result, err error) {
	id, err := v.Engine.Create(ctx, image, command)
	if err != nil {
		return lint.Result{}, err
	}
	defer func() {
		if failure := v.Engine.Remove(ctx, id); failure != nil {
			err = fmt.Errorf("the container %.12s is left behind: %w", id, failure)
		}
	}()
	if err := v.Engine.Start(ctx, id); err != nil {
		return m.notStarted(err.Error()), ctx.Err()
	}
	atRest, late := v.await(ctx, id, m)
	if name, ok := atRest.asksForPassword(); ok {
		return m.notStarted(name + " waits for a password"), nil
	}
	var result lint.Result
	container, err := targets.ReadContainer(ctx, v.Engine, id)
	if err != nil {
		return lint.Result{}, err
	}
	state, err := v.Engine.State(ctx, id)
	var failure error
	if err == nil && state.Runs() {
		result, failure = v.observe(ctx, target, container)
		state, err = v.Engine.State(ctx, id) // It may have ended meanwhile.
	}
	switch {
	case err != nil:
		return lint.Result{}, err
	case !state.Runs() && state.ExitCode == 0:
		return m.Result, errFinished
	case !state.Runs():
		return m.notStarted(fmt.Sprintf("it exits with %d after %.200q", state.ExitCode, v.Engine.LastLine(ctx, id))), nil
	case late:
		result.Notes = append(result.Notes, fmt.Sprintf("start-up had not come to rest after %s; --timeout waits longer", v.Timeout))
	}
	// The throwaway's launch says nothing of the user's, so the host stays unjudged.
	result.Verdict.CanReachHost = m.Verdict.CanReachHost
	result.Verdict.HostReason = m.Verdict.HostReason
	result.Verdict.Launched = m.Verdict.Launched
	result.Observed = slices.Insert(result.Observed, 0, lint.Observation{Probe: startProbe, Expected: yes, Seen: yes})
	return result, failure
}

func (m model) notStarted(why string) lint.Result {
	m.compare(startProbe, "", yes, "no: "+why)
	return m.Result
}

// startFailure returns what was seen of an image that did not start.
func startFailure(r lint.Result) (seen string, failed bool) {
	if len(r.Observed) > 0 && r.Observed[0].Probe == startProbe {
		return r.Observed[0].Seen, r.Observed[0].Fails
	}
	return "", false
}

// await waits until the container has come to rest or ended. It returns the processes at rest,
// or reports that time ran out first.
func (v Verifier) await(ctx context.Context, id string, m model) (atRest processes, late bool) {
	sh, noShell := v.shellIn(id, m.facts)
	// Root's part of start-up may sleep for long before it acts. An image that simply runs as root has none.
	mayHandOn := len(m.facts.Process.Entrypoint) > 0 || m.facts.Agent.UID != 0
	var last processes
	deadline, since := time.Now().Add(v.Timeout), time.Now()
	for time.Now().Before(deadline) {
		select {
		case <-ctx.Done():
			return nil, false
		case <-time.After(pollTime):
		}
		if state, err := v.Engine.State(ctx, id); err != nil || !state.Runs() {
			return nil, false
		}
		var running processes
		if noShell == nil {
			running, _ = sh.processes(ctx) // The observation proper reports a fault that lasts.
		}
		same := func(a, b process) bool { return a.pid == b.pid && a.name == b.name && a.uid() == b.uid() }
		_, stuck := running.asksForPassword()
		if !slices.EqualFunc(running, last, same) || mayHandOn && running.rootIsBusy() && !stuck {
			last, since = running, time.Now()
		} else if time.Since(since) >= quietTime {
			return running, false
		}
	}
	return nil, true
}
