package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/cli/config"
	"github.com/imgharden/imgharden/lint"
)

const defaultConfig = ".imgharden.yaml"

// settings holds the flags that several commands share.
type settings struct {
	config, user, platform, failOn, baseline, caFile string
	deny, protect, limits, policies                  []string
	strict, noCache, insecure, foreignLayers         bool
}

// addImageFlags adds the flags of every command that opens an image.
func (s *settings) addImageFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.user, "user", "", "the agent's account, by `NAME` or uid")
	flags.StringSliceVar(&s.deny, "deny", nil, "`LIST` of what the agent must not have: "+joinWords(append(deny.Words(), deny.All))+
		", or one tool, such as WebSearch")
	flags.StringVar(&s.platform, "platform", "", "one `OS/ARCH` instead of every platform")
	flags.StringVar(&s.config, "config", "", "`FILE` with settings and ignores (default "+defaultConfig+")")
	flags.BoolVar(&s.noCache, "no-cache", false, "neither read nor write the layer cache")
	flags.StringArrayVar(&s.limits, "limit", nil, "raise a bound on input, as `NAME=VALUE`; see imgharden help limits")
	flags.StringVar(&s.caFile, "ca-file", "", "`FILE` with further certificate authorities for registries")
	flags.BoolVar(&s.insecure, "insecure", false, "allow registries plain HTTP and any certificate")
	flags.BoolVar(&s.foreignLayers, "foreign-layers", false, "follow layer URLs in a manifest")
	completeWith(cmd, "deny", append(deny.Words(), deny.All))
	completeWith(cmd, "limit", limit.Names())
}

// addGateFlags adds the flags that decide what fails.
func (s *settings) addGateFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.failOn, "fail-on", "", "the lowest `LEVEL` that fails: critical, high, medium (default) or low")
	flags.BoolVar(&s.strict, "strict", false, "also fail unless each answer is no (the host's only with --deny host)")
	flags.StringArrayVar(&s.protect, "protect", nil, "a further `PATH` in the image that the agent must not be able to change")
	flags.StringVar(&s.baseline, "baseline", "", "accept the findings of this earlier JSON `REPORT`")
	completeWith(cmd, "fail-on", []string{"critical", "high", "medium", "low"})
}

// addPolicyFlag adds --policy, where verb says what the command does with the file.
func (s *settings) addPolicyFlag(cmd *cobra.Command, verb string) {
	cmd.Flags().StringArrayVar(&s.policies, "policy", nil, verb+" a managed policy, as `AGENT=FILE`")
}

func joinWords[S ~string](words []S) string { return strings.Join(plainWords(words), ", ") }

func plainWords[S ~string](words []S) []string {
	plain := make([]string, len(words))
	for i, word := range words {
		plain[i] = string(word)
	}
	return plain
}

func completeWith[S ~string](cmd *cobra.Command, flag string, words []S) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(plainWords(words), cobra.ShellCompDirectiveNoFileComp)))
}

// mergeInto overrides the config file's settings with the flags. Lists of demands add up instead,
// so that naming one more on the command line never lifts another.
func (s *settings) mergeInto(file *config.File) error {
	file.User = cmp.Or(s.user, file.User)
	file.Platform = cmp.Or(s.platform, file.Platform)
	file.Baseline = cmp.Or(s.baseline, file.Baseline)
	file.Deny = slices.Concat(file.Deny, s.deny)
	file.Protect = slices.Concat(file.Protect, s.protect)
	file.NoCache = file.NoCache || s.noCache
	file.Strict = file.Strict || s.strict
	file.FailOn = cmp.Or(file.FailOn, lint.Medium)
	if s.failOn != "" {
		if err := file.FailOn.UnmarshalText([]byte(s.failOn)); err != nil {
			return fmt.Errorf("--fail-on: %w", err)
		}
	}

	limits := map[string]int64{}
	policies := map[string]string{}
	maps.Copy(limits, file.Limits)
	maps.Copy(policies, file.Policies)
	for _, pair := range s.limits {
		text, amount, _ := strings.Cut(pair, "=")
		name, value, err := limit.Parse(text, amount)
		if err != nil {
			return err
		}
		limits[string(name)] = value
	}
	for _, pair := range s.policies {
		agent, path, _ := strings.Cut(pair, "=")
		if agent == "" || path == "" {
			return fault.WithHint(fmt.Errorf("--policy %s names no agent and file", pair), "write it like --policy claude=managed-settings.json")
		}
		policies[agent] = path
	}
	file.Limits = limits
	file.Policies = policies
	return nil
}
