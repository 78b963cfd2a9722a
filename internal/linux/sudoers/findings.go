package sudoers

import (
	"fmt"
	"slices"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/linux/account"
)

// findings gathers grants from all requests, under all assumptions.
type findings struct {
	list   []*finding
	index  map[grantKey]*finding
	doubts doubt.List
}

type finding struct {
	Grant
	order  int
	users  map[account.User]bool
	groups map[account.Group]bool
}

// A grantKey tells apart the grants that cannot be merged.
type grantKey struct {
	reference
	terms          string
	needsDirectory bool
}

func (found *findings) add(g Grant, order int) {
	key := grantKey{g.ref, fmt.Sprint(g.Command, g.Env.settings, g.Waiver, g.Env.SecurePath, g.Except, g.passwordOwner), false}
	users := g.RunAs
	if g.NeedsDirectory {
		// What is sure already needs no speculation.
		if sure := found.index[key]; sure != nil {
			users = slices.DeleteFunc(slices.Clone(users), func(u account.User) bool { return sure.users[u] })
		}
		key.needsDirectory = true
		if len(users) == 0 {
			return
		}
	}
	f := found.index[key]
	if f == nil {
		f = &finding{g, order, map[account.User]bool{}, map[account.Group]bool{}}
		f.RunAs = nil
		f.RunAsGroups = nil
		f.hidden = nil
		found.index[key] = f
		found.list = append(found.list, f)
	}
	f.RunAs = union(f.RunAs, users, f.users)
	f.RunAsGroups = union(f.RunAsGroups, g.RunAsGroups, f.groups)
	f.hidden = append(f.hidden, g.hidden...)
}

func union[T comparable](list, more []T, seen map[T]bool) []T {
	for _, item := range more {
		if !seen[item] {
			list = append(list, item)
			seen[item] = true
		}
	}
	return list
}
