package runner

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/term"
)

// attach creates the agent's container, and stays with it until it ends.
func (r Run) attach(ctx context.Context, flags []string) (int, error) {
	flags = append(flags, r.label())
	// The first process of a container ignores each signal that it does not handle, so an init comes before it.
	// Podman has one only if a further package is installed.
	hasInit := true
	err := r.Engine.create(ctx, r.ID, r.Agent, append(flags, "--init")...)
	if err != nil && r.Engine.Podman {
		hasInit = false
		err = r.Engine.create(ctx, r.ID, r.Agent, flags...)
	}
	if err != nil {
		return 0, err
	}

	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	args := []string{"start", "--attach", "--interactive", r.ID}
	if r.Agent.TTY { // The usual keys start with one that agents use, and to detach would end this one.
		args = append(args, "--detach-keys=ctrl-^,ctrl-^,ctrl-^")
	}
	cmd := exec.Command(r.Engine.program, args...)
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	// Only the foreground can read a terminal. The engine's command then hears its keys, and passes them on.
	inForeground := term.IsTerminal(int(os.Stdin.Fd()))
	if !inForeground {
		detach(cmd)
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	running, ended := context.WithCancel(context.WithoutCancel(ctx))
	defer ended()
	go r.forward(running, signals, inForeground && !r.Agent.TTY, hasInit)

	err = cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// forward passes signals on to the container. Without an init, a second one ends it.
func (r Run) forward(ctx context.Context, signals <-chan os.Signal, keysArrive, hasInit bool) {
	for count := 0; ; count++ {
		var number syscall.Signal
		select {
		case <-ctx.Done():
			return
		case received := <-signals:
			number, _ = received.(syscall.Signal) // No other kind was asked for.
		}
		if count > 0 && !hasInit {
			number = syscall.SIGKILL
		}
		if keysArrive && (number == syscall.SIGINT || number == syscall.SIGQUIT) {
			continue
		}
		for ctx.Err() == nil { // The container may still be starting.
			if _, err := r.Engine.do(ctx, nil, "kill", "--signal", strconv.Itoa(int(number)), r.ID); err == nil {
				break
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
}
