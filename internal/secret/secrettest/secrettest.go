// Package secrettest makes up credentials in their real shapes, so that no test file holds one.
package secrettest

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"hash/fnv"
	"math/rand/v2"
	"regexp/syntax"
	"strings"

	"github.com/imgharden/imgharden/internal/secret/shape"
)

// Sample returns a made-up credential of a detector's kind. The same seed gives the same one.
// For a kind that is known by its context, such as "password", it returns a bare random value.
func Sample(kind string, seed uint64) string {
	name := fnv.New64()
	name.Write([]byte(kind))
	g := generator{random: rand.New(rand.NewPCG(seed, name.Sum64()))}
	switch kind {
	case "private-key":
		return g.privateKey()
	case "password", "url-password", "named-secret", "login":
		return g.matching(`[0-9A-Za-z]{24}`)
	case "aws-secret-key", "authorization":
		return g.matching(`[0-9A-Za-z]{40}`)
	}
	for _, s := range shape.All {
		if s.ID == kind {
			return g.matching(strings.Repeat(`[0-9A-Za-z]`, s.Lead)) + s.Prefixes[g.random.IntN(len(s.Prefixes))] + g.matching(s.Body)
		}
	}
	panic("secrettest: unknown kind " + kind)
}

type generator struct{ random *rand.Rand }

func (g generator) privateKey() string {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed([]byte(g.matching(`[ -~]{32}`))))
	if err != nil {
		panic(err)
	}
	return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
}

func (g generator) matching(pattern string) string {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		panic(err)
	}
	return string(g.appendMatch(nil, tree))
}

// appendMatch takes the first of alternatives, which is the usual form, and the fewest repeats.
func (g generator) appendMatch(text []byte, node *syntax.Regexp) []byte {
	switch node.Op {
	case syntax.OpLiteral:
		text = append(text, string(node.Rune)...)
	case syntax.OpCharClass:
		var members []byte
		for i := 0; i < len(node.Rune); i += 2 {
			for c := node.Rune[i]; c <= node.Rune[i+1]; c++ {
				members = append(members, byte(c))
			}
		}
		text = append(text, members[g.random.IntN(len(members))])
	case syntax.OpAlternate:
		text = g.appendMatch(text, node.Sub[0])
	case syntax.OpRepeat:
		for range node.Min {
			text = g.appendMatch(text, node.Sub[0])
		}
	case syntax.OpConcat:
		for _, part := range node.Sub {
			text = g.appendMatch(text, part)
		}
	default:
	}
	return text
}
