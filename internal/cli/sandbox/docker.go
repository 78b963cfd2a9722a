package sandbox

import (
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/launch"
)

// commands returns one run command for each agent, after any that create their networks.
func (s *Sandbox) commands() string {
	var networks, runs []string
	for _, m := range s.members {
		if create := s.createNetwork(m); create != "" {
			networks = append(networks, create)
		}
		runs = append(runs, shellLine(s.runCommand(m)...))
	}
	return strings.Join(append(networks, runs...), "\n") + "\n"
}

func (s *Sandbox) runCommand(m member) []string {
	words := []string{"docker", "run", "--rm"}
	if s.Terminal {
		words = append(words, "-it")
	} else if len(s.members) == 1 { // The first of several would eat the others from a piped script.
		words = append(words, "-i")
	}
	words = append(append(words, "--user", m.User), s.runFlags(m)...)
	for _, mount := range s.mounts(m) {
		words = append(words, "--mount", mountValue(mount))
	}
	if m.workspace != "" {
		words = append(words, "--workdir", workspaceTarget)
	}
	return slices.Concat(words, []string{m.Image}, s.Command)
}

// runFlags returns the flags for which a devcontainer.json has no property.
func (s *Sandbox) runFlags(m member) []string {
	flags := []string{
		"--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--read-only", "--pids-limit", strconv.Itoa(processLimit),
	}
	if s.Platform != "" {
		flags = append(flags, "--platform", s.Platform)
	}
	if network := s.network(m); network != "" {
		flags = append(flags, "--network", network)
	}
	for _, variable := range m.environment() {
		flags = append(flags, "--env", variable)
	}
	for _, dir := range m.tmpfs() {
		flags = append(flags, "--tmpfs", dir)
	}
	return flags
}

// network returns the value of --network, which is empty where the default will do.
func (s *Sandbox) network(m member) string {
	switch {
	case s.offline():
		return "none"
	case len(s.members) == 1 && !s.Deny.Has(deny.Peers):
		return ""
	}
	// Two projects that run the same image must not meet on one network.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", m.Image, m.workspace, s.Command))
	return fmt.Sprintf("imgharden-%s-%x", m.name, sum[:4])
}

// createNetwork returns the shell command that creates m's network unless it exists, if m has one.
func (s *Sandbox) createNetwork(m member) string {
	name := s.network(m)
	if name == "" || s.offline() {
		return ""
	}
	return fmt.Sprintf("docker network inspect %[1]s >/dev/null 2>&1 || docker network create --opt %[2]s=false %[1]s >/dev/null",
		name, launch.MembersTalkOption)
}

// mountValue spells the value of --mount, which is one record of CSV.
func mountValue(m launch.Mount) string {
	fields := []string{"type=" + string(m.Type)}
	if m.Source != "" {
		fields = append(fields, "source="+m.Source)
	}
	fields = append(fields, "target="+m.Target)
	if m.ReadOnly {
		fields = append(fields, "readonly")
	}
	var record strings.Builder
	_ = csv.NewWriter(&record).WriteAll([][]string{fields}) // A Builder takes every write.
	return strings.TrimSuffix(record.String(), "\n")
}

var plainWord = regexp.MustCompile(`^[\w./:@+-][\w./:@+=,-]*$`)

// shellLine joins words for a POSIX shell.
func shellLine(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
