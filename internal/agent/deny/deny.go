// Package deny is the vocabulary of --deny: what the agent must not have.
package deny

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
)

// A Word is one thing that can be denied.
type Word string

// The words of --deny.
const (
	Sudo     Word = "sudo"
	Web      Word = "web"
	MCP      Word = "mcp"
	Bypass   Word = "bypass"
	Hooks    Word = "hooks"
	Override Word = "override"
	Peers    Word = "peers"
	Egress   Word = "egress"
	Host     Word = "host"

	// All stands for every word that applies to the target, except [Host]. That one changes how the
	// user gets at the agent's work, and so has to be named.
	All Word = "all"
)

// Words lists the vocabulary, without [All].
func Words() []Word { return []Word{Sudo, Web, MCP, Bypass, Hooks, Override, Peers, Egress, Host} }

// A Set is the words that the user gave.
type Set []Word

// Parse reads words, each of which may itself be a comma-separated list.
func Parse(lists ...string) (Set, error) {
	var set Set
	known := append(Words(), All)
	for text := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		word := Word(strings.ToLower(strings.TrimSpace(text)))
		switch {
		case word == "" || set.Named(word):
		case slices.Contains(known, word):
			set = append(set, word)
		default:
			return nil, fault.WithHint(fmt.Errorf("cannot deny %q", text), "%s", suggest.Hint(string(word), known))
		}
	}
	return set, nil
}

// Has reports whether word is denied, by name or through [All].
func (s Set) Has(word Word) bool { return s.Named(word) || s.Named(All) && word != Host }

// Named reports whether the user asked for word itself, which makes it a fault if nothing can judge it.
func (s Set) Named(word Word) bool { return slices.Contains(s, word) }
