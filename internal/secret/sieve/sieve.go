// Package sieve finds the few places in a text that deserve a closer look.
//
// Hundreds of prefixes are too many for a vector search, but every token, in base64 or not, is a
// long run of a few characters. So one vector pass turns the text into three bitmaps, and the rest
// of the scanner sees only what they point at.
package sieve

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
)

// MinRun is the length of the shortest run that is reported.
const MinRun = 20

const (
	blockSize = 32 // bytes of text in one step of the vector code
	lookahead = 2  // bytes past a block that its bits depend on
	slack     = 16 // zero bytes after a bitmap, so that a word can be loaded anywhere in it
)

// pairs lists the marks, each a byte and the byte two places on. The vector code looks a pair up
// by the low four bits of its first byte, so those must differ.
var pairs = [...][2]byte{
	{':', '/'},   // "://", also with its slashes escaped
	{'-', 'E'},   // "-BEGIN"
	{'P', 0x03},  // a zip entry
	{0x1f, 0x08}, // gzip
	{0xb5, 0xfd}, // zstd, from its second byte
	{'7', 'X'},   // xz, from its second byte
}

var tokenBytes = func() (set [256]bool) {
	for _, c := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+-./_~") {
		set[c] = true
	}
	return set
}()

// A Sieve holds one bit per byte of a text, three times. The zero value is ready for [Sieve.Load].
type Sieve struct {
	token []byte // the byte can be part of a run
	wide  []byte // so it can, and a zero follows
	mark  []byte // the byte starts one of the pairs
}

// Load replaces the text that the sieve describes.
func (s *Sieve) Load(text []byte) {
	s.resize(len(text))
	s.classify(text, s.classifyBlocks(text))
}

func (s *Sieve) resize(length int) {
	size := length/8 + slack
	for _, bitmap := range []*[]byte{&s.token, &s.wide, &s.mark} {
		*bitmap = slices.Grow((*bitmap)[:0], size)[:size]
		clear((*bitmap)[size-slack:])
	}
}

// classify is the portable definition of the bitmaps. from is a multiple of 8.
func (s *Sieve) classify(text []byte, from int) {
	for ; from < len(text); from += 8 {
		var group [8 + lookahead]byte
		rest := text[from:]
		if len(rest) < len(group) {
			rest = append(append(group[:0], rest...), "\xff\xff\xff\xff\xff\xff\xff\xff\xff"[:len(group)-len(rest)]...)
		}
		window := (*[len(group)]byte)(rest)
		var all uint32
		for i := range 8 {
			both := leads[window[i]] & (1 | follows[window[i+1]]&(1<<8) | follows[window[i+2]]&^(1<<8))
			all |= (both&0x101 | (both>>16+0xff)>>8<<16) << i
		}
		s.token[from/8] = byte(all)
		s.wide[from/8] = byte(all >> 8)
		s.mark[from/8] = byte(all >> 16)
	}
}

// leads and follows have bit 0 for a token byte, bit 8 for a wide one and bit 16+i for pair i.
var leads, follows = func() (leads, follows [256]uint32) {
	for c, token := range tokenBytes {
		if token {
			leads[c] = 1 | 1<<8
		}
	}
	follows[0] = 1 << 8
	for i, pair := range pairs {
		leads[pair[0]] |= 1 << (16 + i)
		follows[pair[1]] |= 1 << (16 + i)
	}
	return leads, follows
}()

// Runs yields the start and end of each run of at least [MinRun] token bytes.
func (s *Sieve) Runs() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start, end := s.nextRun(0); start < end && yield(start, end); {
			start, end = s.nextRun(end)
		}
	}
}

func (s *Sieve) nextRun(from int) (start, end int) {
	const step = (64 - MinRun) / 8 // words overlap, so that one of them holds the first MinRun bits of a run
	bitmap := s.token
	wanted := ^uint64(0) << (from % 8)
	for i := from / 8; i+8 <= len(bitmap); i += step {
		word := binary.LittleEndian.Uint64(bitmap[i:]) & wanted
		word &= word >> 1
		word &= word >> 2
		word &= word >> 4
		if word == 0 {
			// Machine code has few runs, and each fills a byte of the bitmap. The next word starts just before one.
			full := bytes.IndexByte(bitmap[i+step:], 0xff)
			if full < 0 {
				return 0, 0
			}
			i += full - 1
		}
		word &= word >> 8
		word &= word >> (MinRun - 16)
		if word != 0 {
			start = 8*i + bits.TrailingZeros64(word)
			for i = start/8 + 1; binary.LittleEndian.Uint64(bitmap[i:]) == ^uint64(0); {
				i += 8
			}
			return start, 8*i + bits.TrailingZeros64(^binary.LittleEndian.Uint64(bitmap[i:]))
		}
		wanted = ^uint64(0)
	}
	return 0, 0
}

// NextWide returns a position at or after from where eight token characters in UTF-16 start, or
// -1. It misses no run of 16 such characters.
func (s *Sieve) NextWide(from int) int {
	bitmap := s.wide
	wanted := ^uint64(0) << (from % 8)
	for i := from / 8; i+8 <= len(bitmap); i += 8 {
		word := binary.LittleEndian.Uint64(bitmap[i:]) & wanted
		word &= word >> 2
		word &= word >> 4
		word &= word >> 8
		if word != 0 {
			return 8*i + bits.TrailingZeros64(word)
		}
		wanted = ^uint64(0)
	}
	return -1
}

// Marks yields each position where a URL's "://", a PEM block or an archive may start.
func (s *Sieve) Marks() iter.Seq[int] {
	return func(yield func(int) bool) {
		for bitmap, i := s.mark, 0; i+8 <= len(bitmap); i += 8 {
			for word := binary.LittleEndian.Uint64(bitmap[i:]); word != 0; word &= word - 1 {
				if !yield(8*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
