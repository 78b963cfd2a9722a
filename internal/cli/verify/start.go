package verify

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
)

const (
	startProbe = "starts"
	// Start-up is over once the processes have stayed the same for quietTime.
	quietTime = 2 * time.Second
	pollTime  = 250 * time.Millisecond
	// mainStep is what a failure calls the container's own process.
	mainStep = "it"
)

var errFinished = cannotObserve("the container ends by itself, even with a shell as its command",
	"give a command that stays after --, or start it yourself and verify container:NAME")

// A sighting is what came of starting an image.
type sighting struct {
	lint.Result
	// failure is nil if it started.
	failure *failure
	// output is all that start-up printed.
	output string
	// unfinished names a step that had not ended when time ran out.
	unfinished string
	// pending says why the container, although it still ran then, was not seen to have started.
	pending string
}

// A starter starts one image in throwaway containers.
type starter struct {
	Verifier
	// model is the check of the target as the user gave it.
	model
	target lint.Target
	// image is its name in the engine.
	image string
	// thorough also runs the steps that a start may leave out.
	thorough bool
}

// A variant is one way to keep the container. The zero value changes nothing.
type variant struct {
	command []string
	// standIns are the programs whose place a shell takes.
	standIns []*rootfs.File
}

// start observes an image in a throwaway container. If the engine does not have it, id is empty.
func (v Verifier) start(ctx context.Context, target lint.Target, id string, thorough bool) (_ sighting, err error) {
	m, err := v.check(ctx, target, nil)
	if err != nil {
		return sighting{}, err
	}
	if id == "" {
		id = "localhost/imgharden-verify:" + strings.ToLower(rand.Text())
		if err := v.load(ctx, target, id); err != nil {
			return sighting{}, err
		}
		defer func() { err = errors.Join(err, v.Engine.Untag(ctx, id)) }()
	}
	s := &starter{Verifier: v, model: m, target: target, image: id, thorough: thorough}
	first := variant{command: v.Command}
	if process := m.facts.Process; v.Command == nil && len(process.Entrypoint)+len(process.Command) == 0 {
		first.command = []string{"/bin/sh"}
	}
	seen, err := s.startOnce(ctx, first)
	finished := errors.Is(err, errFinished)
	offline := err == nil && seen.failure != nil && seen.failure.step == mainStep &&
		lacksNetwork.MatchString(plain(seen.output))
	if !finished && !offline || m.facts.Tree.Stat("/bin/sh") == nil {
		return seen, err
	}
	for _, other := range s.withoutTheAgent(finished) {
		kept, err := s.startOnce(ctx, other)
		if errors.Is(err, errFinished) || kept.failure != nil && kept.failure.step == mainStep {
			continue
		}
		if offline {
			kept.Notes = append(kept.Notes, "the agent exits without a network, so a shell took its place")
		}
		kept.output += seen.output
		return kept, err
	}
	return seen, err
}

// withoutTheAgent returns the ways in which a shell can keep a container whose agent ends. If one stays,
// all of start-up before the agent has worked. Any command that has finished its work may give way too.
func (s *starter) withoutTheAgent(finished bool) (variants []variant) {
	var programs []*rootfs.File
	for _, policy := range s.facts.Policies {
		for _, install := range policy.Installs {
			if f := s.facts.Tree.Stat(install.Program); f != nil && f.Mode.IsRegular() && !f.ReadOnly() {
				programs = append(programs, f)
			}
		}
	}
	isAgent := func(word string) bool {
		return slices.ContainsFunc(agent.All(), func(a *agent.Agent) bool { return a.Name == path.Base(word) })
	}
	process := s.facts.Process
	shell := variant{command: []string{"/bin/sh"}}
	command := s.Command
	if command == nil {
		command = process.Command
	}
	// An agent that is the entrypoint would take the name of the shell for a prompt.
	asCommand := len(command) > 0 && isAgent(command[0])
	if asCommand {
		variants = append(variants, shell)
	}
	// A command of the user's that has finished was no agent, or it would have given way above.
	if len(programs) > 0 && (!finished || s.Command == nil || slices.ContainsFunc(process.Entrypoint, isAgent)) {
		variants = append(variants, variant{command: s.Command, standIns: programs})
	}
	if finished && !asCommand && !slices.ContainsFunc(process.Entrypoint, isAgent) {
		variants = append(variants, shell)
	}
	return variants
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

func (s *starter) startOnce(ctx context.Context, how variant) (seen sighting, err error) {
	var named *launch.Container
	if s.target.Launch != nil {
		named = inspect.LaunchOf(s.target.Launch)
	}
	t := throwawayFor(named)
	t.config.Image = s.image
	if s.Network != "" {
		t.host.NetworkMode = container.NetworkMode(s.Network)
	}
	if how.command != nil {
		t.config.Cmd = how.command
	}
	id, err := s.Engine.Create(ctx, t.config, t.host)
	if err != nil {
		return sighting{}, err
	}
	defer func() {
		if failure := s.Engine.Remove(ctx, id); failure != nil {
			err = fmt.Errorf("the container %.12s is left behind: %w", id, failure)
		}
	}()
	if err := s.putFiles(ctx, id, t.copies, how.standIns); err != nil {
		return sighting{}, err
	}
	seen.Result = s.Result
	seen.Notes = slices.Clone(s.Notes)
	err = s.watch(ctx, id, t.idle, &seen)
	if named == nil && seen.failure != nil {
		t.note("if it needs a variable, a mount or a capability, give its launch with --launch FILE, or a run command after --")
	}
	if t.host.NetworkMode == "" && (t.lostNetwork || seen.failure != nil) {
		t.note("it was started with no network; --network NAME gives it one")
	}
	for _, note := range t.notes {
		seen.Notes = append(seen.Notes, secret.Mask(note))
	}
	if seen.unfinished != "" {
		seen.Notes = append(seen.Notes, fmt.Sprintf("%s was still running after %s; --timeout waits longer",
			seen.unfinished, s.Timeout))
	}
	starts := lint.Observation{Probe: startProbe, Expected: yes, Seen: yes}
	switch {
	case seen.failure != nil:
		starts.Seen = secret.Mask("no: " + seen.failure.String())
		starts.Fails = true
	case seen.pending != "":
		starts.Seen = unknown + ": " + seen.pending
	}
	if !errors.Is(err, errFinished) {
		seen.Observed = slices.Insert(seen.Observed, 0, starts)
	}
	return seen, err
}

func (s *starter) putFiles(ctx context.Context, id string, copies []launch.Mount, standIns []*rootfs.File) error {
	for _, m := range copies {
		if err := s.Engine.Put(ctx, id, tar.Header{Name: m.Target, Mode: 0o444}, m.Content); err != nil {
			return err
		}
	}
	for _, f := range standIns {
		// A script must be readable, where a program need not.
		header := tar.Header{Name: f.Path(), Mode: int64(f.Mode.Perm() | 0o444), Uid: f.UID, Gid: f.GID}
		if err := s.Engine.Put(ctx, id, header, standIn); err != nil {
			return err
		}
	}
	return nil
}

// standIn stays as an agent would, but answers a script that only asks for the version or changes a setting.
const standIn = `#!/bin/sh
case $1 in -v | -V | --version | config | mcp | plugin | update | install) exit 0 ;; esac
exec /bin/sh
`

// watch starts a container, runs the commands that follow, and observes what they leave.
func (s *starter) watch(ctx context.Context, id string, idle bool, seen *sighting) error {
	if err := s.Engine.Start(ctx, id); err != nil {
		seen.failure = &failure{step: "the engine", how: "refuses", output: strings.ReplaceAll(err.Error(), id, "")}
		return ctx.Err()
	}
	running, late := s.await(ctx, id, idle)
	if late {
		seen.unfinished = "start-up"
		if s.facts.Agent.UID != 0 && !running.has(s.facts.Agent.UID) {
			seen.pending = "root had not handed the container to the agent"
		}
	} else if name, ok := running.asksForPassword(); ok {
		seen.failure = &failure{step: name, how: "waits for a password"}
		return nil
	}
	state, err := s.Engine.State(ctx, id)
	var observing error
	if err == nil && state.Runs() {
		observing = s.runHooks(ctx, id, seen)
		if observing == nil {
			seen.Result, observing = s.observeStarted(ctx, id)
		}
		state, err = s.Engine.State(ctx, id) // It may have ended meanwhile.
	}
	if err != nil {
		return err
	}
	log := s.Engine.Log(ctx, id)
	seen.output += log
	if state.Runs() {
		return observing
	}
	seen.Result = s.Result
	if state.ExitCode == 0 {
		return errFinished
	}
	seen.failure = &failure{step: mainStep, how: fmt.Sprint("exits with ", state.ExitCode), output: log}
	return nil
}

// observeStarted adds what a container shows to the check of the target. The container may lack some of
// the launch, and may have another command, so it can only make the answers worse.
func (s *starter) observeStarted(ctx context.Context, id string) (lint.Result, error) {
	started, err := targets.ReadContainer(ctx, s.Engine, id)
	if err != nil {
		return s.Result, err
	}
	v := s.Verifier
	if s.facts.Launch != nil && s.facts.Process.RemoteUser != "" && v.Lint.User == "" {
		v.Lint.User = strconv.Itoa(s.facts.Agent.UID) // The engine's record does not have that user.
	}
	live, observing := v.observe(ctx, s.target, started)
	if live.Agent == nil {
		return s.Result, observing
	}
	checked := s.model
	if live.Agent.UID != 0 && checked.Agent.UID == 0 { // Only the processes showed who gets the container.
		v.Lint.User = strconv.Itoa(live.Agent.UID)
		checked, err = v.check(ctx, s.target, nil)
		if err != nil {
			return s.Result, err
		}
	}
	return checked.worsenedBy(live), observing
}

// await waits until the container has come to rest or ended. It returns the last processes that
// it saw, and whether time ran out first.
func (s *starter) await(ctx context.Context, id string, idle bool) (last processes, late bool) {
	sh, noShell := s.shellIn(id, s.facts)
	// Root's part of start-up may sleep for long before it acts. An image that simply runs as root has none.
	mayHandOn := !idle && (len(s.facts.Process.Entrypoint) > 0 || s.facts.Agent.UID != 0)
	deadline := time.Now().Add(s.Timeout)
	since := time.Now()
	for time.Now().Before(deadline) {
		select {
		case <-ctx.Done():
			return nil, false
		case <-time.After(pollTime):
		}
		if state, err := s.Engine.State(ctx, id); err != nil || !state.Runs() {
			return nil, false
		}
		var running processes
		if noShell == nil {
			running, _ = sh.processes(ctx) // The observation proper reports a fault that lasts.
		}
		same := func(a, b process) bool { return a.pid == b.pid && a.name == b.name && a.uid() == b.uid() }
		_, stuck := running.asksForPassword()
		if !slices.EqualFunc(running, last, same) || mayHandOn && running.rootIsBusy() && !stuck {
			last = running
			since = time.Now()
		} else if time.Since(since) >= quietTime {
			return running, false
		}
	}
	return last, true
}
