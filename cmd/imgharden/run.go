package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/runner"
	"github.com/imgharden/imgharden/internal/cli/sandbox"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

type runFlags struct {
	sandboxFlags
	workspace string
	force     bool
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run IMAGE|NAME [-- COMMAND]",
		Short: "Start one agent in a locked-down container, on a copy of this checkout",
		Long: `Run builds the launch that sandbox would, checks it, and starts it in the terminal.

The agent has no privilege, a read-only policy and no peers, and reaches only the hosts of the coding
agents in its image. It works on a clone of your current branch, which lasts from one run to the next.
NAME is an agent in the file of --agents.

Run exits as the command does. If it starts nothing, it exits 1 on findings and 2 on any other cause.`,
		Example: `  imgharden run agent:latest --deny web -- claude
  imgharden run writer --agents agents.yaml -- claude`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch dash := cmd.ArgsLenAtDash(); {
			case len(args) == 0 || dash == 0:
				return errors.New("there is no image to start")
			case dash > 1 || dash < 0 && len(args) > 1:
				return errors.New("run starts one agent; put -- before its command")
			}
			return nil
		},
		RunE: f.run,
	}
	cmd.Flags().StringVar(&f.workspace, "workspace", "", "the `DIR` to copy (default: the repository around the working directory)")
	f.addLimitFlags(cmd, "let the agent also reach this `HOST` or @SET")
	cmd.Flags().BoolVar(&f.force, "force", false, "start although the entrypoint may stop in a sandbox")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	in, err := newInvocation(cmd, &f.settings)
	if err != nil {
		return err
	}
	name, err := f.choose(in, f.takeCommand(cmd, args)[0])
	if err != nil {
		return err
	}
	engine, err := runner.FindEngine(ctx)
	if err != nil {
		return err
	}
	dir := f.options.For(0, 1).Checkout()
	volumes, err := engine.Volumes(ctx, runner.CheckoutOf(dir))
	if err != nil {
		return err
	}
	f.options.Existing = map[string][]sandbox.Volume{dir: volumes}
	plan, err := f.plan(ctx, in, name, engine)
	if err != nil {
		return err
	}
	code, err := runner.Run{Plan: plan, Engine: engine, Progress: in.stderr, Warn: in.warn}.Start(ctx)
	if err == nil && code != 0 {
		return exitCode(code)
	}
	return err
}

// choose settles the options of the one agent, and returns its image.
func (f *runFlags) choose(in *invocation, name string) (image string, err error) {
	o := &f.options
	o.Format = sandbox.Run
	o.Deny = deny.Set{deny.Host}
	if err := f.readAgents(in); err != nil {
		return "", err
	}
	image = name
	if o.AgentsFile != "" {
		i := slices.IndexFunc(o.Entries, func(e sandbox.Entry) bool { return e.Name == name })
		if i < 0 {
			return "", fault.WithHint(fmt.Errorf("%s has no agent %q", o.AgentsFile, name), "%s", suggest.Hint(name, namesOf(o.Entries)))
		}
		o.Entries = o.Entries[i : i+1]
		image = o.Entries[0].Image
	} else if isNamedInUsualFile(name) {
		// The file passes variables and allows hosts, so a clone's own is not obeyed unasked.
		return "", fault.WithHint(fmt.Errorf("%s is an agent in %s, which is read only when you name it", name, usualAgentsFile),
			"add --agents %s; for an image of that name, give its tag too", usualAgentsFile)
	}
	switch checkout := runner.CheckoutOf("."); {
	case f.workspace != "":
		o.Workspaces = []string{f.workspace}
	case checkout.IsRepository || len(o.For(0, 1).Include) > 0:
		o.Workspaces = []string{checkout.Dir}
	case len(o.For(0, 1).Workspaces) == 0:
		in.warn("this is no git repository, so the agent gets no workspace; --include PATH gives it files by name")
	}
	return image, f.complete(in, 1)
}

const usualAgentsFile = "agents.yaml"

func isNamedInUsualFile(name string) bool {
	content, _ := userfile.ReadRegular(usualAgentsFile, nil) // A file that cannot be read names nothing.
	entries, _ := sandbox.ParseAgents(usualAgentsFile, content)
	return slices.Contains(namesOf(entries), name)
}

func namesOf(entries []sandbox.Entry) (names []string) {
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return names
}

// plan builds the launch from the image as it is now, and checks it.
func (f *runFlags) plan(ctx context.Context, in *invocation, name string, engine *runner.Engine) (sandbox.Plan, error) {
	image, err := sandbox.Open(ctx, name, in.images, in.lint)
	if err != nil {
		return sandbox.Plan{}, fmt.Errorf("%s: %w", name, err)
	}
	defer image.Close()
	agent, err := image.Describe(ctx, in.images.Limits, in.lint, f.options.For(0, 1))
	in.progress.clear()
	if err != nil {
		return sandbox.Plan{}, fmt.Errorf("%s: %w", name, err)
	}
	s, err := sandbox.New([]sandbox.Agent{agent}, f.options)
	if err != nil {
		return sandbox.Plan{}, err
	}
	for _, warning := range s.Warnings() {
		in.warn(warning)
	}
	if agent.MayStop && !f.force {
		return sandbox.Plan{}, fault.WithHint(fmt.Errorf("the start-up of %s takes steps that fail in a sandbox", name),
			"%s", f.wayToStart(ctx, in, name, *image))
	}
	plan := s.Plan()
	plan.Agent.Engine.Podman = engine.Podman
	return plan, f.check(ctx, in, name, image, plan)
}

// wayToStart offers a fix only if the image that it writes would start.
func (f *runFlags) wayToStart(ctx context.Context, in *invocation, name string, image sandbox.Image) string {
	const otherwise = "--skip-entrypoint starts the command without it, and --force tries it as it is"
	source := lint.Target{Name: name, Image: image.Native}
	// The flag's words are left to the launch, as no image can hold one such as egress. They follow the config's.
	configured := in.lint.Deny[:len(in.lint.Deny)-len(f.deny)]
	for _, words := range [][]string{nil, {"sudo"}} {
		options := in.lint
		options.Deny = slices.Concat(configured, words)
		result, err := rewrite.Harden(ctx, source, in.rules, rewrite.Options{Options: options})
		if err != nil {
			break
		}
		var repaired sandbox.Agent
		if result.Image != nil {
			image.Native = result.Image
			repaired, err = image.Describe(ctx, in.images.Limits, in.lint, f.options.For(0, 1))
		}
		starts := result.Image != nil && err == nil && !repaired.MayStop
		result.Close()
		in.progress.clear()
		if starts {
			command := withFlag([]string{"imgharden", "fix", name}, "--user", f.user)
			command = withFlag(command, "--deny", strings.Join(words, ","))
			return strings.Join(argv.Quote(command...), " ") + " writes an image that starts; " + otherwise
		}
	}
	return otherwise
}

// check refuses a launch that fails the gate. A secret in the image is the agent's already, and only gets a warning.
func (f *runFlags) check(ctx context.Context, in *invocation, name string, image *sandbox.Image, plan sandbox.Plan) error {
	target := lint.Target{Name: name, Image: image.Native, Launch: &lint.Launch{}}
	inspect.SetLaunch(target.Launch, plan.Agent)
	options := in.lint
	options.User = "" // The launch names the account.
	options.Ignore = func(finding lint.Finding) *lint.Ignored {
		for _, coder := range f.options.For(0, 1).GivenPolicies() {
			if finding.Key == inspect.WeakerPolicyKey(coder) {
				return &lint.Ignored{Reason: "the policy was given for this run"}
			}
		}
		return in.lint.Ignore(finding)
	}
	checked, err := lint.Check(ctx, target, in.rules, options)
	in.progress.clear()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	result := &checked.Targets[0]
	isSecret := func(finding lint.Finding) bool { return finding.Secret != nil && finding.Fails(checked.FailOn) }
	if slices.ContainsFunc(result.Findings, isSecret) {
		in.warn("the image holds secrets; " + strings.Join(argv.Quote("imgharden", "check", name), " ") + " shows them")
		result.Findings = slices.DeleteFunc(result.Findings, isSecret)
	}
	if checked.Passed() {
		fmt.Fprintln(in.progress, report.Safe(summaryOf(plan, *result)))
		return nil
	}
	run := in.newRun()
	run.Report = checked
	run.Notes = append(run.Notes, "the agent was not started")
	if plan.Agent.User.Value == "0" {
		run.Notes = append(run.Notes, "--skip-entrypoint starts it without the steps that root takes")
	}
	in.stdout = in.stderr // Standard output is the agent's.
	return in.finish(ctx, []output{{format: report.Text}}, run)
}

func summaryOf(plan sandbox.Plan, result lint.Result) string {
	reaches := string(result.Network.Reach)
	switch result.Network.Reach {
	case lint.ReachNone:
		reaches = "no host"
	case lint.ReachListed:
		reaches = strings.Join(result.Network.Hosts, ", ")
	default:
	}
	v := result.Verdict
	return fmt.Sprintf("starting %s (root: %s, policy: %s, host: %s), which reaches %s",
		plan.Name, v.CanBecomeRoot, v.CanChangePolicy, v.CanReachHost, reaches)
}
