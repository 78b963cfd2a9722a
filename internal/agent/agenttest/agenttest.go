// Package agenttest lists states of each agent's policy, with what the agent makes of them.
// Unit tests hold package agent to the list, and the conformance test holds the real programs to it.
package agenttest

import (
	"fmt"
	"slices"
	"strings"
)

// A Case is one state of one agent's policy.
type Case struct {
	Agent, Name string
	// Files are directives of package imagetest.
	Files string
	// Denied lists those of web, mcp, bypass, hooks and peers that the agent does not have, in that
	// order. It is [Stops] if the agent does not start.
	Denied string
	// Problems lists each as PATH or PATH:LINE, relative to the policy directory, with "~" before a minor
	// one and "!" before a slip that costs a denial.
	Problems string
}

// Stops marks a policy on which the agent refuses to start.
const Stops = "stops"

// Cases lists the cases of all agents.
func Cases() []Case {
	return slices.Concat(of("claude", claudeCases), of("codex", codexCases), of("copilot", copilotCases), of("gemini", geminiCases))
}

// Image describes an image that has the case's files, and a stand-in for its agent.
func (c Case) Image() string {
	return "-- copy /usr/local/bin/" + c.Agent + " /usr/bin/true --\n" + c.Files
}

type row struct{ name, files, denied, problems string }

func of(agent string, rows []row) []Case {
	cases := make([]Case, len(rows))
	for i, r := range rows {
		cases[i] = Case{agent, r.name, r.files, r.denied, r.problems}
	}
	return cases
}

// entry returns one directive, such as "/etc/a 0600" or "dir /etc/b", with the lines of its content.
func entry(directive string, lines ...string) string {
	return fmt.Sprintf("-- %s --\n%s", directive, strings.Join(slices.Concat(lines, []string{""}), "\n"))
}

const (
	agents = " 1000:1000"
	bom    = "\ufeff"
)
