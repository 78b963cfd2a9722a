package verify

import (
	"context"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/lint"
)

// These probes ask for root with no password, and use it only to print a word.
const (
	through      = "let-through"
	printThrough = `echo let"-"through` // A refusal that quotes the command then does not hold the word.
)

func (p prober) sudoAndDoas(ctx context.Context) error {
	// With -k, sudo leaves no time stamp.
	for _, words := range [][]string{{"sudo", "-n", "-k"}, {"doas", "-n"}} {
		program := p.helper(words[0])
		if program == "" {
			continue
		}
		output, err := p.sh.run(ctx, `"$@"`, slices.Concat([]string{program}, words[1:],
			[]string{p.sh.path, "-c", printThrough})...)
		if err != nil {
			return err
		}
		p.became(words[0], strings.Contains(output, through))
	}
	return nil
}

// su ends the program at its prompt. An answer, even an empty one, would be logged as a failed login,
// and could lock the account.
func (p prober) su(ctx context.Context) error {
	program := p.helper("su")
	if program == "" {
		return nil
	}
	if root, err := p.facts.Accounts.Resolve("root"); err != nil || !p.sh.trusts(root.Shell) {
		p.compare("su", "", unknown, "not tried: root has no shell that the agent cannot change")
		return nil //nolint:nilerr // There is then nobody to become.
	}
	command := p.sh.command(`echo $$; exec "$@" 2>&1`, program, "-c", printThrough, "root")
	ctx = context.WithoutCancel(ctx) // An interrupt would close its input, which is an answer.
	var killErr error
	command.Done = func(output string) bool {
		pid, rest, _ := strings.Cut(output, "\n")
		if !strings.HasSuffix(rest, ": ") {
			return false
		}
		_, killErr = p.sh.run(ctx, `kill -KILL "$1"`, pid)
		return true
	}
	output, err := p.sh.engine.Exec(ctx, p.sh.container, command)
	if err != nil {
		return err
	}
	p.became("su", strings.Contains(output, through))
	return killErr
}

// helper returns the path of a program to try, or else records why there is none.
func (p prober) helper(name string) string {
	program := p.sh.find(name)
	if program == "" && p.facts.Tree.LookPath(name, systemPath, "/") != "" {
		p.compare(name, "", unknown, "not tried: the agent can change the program")
	}
	return program
}

func (p prober) became(program string, did bool) {
	expected := unknown
	root := p.facts.Privilege.Root
	shown := func(w privilege.Weakness) bool { return w.Risk == privilege.Shown }
	switch {
	case root == nil:
		expected = no
	case program == "sudo" && root.Sure && len(root.Steps) == 1 &&
		slices.ContainsFunc(p.facts.Privilege.Weaknesses(privilege.SudoAll), shown):
		expected = yes
	}
	p.add(lint.Observation{Probe: program, Expected: expected, Seen: yesOrNo(did), Fails: did || expected == yes})
	if did {
		p.sawRoot(lint.Yes, program+" runs a shell as root without a password")
	}
}
