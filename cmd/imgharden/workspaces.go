package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/runner"
	"github.com/imgharden/imgharden/internal/cli/sandbox"
)

// An agentsAction does the work of one command on the agents of this checkout.
type agentsAction func(ctx context.Context, out io.Writer, agents []*runner.Agent) error

func newWorkspaceCommands() []*cobra.Command {
	var force bool
	remove := onAgents(&cobra.Command{
		Use:   "rm NAME...",
		Short: "Remove agents' workspaces and homes, unless they hold unfetched work",
		Args:  cobra.MinimumNArgs(1),
	}, each(func(ctx context.Context, a *runner.Agent) ([]string, error) {
		return []string{"removed"}, a.Remove(ctx, force)
	}))
	remove.Flags().BoolVar(&force, "force", false, "remove them even so")
	return []*cobra.Command{
		onAgents(&cobra.Command{
			Use:   "fetch [NAME...]",
			Short: "Bring the agents' commits into this checkout",
			Long: `Fetch brings each agent's branches into this checkout, as the remote branches NAME/BRANCH.
It merges nothing. Read the commits before you do: they can change what your tools run.`,
		}, withWorkspaces(each(fetch))),
		onAgents(&cobra.Command{
			Use:   "push [NAME...]",
			Short: "Hand your current branch to the agents",
			Long: `Push hands your current branch to each agent, also to one that is running. Each start does the same.
It does not touch the workspace: the agent merges with git pull ` + sandbox.SourceTarget + `.`,
		}, withWorkspaces(each(func(ctx context.Context, a *runner.Agent) ([]string, error) {
			return []string{"git pull " + sandbox.SourceTarget + " in its sandbox merges your commits"}, a.Push(ctx)
		}))),
		onAgents(&cobra.Command{Use: "ls [NAME...]", Short: "List this checkout's agents and their unfetched work"}, listAgents),
		remove,
	}
}

func onAgents(cmd *cobra.Command, act agentsAction) *cobra.Command {
	var image, file string
	cmd.Flags().StringVar(&image, "image", "", "the `IMAGE` whose git reads the workspace (default: the agent's last)")
	cmd.Flags().StringVar(&file, "agents", "", "`FILE` that names each agent's image")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		entries, err := readEntries(file)
		if err != nil {
			return err
		}
		engine, err := runner.FindEngine(cmd.Context())
		if err != nil {
			return err
		}
		agents, err := engine.Agents(cmd.Context(), runner.CheckoutOf("."), names...)
		if err != nil {
			return err
		}
		for _, a := range agents {
			if i := slices.IndexFunc(entries, func(e sandbox.Entry) bool { return e.Name == a.Name }); i >= 0 {
				a.Image = entries[i].Image
			}
			a.Image = cmp.Or(image, a.Image)
		}
		return act(cmd.Context(), cmd.OutOrStdout(), agents)
	}
	return cmd
}

func readEntries(file string) ([]sandbox.Entry, error) {
	if file == "" {
		return nil, nil
	}
	content, err := userfile.Read(file, nil)
	if err != nil {
		return nil, fmt.Errorf("--agents: %w", err)
	}
	return sandbox.ParseAgents(file, content)
}

// withWorkspaces leaves out the agents that have only a home.
func withWorkspaces(act agentsAction) agentsAction {
	return func(ctx context.Context, out io.Writer, agents []*runner.Agent) error {
		agents = slices.DeleteFunc(agents, func(a *runner.Agent) bool { return !a.HasWorkspace() })
		if len(agents) == 0 {
			return fault.WithHint(errors.New("no agent works on a copy of this checkout"), "start one here with imgharden run")
		}
		return act(ctx, out, agents)
	}
}

// each prints what a step says of each agent. One that fails does not keep the others from their turn.
func each(step func(context.Context, *runner.Agent) ([]string, error)) agentsAction {
	return func(ctx context.Context, out io.Writer, agents []*runner.Agent) (failure error) {
		for _, a := range agents {
			lines, err := step(ctx, a)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				printError(os.Stderr, failureOf("", err))
				failure = exitUnfinished
				continue
			}
			for _, line := range lines {
				fmt.Fprintln(out, report.Safe(a.Name+": "+line))
			}
		}
		return failure
	}
}

func fetch(ctx context.Context, a *runner.Agent) ([]string, error) {
	lines, err := a.Fetch(ctx)
	if len(lines) == 0 {
		lines = []string{"no new commits"}
	}
	return lines, err
}

func listAgents(ctx context.Context, out io.Writer, agents []*runner.Agent) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "AGENT\tIMAGE\tSTATE\tWORK")
	for _, a := range agents {
		runs, err := a.Runs(ctx)
		if err != nil {
			return err
		}
		state := "stopped"
		if runs {
			state = "running"
		}
		work, err := a.Unfetched(ctx)
		switch {
		case err != nil:
			work = []string{"unknown: " + err.Error()}
		case !a.HasWorkspace():
			work = []string{"no workspace"}
		case len(work) == 0:
			work = []string{"all fetched"}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", a.Name, report.Safe(cmp.Or(a.Image, "unknown")), state, report.Safe(strings.Join(work, ", ")))
	}
	return table.Flush()
}
