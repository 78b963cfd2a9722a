package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rules"
)

func newRulesCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "rules [RULE]",
		Short: "List the rules, or explain one",
		Example: `  imgharden rules
  imgharden rules sudo-nopasswd
  imgharden rules --format json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("rules explains one rule, not %d", len(args))
			}
			return nil
		},
		ValidArgsFunction: completeRule,
		RunE:              func(cmd *cobra.Command, args []string) error { return showRules(cmd, format, args) },
	}
	cmd.Flags().StringVar(&format, "format", string(report.Text), "`FORMAT` of standard output: "+joinWords(report.RuleFormats()))
	completeWith(cmd, "format", report.RuleFormats())
	return cmd
}

func showRules(cmd *cobra.Command, formatName string, args []string) error {
	format := report.Format(strings.ToLower(formatName))
	if !slices.Contains(report.RuleFormats(), format) {
		return fault.WithHint(fmt.Errorf("rules has no format %q", formatName), "%s", suggest.Hint(formatName, report.RuleFormats()))
	}
	out := cmd.OutOrStdout()
	colour := takesColour(out)
	if len(args) == 0 {
		return report.WriteRules(out, format, rules.All(), colour)
	}
	rule, err := ruleNamed(args[0])
	if err != nil {
		return err
	}
	return report.WriteRule(out, format, rule, colour)
}

func ruleNamed(name string) (*lint.Rule, error) {
	var ids []string
	for _, rule := range rules.All() {
		if strings.EqualFold(rule.ID, name) {
			return rule, nil
		}
		ids = append(ids, rule.ID)
	}
	return nil, fault.WithHint(fmt.Errorf("unknown rule %q", name), "%s", suggest.Hint(name, ids))
}

func completeRule(_ *cobra.Command, args []string, typed string) (choices []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, rule := range rules.All() {
		if len(args) == 0 && strings.HasPrefix(rule.ID, typed) {
			choices = append(choices, cobra.CompletionWithDesc(rule.ID, rule.Summary))
		}
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}
