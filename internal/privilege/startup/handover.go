package startup

import (
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

// A Handover is how an entrypoint that starts as root gives the container to other accounts.
type Handover struct {
	// Receivers is empty if a plain start may leave the command to root.
	Receivers []account.Identity
	// ByRequest holds every place where it may, whatever the launch sets, mounts or asks to run.
	ByRequest []shell.Site
}

func (c Container) rootsEntrypoint() (Command, bool) {
	i := slices.IndexFunc(c.Commands, func(c Command) bool { return c.Main && c.Entrypoint > 0 && c.User.UID == 0 })
	if i < 0 {
		return Command{}, false
	}
	return c.Commands[i], true
}

// Handover follows the entrypoint to where it runs its command.
func (c Container) Handover() (h Handover) {
	command, ok := c.rootsEntrypoint()
	if !ok {
		return h
	}
	plain := c.PlainHandovers(nil)
	if len(plain) == 0 || slices.ContainsFunc(plain, func(site shell.Site) bool { return site.User.MayBeRoot() }) {
		return h
	}
	h.ByRequest = c.Follow(command, shell.Start{Argv: command.With(argv.AnyWords)}).handovers()
	for _, site := range slices.Concat(plain, h.ByRequest) {
		id, ok := c.IdentityAt(site)
		same := func(other account.Identity) bool { return other.UID == id.UID && SameSet(other.GIDs, id.GIDs) }
		if ok && !slices.ContainsFunc(h.Receivers, same) {
			h.Receivers = append(h.Receivers, id)
		}
	}
	if len(h.Receivers) == 0 { // only the launch names the account, as a rule the first ordinary one
		const firstOrdinary = "1000"
		if id, err := c.Accounts.Resolve(firstOrdinary + ":" + firstOrdinary); err == nil {
			h.Receivers = append(h.Receivers, id)
		}
	}
	return h
}

// PlainHandovers returns where the entrypoint may hand over if the launch adds nothing: at a restart, or
// with a nil agent at the first start.
func (c Container) PlainHandovers(agent shell.Agent) []shell.Site {
	command, ok := c.rootsEntrypoint()
	if !ok {
		return nil
	}
	usual := command.With(argv.AnyWords)
	if len(command.Argv) > command.Entrypoint {
		usual = argv.Literals(command.Argv...)
		for i := command.Entrypoint; i < len(usual); i++ {
			usual[i].Origin = argv.FromAgent // so that it is known wherever it turns up
		}
	}
	return c.Follow(command, shell.Start{Argv: usual, Plain: true, Agent: agent}).handovers()
}

// handovers returns where a run hands over. How its script ends counts only if it starts no coding agent.
func (r Run) handovers() []shell.Site {
	sessions := r.Sessions
	if len(sessions) == 0 {
		sessions = r.Endings
	}
	return slices.DeleteFunc(slices.Concat(r.Handovers, sessions), func(site shell.Site) bool { return site.Granted })
}

// IdentityAt returns the identity of a process of an ordinary account that is known.
func (c Container) IdentityAt(site shell.Site) (account.Identity, bool) {
	u := site.User
	if u.Name == "" || u.IsRoot() {
		return account.Identity{}, false
	}
	groups := slices.DeleteFunc(strings.Fields(site.Extra.Groups), func(name string) bool {
		_, err := c.Accounts.Resolve("0", name)
		return err != nil
	})
	if site.Extra.RootsGroups {
		for _, gid := range c.Starter.GIDs {
			groups = append(groups, strconv.Itoa(gid))
		}
	}
	spec := strconv.Itoa(u.UID)
	listed, inImage := c.Accounts.User(u.Name)
	isMade := !inImage && u.Home != ""
	switch {
	case inImage && listed.UID == u.UID:
		spec = u.Name
		groups = append(groups, strconv.Itoa(u.GID))
	case isMade:
		spec += ":" + strconv.Itoa(u.GID)
	case len(groups) > 0:
		spec += ":" + groups[0]
	}
	id, err := c.Accounts.Resolve(spec, groups...)
	if isMade {
		id = account.Identity{User: account.User{Name: u.Name, UID: u.UID, GID: u.GID, Home: u.Home}, GIDs: id.GIDs}
	}
	return id, err == nil
}

// SameSet reports whether two lists hold the same groups.
func SameSet(a, b []int) bool {
	within := func(a, b []int) bool {
		return !slices.ContainsFunc(a, func(id int) bool { return !slices.Contains(b, id) })
	}
	return within(a, b) && within(b, a)
}

// DropLine returns the last line of an entrypoint that gives up all of root.
func DropLine(to account.Identity) string {
	if to.Name == "" {
		return `exec setpriv --reuid UID --regid GID --clear-groups "$@"`
	}
	return "exec setpriv --reuid " + to.Name + " --regid " + strconv.Itoa(to.GID) + ` --init-groups "$@"`
}
