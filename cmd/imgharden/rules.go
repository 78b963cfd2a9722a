package main

import "github.com/spf13/cobra"

func newRulesCommand() *cobra.Command { return &cobra.Command{Use: "rules"} }
