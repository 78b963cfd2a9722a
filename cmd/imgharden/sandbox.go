package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/report"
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
root and a read-only policy. Several images become several agents that cannot reach one another.

With --deny host each agent works on a copy of the workspace, and you fetch its commits.
For --allow-host, these stand for several hosts:

  ` + joinWords(sandbox.HostSets()),
		Example: `  imgharden sandbox agent:latest --workspace . --deny web,mcp -- claude
  imgharden sandbox writer reviewer --format compose --allow-host @claude,@npm > compose.yaml
  imgharden sandbox --agents agents.yaml --format compose --workspace . --deny host --dir .sandbox > compose.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch none := len(args) == 0 || cmd.ArgsLenAtDash() == 0; {
			case none && f.options.AgentsFile == "":
				return errors.New("there is no image to start")
			case !none && f.options.AgentsFile != "":
				return errors.New("the file of --agents names the images, so give none here")
			}
			return nil
		},
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.options.Format), "format", string(sandbox.Docker),
		"`FORMAT` to print: docker, compose, devcontainer or kubernetes")
	flags.StringVar(&f.options.RuntimeClass, "runtime-class", "", "`NAME` of the pods' RuntimeClass, such as gvisor")
	flags.StringArrayVar(&f.options.Workspaces, "workspace", nil, "`DIR` to mount at /workspace; once, or once for each image")
	flags.StringSliceVar(&f.options.AllowHosts, "allow-host", nil,
		"let agents reach this `HOST` or @SET, and no other, through a proxy")
	flags.StringVar(&f.options.ProxyImage, "proxy-image", "", "`IMAGE` that has tinyproxy (default: built on Alpine)")
	flags.StringSliceVar(&f.options.Variables, "env", nil, "the `NAME` of a further variable to pass on")
	flags.BoolVar(&f.options.KeepHome, "keep-home", false,
		"keep logins, history and installed tools from one run to the next")
	flags.StringArrayVar(&f.options.Writable, "writable", nil, "one more `PATH` in the image that the agent may write")
	flags.StringVar(&f.options.AgentsFile, "agents", "", "`FILE` with each agent's name, image and own limits")
	flags.StringVar(&f.options.Dir, "dir", "", "`DIR` for the files that are mounted (default $XDG_STATE_HOME/imgharden)")
	f.addPolicyFlag(cmd, "mount")
	f.addImageFlags(cmd)
	completeWith(cmd, "format", sandbox.Formats())
	completeWith(cmd, "allow-host", sandbox.HostSets())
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
	if f.options.AgentsFile != "" {
		images, err = f.readAgents(in)
		if err != nil {
			return err
		}
	}
	if err := f.complete(in, len(images)); err != nil {
		return err
	}
	var agents []sandbox.Agent
	for i, name := range images {
		agent, err := sandbox.Describe(cmd.Context(), name, in.images, in.lint, f.options.For(i, len(images)))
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
	for _, note := range s.Notes() {
		fmt.Fprintln(in.progress, report.Safe(note))
	}
	_, err = io.WriteString(in.stdout, text)
	return err
}

// readAgents reads the file of --agents, and returns its images.
func (f *sandboxFlags) readAgents(in *invocation) (images []string, err error) {
	content, err := userfile.Read(f.options.AgentsFile, in.images.Limits)
	if err != nil {
		return nil, fmt.Errorf("--agents: %w", err)
	}
	f.options.Entries, err = sandbox.ParseAgents(f.options.AgentsFile, content)
	for _, e := range f.options.Entries {
		images = append(images, e.Image)
	}
	return images, err
}

// complete fills in the options that no flag of this command sets directly.
func (f *sandboxFlags) complete(in *invocation, agents int) (err error) {
	o := &f.options
	o.Deny = in.deny
	if o.Dir == "" && o.Format != sandbox.Kubernetes {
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
