package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/imgharden/imgharden/internal/cli/sandbox"
)

type sandboxFlags struct {
	settings
	options sandbox.Options
}

func newSandboxCommand() *cobra.Command {
	var f sandboxFlags
	cmd := &cobra.Command{
		Use:   "sandbox IMAGE... [-- COMMAND]",
		Short: "Print a closed way to start one or more agents",
		Long: `Sandbox prints a closed way to start each image, and starts nothing itself.

The agent runs as its own account, with no capabilities, no way to gain privileges, a read-only
root and a read-only policy. Several images become several agents that cannot reach one another.`,
		Example: `  imgharden sandbox agent:latest --workspace . --deny web,mcp -- claude
  imgharden sandbox writer reviewer --format compose --allow-host api.anthropic.com > compose.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || cmd.ArgsLenAtDash() == 0 {
				return errors.New("there is no image to start")
			}
			return nil
		},
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.options.Format), "format", string(sandbox.Docker), "`FORMAT` to print: docker, compose or devcontainer")
	flags.StringArrayVar(&f.options.Workspaces, "workspace", nil, "`DIR` to mount at /workspace; once, or once for each image")
	flags.StringSliceVar(&f.options.AllowHosts, "allow-host", nil, "let agents reach this `HOST`, and no other, through a proxy")
	flags.StringVar(&f.options.ProxyImage, "proxy-image", "", "`IMAGE` that has tinyproxy (default: built on Alpine)")
	flags.StringSliceVar(&f.options.Variables, "env", nil, "the `NAME` of a further variable to pass on")
	flags.StringVar(&f.options.Dir, "dir", "", "`DIR` for the files that are mounted (default $XDG_STATE_HOME/imgharden)")
	f.addPolicyFlag(cmd, "mount")
	f.addImageFlags(cmd)
	completeWith(cmd, "format", sandbox.Formats())
	return cmd
}

func (f *sandboxFlags) run(cmd *cobra.Command, images []string) error {
	in, err := newInvocation(cmd, &f.settings)
	if err != nil {
		return err
	}
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		images, f.options.Command = images[:dash], images[dash:]
	}
	if err := f.complete(in, len(images)); err != nil {
		return err
	}
	var agents []sandbox.Agent
	for _, name := range images {
		agent, err := sandbox.Describe(cmd.Context(), name, in.images, in.lint, f.options)
		in.progress.clear()
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		agents = append(agents, agent)
	}
	s, err := sandbox.New(agents, f.options)
	if err != nil {
		return err
	}
	text, err := s.Text()
	if err != nil {
		return err
	}
	if err := s.WriteFiles(); err != nil {
		return err
	}
	for _, warning := range s.Warnings() {
		in.warn(warning)
	}
	_, err = io.WriteString(in.stdout, text)
	return err
}

// complete fills in the options that no flag of this command sets directly.
func (f *sandboxFlags) complete(in *invocation, agents int) (err error) {
	o := &f.options
	o.Deny = in.deny
	if o.Dir == "" {
		o.Dir, err = sandbox.DefaultDir()
		if err != nil {
			return err
		}
	}
	policies, err := in.readPolicies()
	if err != nil {
		return err
	}
	for _, p := range policies {
		if err := o.AddPolicy(p.Agent, p.Name, p.Content); err != nil {
			return err
		}
	}
	if in.lint.Platform != nil {
		o.Platform = in.lint.Platform.String()
	}
	o.Terminal = term.IsTerminal(int(os.Stdin.Fd()))
	return o.Validate(agents)
}
