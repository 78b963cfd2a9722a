package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/config"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

// An invocation is one run of a command, with its flags and config file resolved.
type invocation struct {
	stdout, stderr io.Writer
	// settings is the config file, overridden by the flags.
	settings *config.File
	deny     deny.Set
	rules    []*lint.Rule
	lint     lint.Options
	images   transport.Options
	acceptor *config.Acceptor
	progress *progress
	// partial is set if other runs check the rest of the targets.
	partial bool
}

func newInvocation(cmd *cobra.Command, s *settings) (*invocation, error) {
	in := &invocation{stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(), rules: rules.All()}
	file, err := config.Load(cmp.Or(s.config, defaultConfig), s.config != "", in.rules)
	if err != nil {
		return nil, err
	}
	if err := s.mergeInto(file); err != nil {
		return nil, err
	}
	for _, shape := range file.SecretShapes {
		if err := lint.AddSecretShape(shape); err != nil {
			return nil, fault.WithHint(fmt.Errorf("%s: %w", file.Path, err), "give the shape another id")
		}
	}
	in.deny, err = agent.ParseDenials(file.Deny...)
	if err != nil {
		return nil, err
	}
	var platform *v1.Platform
	if file.Platform != "" {
		platform, err = oci.ParsePlatform(file.Platform)
		if err != nil {
			return nil, err
		}
	}
	in.acceptor, err = config.NewAcceptor(file, file.Baseline, time.Now())
	if err != nil {
		return nil, err
	}
	limits := limit.Set{}
	for name, value := range file.Limits {
		limits[limit.Name(name)] = value
	}
	in.settings = file
	in.progress = &progress{out: in.stderr}
	// In a build step, a cache would become a part of the image.
	noCache := file.NoCache || slices.ContainsFunc(cmd.Flags().Args(), targets.IsRootFS)
	in.lint = lint.Options{
		Strict: file.Strict,
		FailOn: file.FailOn, User: file.User, Deny: file.Deny, Protect: file.Protect, Platform: platform, Limits: file.Limits,
		Ignore: in.acceptor.Ignore, Cache: lint.NewCache(cacheDir(noCache)), Progress: in.progress.layer,
	}
	in.images = transport.Options{
		Insecure: s.insecure, ForeignLayers: s.foreignLayers, CAFile: s.caFile, Platform: platform, Limits: limits,
		Stdin: cmd.InOrStdin(), Warn: in.warn, Memory: layer.StoreOf(in.lint.Cache),
	}
	return in, nil
}

// cacheDir honours XDG_CACHE_HOME on every system, which os.UserCacheDir does not.
func cacheDir(disabled bool) string {
	dir := os.Getenv("XDG_CACHE_HOME")
	if !filepath.IsAbs(dir) {
		dir, _ = os.UserCacheDir()
	}
	if disabled || dir == "" {
		return ""
	}
	return filepath.Join(dir, "imgharden")
}

func (in *invocation) warn(text string) {
	fmt.Fprintln(in.progress, "imgharden: warning:", report.Safe(secret.Mask(text)))
}

// readPolicies reads the files of --policy, sorted by agent.
func (in *invocation) readPolicies() ([]rewrite.Policy, error) {
	var policies []rewrite.Policy
	for _, agent := range slices.Sorted(maps.Keys(in.settings.Policies)) {
		name := in.settings.Policies[agent]
		content, err := userfile.Read(name, in.images.Limits)
		if err != nil {
			return nil, fault.WithHint(fmt.Errorf("--policy %s: %w", agent, err), "give the path of the policy file")
		}
		policies = append(policies, rewrite.Policy{Agent: agent, Name: name, Content: content})
	}
	return policies, nil
}

func (in *invocation) newRun() report.Run {
	return report.Run{
		Report: &lint.Report{Schema: lint.Schema, FailOn: in.lint.FailOn, Strict: in.lint.Strict, Targets: []lint.Result{}},
		Time:   time.Now().UTC().Format(time.RFC3339), Terms: in.terms(),
		Config: in.settings.Path, Rules: in.rules, Version: buildVersion(), FixCommands: map[string][]string{}, FixStops: map[string][]string{},
	}
}

func (in *invocation) terms() report.Terms {
	terms := report.Terms{Protect: in.settings.Protect, Baseline: in.settings.Baseline}
	for _, word := range append(deny.Words(), in.deny.Tools()...) {
		if in.deny.Has(word) {
			terms.Deny = append(terms.Deny, string(word))
		}
	}
	for _, i := range in.acceptor.InForce() {
		ignore := report.Ignore{Rule: i.Rule, Path: i.Path, Target: i.Target, Fingerprint: i.Fingerprint, Reason: i.Reason}
		if !i.Expires.IsZero() {
			ignore.Expires = i.Expires.Format(time.DateOnly)
		}
		terms.Ignores = append(terms.Ignores, ignore)
	}
	return terms
}
