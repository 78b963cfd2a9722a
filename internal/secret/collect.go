package secret

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/doubt"
)

// The bounds of one [Result].
const (
	maxHits    = 4000
	maxLowHits = 500
	maxPatches = 50_000
	maxGaps    = 50
	maxMember  = 300
)

// An origin says where a finding's text came from.
type origin struct {
	member string // not masked yet
	offset int64  // of the text in its file
	line   int
	remedy Remedy
	// raw says that the text is an archive's own bytes. It may hold a member's content without
	// knowing its path, so the member's verdict replaces this one.
	raw bool
}

// A collector turns findings into a [Result].
type collector struct {
	Result
	seen         map[[sha256.Size]byte]*sighting
	low, patches int
}

type sighting struct {
	index int
	raw   bool
}

func (c *collector) add(f finding, from origin) {
	seen := c.seen[f.sum]
	if seen == nil {
		if f.low != "" && c.low >= maxLowHits {
			return
		}
		if f.low == "" && len(c.Hits)-c.low >= maxHits || len(c.Hits) >= 2*maxHits {
			c.Truncated = true
			return
		}
		if c.seen == nil {
			c.seen = map[[sha256.Size]byte]*sighting{}
		}
		seen = &sighting{index: len(c.Hits)}
		c.seen[f.sum] = seen
		c.Hits = append(c.Hits, Hit{})
		c.describe(seen, f, from)
	}
	hit := &c.Hits[seen.index]
	if seen.raw && !from.raw || hit.Low != "" && f.low == "" && seen.raw == from.raw {
		c.describe(seen, f, from)
	}
	if hit.Remedy == InArchive || from.remedy == InArchive {
		hit.Remedy = InArchive
		hit.Patches = nil
		return
	}
	// Low hits get half of the patches at most.
	if c.patches+len(f.edits) > maxPatches || hit.Low != "" && c.patches > maxPatches/2 {
		c.Truncated = c.Truncated || hit.Low == ""
		return
	}
	c.patches += len(f.edits)
	for _, e := range f.edits {
		hit.Patches = append(hit.Patches, Patch{from.offset + int64(e.start), from.offset + int64(e.end), e.text})
	}
}

// describe makes a finding the one that its hit tells of.
func (c *collector) describe(seen *sighting, f finding, from origin) {
	hit := &c.Hits[seen.index]
	if hit.Low != "" {
		c.low--
	}
	if f.low != "" {
		c.low++
	}
	seen.raw = from.raw
	*hit = Hit{
		Kind: f.id, Title: f.title, Line: from.line, Member: shortened(Mask(from.member)), Low: f.low, Provider: f.provider,
		Weak: f.weak, Tag: f.tag(), Remedy: max(hit.Remedy, from.remedy), Patches: hit.Patches,
	}
}

func (f finding) tag() string {
	if f.guessable {
		return ""
	}
	return hex.EncodeToString(f.sum[:4])
}

func (c *collector) addGap(member, reason string) {
	switch {
	case len(c.Gaps) < maxGaps:
		gap := doubt.Doubt{Reason: reason}
		gap.At.Path = shortened(Mask(member))
		c.Gaps = append(c.Gaps, gap)
	case len(c.Gaps) == maxGaps:
		c.Gaps = append(c.Gaps, doubt.Doubt{Reason: "more members that were not opened"})
	}
}

func shortened(name string) string {
	if len(name) <= maxMember {
		return name
	}
	return strings.ToValidUTF8(name[:maxMember], "") + "…"
}

// result gives a patch that lies within another, as in a blanked line, the place of that one.
func (c *collector) result() Result {
	var all []*Patch
	for _, hit := range c.Hits {
		for i := range hit.Patches {
			all = append(all, &hit.Patches[i])
		}
	}
	order := func(a, b Patch) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End)) }
	slices.SortStableFunc(all, func(a, b *Patch) int { return order(*a, *b) })
	for i := 1; i < len(all); i++ {
		switch last, next := all[i-1], all[i]; {
		case next.End <= last.End:
			*next = *last
		case next.Start < last.End:
			if int64(len(next.Text)) == next.End-next.Start {
				next.Text = next.Text[last.End-next.Start:]
			}
			next.Start = last.End
		}
	}
	for i := range c.Hits {
		hit := &c.Hits[i]
		slices.SortFunc(hit.Patches, order)
		hit.Patches = slices.Compact(hit.Patches)
	}
	return c.Result
}
