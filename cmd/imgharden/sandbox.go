package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/runner"
	"github.com/imgharden/imgharden/internal/cli/sandbox"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/internal/launch"
)

// sandboxFlags are those of sandbox and of run.
type sandboxFlags struct {
	settings
	options sandbox.Options
}

func newSandboxCommand() *cobra.Command {
	var f sandboxFlags
	cmd := &cobra.Command{
		Use:   "sandbox IMAGE... [-- COMMAND]",
		Short: "Print a locked-down run command, compose file, dev container or pod",
		Long: `Sandbox prints a closed way to start each image, and starts nothing itself.

The agent runs as its own account, with no capabilities, no way to gain privileges, a read-only
root and a read-only policy. Several images become several agents that cannot reach one another.

With --deny host each agent works on a clone of the workspace, and you fetch its commits.
For --allow-host, these stand for several hosts:

  ` + joinWords(sandbox.HostSets()),
		Example: `  imgharden sandbox agent:latest --workspace . --deny web,mcp -- claude
  imgharden sandbox writer reviewer --format compose --allow-host @claude,@npm --output compose.yaml
  imgharden sandbox --agents agents.yaml --format compose --workspace . --deny host --dir .sandbox --output compose.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch none := len(args) == 0 || cmd.ArgsLenAtDash() == 0; {
			case none && f.options.AgentsFile == "":
				return errors.New("there is no image to start")
			case !none && f.options.AgentsFile != "":
				return errors.New("the file of --agents names the images, so give none here")
			case f.options.Format == sandbox.Run:
				return errors.New("run is a command, and no format")
			}
			return nil
		},
		RunE: f.print,
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.options.Format), "format", string(sandbox.Docker),
		"`FORMAT` to print: docker, compose, devcontainer or kubernetes")
	flags.StringVarP(&f.options.Output, "output", "o", "", "write to `FILE`, and remove the mounted directories that nothing uses any more")
	flags.StringVar(&f.options.Dir, "dir", "", "`DIR` for the files that are mounted (default $XDG_STATE_HOME/imgharden)")
	flags.StringVar(&f.options.RuntimeClass, "runtime-class", "", "`NAME` of the pods' RuntimeClass, such as gvisor")
	flags.StringArrayVar(&f.options.Workspaces, "workspace", nil, "`DIR` to mount at /workspace; once, or once for each image")
	f.addLimitFlags(cmd, "let agents reach this `HOST` or @SET, and no other, through a proxy")
	completeWith(cmd, "format", sandbox.Formats())
	return cmd
}

func (f *sandboxFlags) addLimitFlags(cmd *cobra.Command, allowHost string) {
	flags := cmd.Flags()
	o := &f.options
	flags.StringVar(&o.AgentsFile, "agents", "", "`FILE` with each agent's name, image and own limits")
	flags.StringArrayVar(&o.Include, "include", nil, "a `PATH` that git does not track, for the agent's copy of the workspace")
	flags.StringSliceVar(&o.AllowHosts, "allow-host", nil, allowHost)
	flags.StringVar(&o.ProxyImage, "proxy-image", "", "`IMAGE` that has tinyproxy (default: built on Alpine)")
	flags.StringSliceVar(&o.Variables, "env", nil, "the `NAME` of a further variable to pass on")
	flags.BoolVar(&o.KeepHome, "keep-home", false, "keep logins, history and installed tools from one run to the next")
	flags.StringArrayVar(&o.Writable, "writable", nil, "one more `PATH` in the image that the agent may write")
	flags.StringVar(&o.Memory, "memory", "", "the most memory for each agent, as an `AMOUNT` such as 4g")
	flags.StringVar(&o.CPUs, "cpus", "", "the `NUMBER` of CPUs for each agent")
	flags.BoolVar(&o.SkipEntrypoint, "skip-entrypoint", false, "start the command without the image's entrypoint")
	f.addPolicyFlag(cmd, "mount")
	f.addImageFlags(cmd)
	completeWith(cmd, "allow-host", sandbox.HostSets())
}

func (f *sandboxFlags) print(cmd *cobra.Command, images []string) error {
	ctx := cmd.Context()
	in, err := newInvocation(cmd, &f.settings)
	if err != nil {
		return err
	}
	images = f.takeCommand(cmd, images)
	if err := f.readAgents(in); err != nil {
		return err
	}
	for _, e := range f.options.Entries {
		images = append(images, e.Image)
	}
	if err := f.chooseFiles(in, images); err != nil {
		return err
	}
	if err := f.complete(in, len(images)); err != nil {
		return err
	}
	var agents []sandbox.Agent
	for i, name := range images {
		agent, err := sandbox.Describe(ctx, name, in.images, in.lint, f.options.For(i, len(images)))
		in.progress.clear()
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		agents = append(agents, agent)
	}
	f.options.Podman = engine.Identify(ctx, engine.Choice{}, false).Podman
	s, err := f.layOut(ctx, agents)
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
	for _, c := range s.Copies() {
		if err := runner.CheckoutOf(c.Checkout).Remember(c.Agent, c.Image); err != nil {
			in.warn("imgharden fetch will need --image: " + err.Error())
		}
	}
	for _, note := range s.Notes() {
		fmt.Fprintln(in.progress, report.Safe(note))
	}
	if f.options.Output != "" {
		return writeLaunchFile(ctx, in, s, text)
	}
	_, err = io.WriteString(in.stdout, text)
	return err
}

// layOut asks the engine for volumes only where the output would not name them anyway.
func (f *sandboxFlags) layOut(ctx context.Context, agents []sandbox.Agent) (*sandbox.Sandbox, error) {
	s, err := sandbox.New(agents, f.options)
	if err != nil || !s.FollowsCheckout() || len(s.Volumes()) == 0 {
		return s, err
	}
	engine, err := runner.FindEngine(ctx)
	if err != nil {
		return s, nil //nolint:nilerr // A machine without an engine has no volumes.
	}
	f.options.Existing = map[string][]sandbox.Volume{}
	for i := range agents {
		dir := f.options.For(i, len(agents)).Checkout()
		f.options.Existing[dir], _ = engine.Volumes(ctx, runner.Checkout{Dir: dir}) // Nor has one whose engine is off.
	}
	return sandbox.New(agents, f.options)
}

func writeLaunchFile(ctx context.Context, in *invocation, s *sandbox.Sandbox, text string) error {
	former, _ := userfile.ReadRegular(s.Output, nil) // A new file has nothing to clear out.
	if err := userfile.Replace(s.Output, []byte(text)); err != nil {
		return err
	}
	mounted := func() []string {
		engine, err := runner.FindEngine(ctx)
		if err != nil {
			return nil
		}
		sources, _ := engine.Mounted(ctx) // An engine that is off runs nothing.
		return sources
	}
	for _, dir := range s.Sweep(former, mounted) {
		fmt.Fprintln(in.progress, report.Safe("removed "+userfile.FromHere(dir)+", which nothing uses"))
	}
	return nil
}

// takeCommand moves what follows the dashes into the options, and returns the rest.
func (f *sandboxFlags) takeCommand(cmd *cobra.Command, args []string) []string {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 {
		return args
	}
	f.options.Command = args[dash:]
	return args[:dash:dash]
}

// readAgents reads the file of --agents, if there is one, and the policies that it names.
func (f *sandboxFlags) readAgents(in *invocation) error {
	if f.options.AgentsFile == "" {
		return nil
	}
	content, err := userfile.Read(f.options.AgentsFile, in.images.Limits)
	if err != nil {
		return fmt.Errorf("--agents: %w", err)
	}
	f.options.Entries, err = sandbox.ParseAgents(f.options.AgentsFile, content)
	for i := range f.options.Entries {
		e := &f.options.Entries[i]
		for _, coder := range slices.Sorted(maps.Keys(e.PolicyFiles)) {
			content, err := userfile.ReadRegular(e.PolicyFiles[coder], in.images.Limits)
			if err != nil {
				return fmt.Errorf("the policy of %s: %w", e.Name, err)
			}
			if err := e.AddPolicy(coder, userfile.FromHere(e.PolicyFiles[coder]), content); err != nil {
				return err
			}
		}
	}
	return err
}

// chooseFiles checks --output, and gives --dir its default.
func (f *sandboxFlags) chooseFiles(in *invocation, images []string) (err error) {
	o := &f.options
	if o.Output != "" {
		inputs := slices.Concat(images, []string{o.AgentsFile, in.settings.Path}, slices.Collect(maps.Values(in.settings.Policies)))
		if err := checkReportFile(o.Output, nil, inputs); err != nil {
			return fault.WithHint(fmt.Errorf("cannot write %s: %w", o.Output, err), "name another file, in a directory that exists")
		}
	}
	if o.Dir != "" || o.Format == sandbox.Kubernetes {
		return nil
	}
	o.Dir, err = sandbox.DefaultDir()
	if o.Output != "" { // No other file then uses what is cleared out.
		sum := sha256.Sum256([]byte(launch.Resolve(o.Output)))
		o.Dir = filepath.Join(o.Dir, fmt.Sprintf("files-%x", sum[:4]))
	}
	return err
}

// complete fills in the options that no flag of this command sets directly.
func (f *sandboxFlags) complete(in *invocation, agents int) error {
	o := &f.options
	o.Deny = slices.Concat(in.deny, o.Deny)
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
	o.Terminal = term.IsTerminal(int(os.Stdin.Fd())) && (o.Format != sandbox.Run || term.IsTerminal(int(os.Stdout.Fd())))
	return o.Validate(agents)
}
