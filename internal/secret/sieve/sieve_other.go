//go:build !amd64 || purego

package sieve

// classifyBlocks leaves the whole text to the portable code.
func (*Sieve) classifyBlocks([]byte) int { return 0 }
