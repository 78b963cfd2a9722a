package archive

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/imgharden/imgharden/internal/base/fault"
)

// An entry is one line of an archive's table of contents.
type entry struct {
	// names holds its tags, the fullest first.
	names []string
	// content is equal for entries that differ only in their names.
	content string
	// attached marks a signature or the like, which describes another entry.
	attached bool
}

func (e entry) answersTo(ref string) bool {
	return slices.ContainsFunc(e.names, func(have string) bool { return sameName(have, ref) })
}

// sameName compares tags, and image names in any spelling. A lone word is taken as a tag, except
// beside a full name, so that "agent" finds "docker.io/library/agent:latest".
func sameName(a, b string) bool {
	if a == b || !strings.ContainsAny(a+b, ":/") {
		return a == b
	}
	x, errX := name.NewTag(a)
	y, errY := name.NewTag(b)
	return errX == nil && errY == nil && x.Name() == y.Name()
}

// choose returns the positions of the entries that ref names. It is a tag, @N, or empty where the
// archive holds one thing. Several positions are the platforms of one image.
func choose(entries []entry, ref string) ([]int, error) {
	var chosen []int
	for i, e := range entries {
		if ref == "" || ref == "@"+strconv.Itoa(i) || e.answersTo(ref) {
			chosen = append(chosen, i)
		}
	}
	if ref == "" && slices.ContainsFunc(entries, func(e entry) bool { return len(e.names) > 0 }) {
		chosen = slices.DeleteFunc(chosen, func(i int) bool { return entries[i].attached })
	}
	all := func(alike func(a, b entry) bool) bool {
		return !slices.ContainsFunc(chosen, func(i int) bool { return !alike(entries[chosen[0]], entries[i]) })
	}
	switch {
	case len(chosen) == 0 && ref == "":
		return nil, notImage("it lists none")
	case len(chosen) == 0:
		return nil, withChoices(fmt.Errorf("no image in it is named %q", ref), entries)
	case all(func(a, b entry) bool { return a.content == b.content }):
		return chosen[:1], nil
	case all(func(a, b entry) bool { return slices.Equal(a.names, b.names) }):
		return chosen, nil
	default:
		return nil, several(entries)
	}
}

func several(entries []entry) error {
	return withChoices(errors.New("it holds several images"), entries)
}

func withChoices(err error, entries []entry) error {
	var choices []string
	for i, e := range entries {
		choice := "@" + strconv.Itoa(i)
		if len(e.names) > 0 {
			choice = e.names[0]
		}
		choice = strconv.Quote(choice)
		if !slices.Contains(choices, choice) && !e.attached {
			choices = append(choices, choice)
		}
	}
	return fault.WithHint(err, "name one as in oci:DIR:TAG or docker-archive:FILE:TAG; it has %s", strings.Join(choices, ", "))
}
