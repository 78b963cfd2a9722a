// Package deny is the vocabulary of --deny: what the agent must not have.
package deny

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
)

// A Word is one thing that can be denied: one of the constants, or a tool by its agent's own name.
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

// Parse reads words and the names of tools. Each list may hold several, with commas between them.
// Only a tool's name must be in the right case, as it must in a policy.
func Parse(tools []Word, lists ...string) (Set, error) {
	var set Set
	known := append(Words(), All)
	for text := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		word := Word(strings.TrimSpace(text))
		if lower := Word(strings.ToLower(string(word))); slices.Contains(known, lower) {
			word = lower
		}
		switch {
		case word == "" || set.Named(word):
		case slices.Contains(known, word) || slices.Contains(tools, word):
			set = append(set, word)
		default:
			hint := suggest.Hint(string(word), known) + "; or name a tool, such as WebSearch"
			if meant, ok := suggest.Closest(string(word), slices.Concat(known, tools)); ok {
				hint = fmt.Sprintf("did you mean %q?", meant)
			}
			return nil, fault.WithHint(fmt.Errorf("cannot deny %q", text), "%s", hint)
		}
	}
	return set, nil
}

// Tools returns the words that name a single tool.
func (s Set) Tools() []Word {
	return slices.DeleteFunc(slices.Clone(s), func(word Word) bool { return word == All || slices.Contains(Words(), word) })
}

// Has reports whether word is denied, by name or through [All].
func (s Set) Has(word Word) bool {
	return s.Named(word) || s.Named(All) && word != Host && slices.Contains(Words(), word)
}

// Named reports whether the user asked for word itself, which makes it a fault if nothing can judge it.
func (s Set) Named(word Word) bool { return slices.Contains(s, word) }
