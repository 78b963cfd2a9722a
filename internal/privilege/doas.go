package privilege

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/doas"
	"github.com/imgharden/imgharden/internal/linux/pam"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/lint/edit"
)

func (s *search) doasGrants(n *node) []grant { return s.doasGrantsIn(s.doas, n) }

func (s *search) doasGrantsIn(policy *doas.Policy, n *node) (grants []grant) {
	for _, g := range policy.Grants(n.Identity) {
		next := grant{
			tool: "doas", at: g.At, text: g.Text, command: strings.Join(append([]string{cmp.Or(g.Command, "ALL")}, g.Args...), " "),
			targets: s.targetsOf(g.RunAs, nil), services: []string{pam.Doas}, remove: g.Remove,
		}
		if !g.NoPassword {
			next.passwordOf = func(account.User) (account.User, bool) { return n.User, true }
		}
		if g.Command != "" {
			next.permit = func(target account.Identity) permit { return doasPermit(g, target) }
		}
		if g.NoPassword {
			next.narrower = doasNarrower(g, n)
		}
		grants = append(grants, next)
	}
	return grants
}

func doasNarrower(g doas.Grant, caller *node) *narrower {
	return &narrower{
		program: func(e shell.Elevation) string { return e.Argv[0].Text },
		covers:  func(e shell.Elevation) bool { return doasAllows(g, e) },
		rule: func(nd need) string {
			// A quoted word is never taken for a keyword.
			words := []string{fmt.Sprintf("permit nopass %q as %q cmd %q", caller.Name, nd.target.Name, nd.argv[0])}
			if !nd.anyArgs {
				words = append(words, "args")
			}
			for _, arg := range nd.argv[1:] {
				words = append(words, strconv.Quote(arg))
			}
			return strings.Join(words, " ")
		},
		permit: func(nd need) permit {
			narrow := g
			narrow.Command = nd.argv[0]
			narrow.Args = nd.argv[1:]
			if nd.anyArgs {
				narrow.Args = nil
			}
			p := doasPermit(narrow, nd.target)
			p.passes = func(string) bool { return false } // the new rule has none of the old one's options
			return p
		},
	}
}

func doasPermit(g doas.Grant, target account.Identity) permit {
	words := append(argv.Literals(g.Command), argv.Literals(g.Args...)...)
	if g.Args == nil {
		words = append(words, argv.AnyWords)
	}
	return permit{
		target: target, commands: [][]argv.Value{words}, cwd: argv.Anything, searchPath: doas.SafePath,
		// The loader clears its own variables before a setuid program can hand them on.
		passes: func(variable string) bool {
			return g.Passes(variable) && !strings.HasPrefix(variable, "LD_") && variable != "GCONV_PATH"
		},
		seal: func(variables []string, _ string) []edit.Edit {
			if len(variables) == 0 {
				return nil
			}
			return g.Block(variables...)
		},
	}
}

// doasAllows reports whether a grant covers a call of start-up's. doas compares the words as they are typed.
func doasAllows(g doas.Grant, e shell.Elevation) bool {
	return g.Command == "" || len(e.Argv) > 0 && e.Argv[0].Text == g.Command && (g.Args == nil || slices.Equal(g.Args, argv.Texts(e.Argv[1:])))
}
