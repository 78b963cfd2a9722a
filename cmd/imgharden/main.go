// Imgharden lints and hardens OCI images for coding agents.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/secret"
)

// version is set by the release build.
var version string

// An exitCode ends a command that has already said all there is to say.
type exitCode int

const (
	exitFindings   exitCode = 1
	exitUnfinished exitCode = 2
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() {
	tuneCollector()
	logrus.SetOutput(io.Discard) // The compose loader logs remarks on style, some with values in them.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// The first signal lets the run clean up. A second one ends it at once.
	context.AfterFunc(ctx, stop)

	root := newRootCommand()
	accepted := false
	root.PersistentPreRun = func(*cobra.Command, []string) { accepted = true }
	cmd, err := root.ExecuteContextC(ctx)
	code, said := errors.AsType[exitCode](err)
	if err != nil && !said {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		} else if !accepted {
			err = fault.WithHint(err, "see %s --help", cmd.CommandPath())
		}
		printError(os.Stderr, failureOf("", err))
		code = exitUnfinished
	}
	os.Exit(int(code))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "imgharden",
		Short: "Lint and harden OCI images for coding agents",
		Long: `imgharden answers two questions about a coding agent's container: can the agent become root,
and can it change the policy that limits its tools? It shows how, finds secrets in every layer,
and writes an image in which the answers are no.

Exit codes: 0 passed, 1 findings at or above --fail-on, 2 could not finish.`,
		Example: `  imgharden check agent:latest
  imgharden fix agent:latest --deny web
  imgharden run agent:latest --deny web -- claude`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(os.Stdout)
	root.Args = rejectUnknownCommand
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		// A CI job whose arguments got lost must not pass.
		cmd.SetOut(os.Stderr)
		return errors.Join(cmd.Help(), exitUnfinished)
	}
	cobra.EnableCommandSorting = false
	addCommands(root, "Check and repair", newCheckCommand(), newFixCommand(), newVerifyCommand(), newRulesCommand())
	addCommands(root, "Run agents", append([]*cobra.Command{newRunCommand(), newSandboxCommand()}, newWorkspaceCommands()...)...)
	root.AddCommand(newLimitsTopic())
	groupHelp(root)
	return root
}

func rejectUnknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, cmd := range root.Commands() {
		if cmd.IsAvailableCommand() && cmd.Name() != "completion" {
			names = append(names, cmd.Name())
		}
	}
	return fault.WithHint(fmt.Errorf("unknown command %q", args[0]), "%s", suggest.Hint(args[0], names))
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func failureOf(target string, err error) report.Failure {
	return report.Failure{Target: secret.Mask(target), Error: secret.Mask(err.Error()), Hint: secret.Mask(fault.Hint(err))}
}

func printError(w io.Writer, f report.Failure) {
	if f.Target != "" {
		f.Error = f.Target + ": " + f.Error
	}
	fmt.Fprintln(w, "imgharden: error:", report.Safe(f.Error))
	if f.Hint != "" {
		fmt.Fprintln(w, "imgharden: hint:", report.Safe(f.Hint))
	}
}
