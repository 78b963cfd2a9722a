//go:build !purego

package sieve

import "golang.org/x/sys/cpu"

// nibbles holds the look-up tables of the vector code, each indexed by half a byte.
type nibbles struct {
	// A byte is a token byte if its two entries share a bit.
	low, high [16]byte
	// The pair whose first byte has these low bits.
	first, second [16]byte
}

var tables = func() (t nibbles) {
	for c, token := range tokenBytes {
		if token {
			t.high[c>>4] = 1 << (c >> 4)
			t.low[c&15] |= 1 << (c >> 4)
		}
	}
	for i := range t.first {
		t.first[i] = byte(i + 1) // no byte that is looked up here equals it
	}
	for _, pair := range pairs {
		t.first[pair[0]&15] = pair[0]
		t.second[pair[0]&15] = pair[1]
	}
	return t
}()

// classifyBlocks classifies as much of text as the vector code can, and returns how much that is.
func (s *Sieve) classifyBlocks(text []byte) int {
	blocks := (len(text) - lookahead) / blockSize
	if blocks <= 0 || !cpu.X86.HasAVX2 {
		return 0
	}
	classifyAVX2(&text[0], blocks, &tables, &s.token[0], &s.wide[0], &s.mark[0])
	return blocks * blockSize
}

//go:noescape
func classifyAVX2(text *byte, blocks int, tables *nibbles, token, wide, mark *byte)
