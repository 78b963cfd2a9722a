package secret

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/imgharden/imgharden/internal/secret/shape"
)

// The shapes belong to the process, as image formats do in package image: text is masked in many
// places that know of no check, and none of them may show a team's own token.
var (
	anchors   atomic.Pointer[anchorIndex]
	addShapes sync.Mutex
)

func init() { anchors.Store(newAnchorIndex(shape.All, "")) }

// AddShape makes every later scan and mask know one more shape. Adding the same again does nothing.
func AddShape(s *shape.Shape) error {
	addShapes.Lock()
	defer addShapes.Unlock()
	known := anchors.Load()
	description := fmt.Sprintf("%q %q %q %q;", s.ID, s.Title, s.Prefixes, s.Body)
	if strings.Contains(known.added, description) {
		return nil
	}
	if slices.ContainsFunc(known.shapes, func(other *shape.Shape) bool { return other.ID == s.ID }) {
		return fmt.Errorf("another shape has the ID %s", s.ID)
	}
	anchors.Store(newAnchorIndex(append(slices.Clip(known.shapes), s), known.added+description))
	return nil
}

// AddedShapes describes what [AddShape] has added. A scan is only valid for the same value.
func AddedShapes() string { return anchors.Load().added }

const filterBits = 15

// An anchorIndex finds the prefixes of all shapes in one pass.
type anchorIndex struct {
	// filter has an entry for each hash of three bytes, with a bit for the low bits of the fourth.
	filter [1 << filterBits]uint8
	byHash map[uint32][]anchor

	shapes []*shape.Shape
	added  string
}

func hashThree(four uint32) uint32 { return four * (0x9e3779 << 8) >> (32 - filterBits) }

func newAnchorIndex(shapes []*shape.Shape, added string) *anchorIndex {
	index := &anchorIndex{byHash: map[uint32][]anchor{}, shapes: shapes, added: added}
	for _, s := range shapes {
		for _, prefix := range s.Prefixes {
			fourth := uint8(0xff)
			if len(prefix) > 3 {
				fourth = 1 << (prefix[3] & 7)
			}
			hash := hashThree(binary.LittleEndian.Uint32([]byte(prefix + " ")))
			index.filter[hash] |= fourth
			index.byHash[hash] = append(index.byHash[hash], anchor{prefix, s})
		}
	}
	return index
}

// next returns the first position in text where a prefix may start, or -1.
func (x *anchorIndex) next(text []byte) int {
	for i := range len(text) - 3 {
		four := binary.LittleEndian.Uint32(text[i : i+4 : i+4])
		// Nearly all entries are empty, so the first test spares the shift.
		if entry := x.filter[hashThree(four)]; entry != 0 && entry>>(four>>24&7)&1 != 0 {
			return i
		}
	}
	return -1
}
