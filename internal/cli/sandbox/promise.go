package sandbox

import (
	"slices"
	"strconv"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/launch"
)

// promises returns what the member's launch denies, for a later check to hold it to.
func (m member) promises() (words []deny.Word) {
	for _, word := range slices.Concat(deny.Words(), m.Deny.Tools()) {
		switch {
		case word == deny.Egress && (m.offline || m.proxy != nil):
		case !m.Deny.Has(word):
			continue
		case word == deny.Sudo: // It cannot work here, but its grants stay in the image.
			continue
		case word != deny.Peers && agent.IsPolicyWord(word) && (len(m.Coders) == 0 || slices.Contains(m.Unenforced, word)):
			continue
		}
		words = append(words, word)
	}
	return words
}

// promise records the words under [launch.DenyLabel].
func promise(c *launch.Container, words []deny.Word) {
	const maxValue = 63
	name := launch.DenyLabel
	for i, word := range words {
		switch value := c.Labels[name]; {
		case value == "":
			c.Labels[name] = string(word)
		case len(value)+1+len(word) <= maxValue:
			c.Labels[name] += "." + string(word)
		default:
			name = launch.DenyLabel + "." + strconv.Itoa(i)
			c.Labels[name] = string(word)
		}
	}
}
