package main

import "github.com/spf13/cobra"

func newSandboxCommand() *cobra.Command { return &cobra.Command{Use: "sandbox"} }
