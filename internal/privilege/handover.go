package privilege

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/program"
	"github.com/imgharden/imgharden/internal/linux/shell"
)

// Receivers returns the accounts to which an entrypoint that starts as root hands the container. It
// returns none if a plain start may leave the command to root. It does not look at c.Agent.
func Receivers(c Container) []account.Identity {
	return (&startup{Container: c}).handover().receivers
}

// Drops reports whether the container starts as root, and its entrypoint hands it to the agent.
func (a *Analysis) Drops() bool { return a.search.drops() }

func (s *search) drops() bool {
	return slices.ContainsFunc(s.handover().receivers, func(id account.Identity) bool { return id.UID == s.Agent.UID })
}

// A handover is how an entrypoint that starts as root gives the container to other accounts.
type handover struct {
	receivers []account.Identity
	// sites holds every place where it may, whatever the launch sets, mounts or asks to run.
	sites []shell.Site
}

func (s *startup) handover() (h handover) {
	i := slices.IndexFunc(s.Commands, func(c Command) bool { return c.Main && c.Entrypoint > 0 && c.User.UID == 0 })
	if i < 0 {
		return h
	}
	command := s.Commands[i]
	anyCommand := command.with(shell.AnyWords)
	usual := anyCommand
	if len(command.Argv) > command.Entrypoint {
		usual = shell.Literals(command.Argv...)
		for i := command.Entrypoint; i < len(usual); i++ {
			usual[i].Choice = shell.Chosen // so that it is known wherever it turns up
		}
	}
	plain := s.handovers(s.follow(command, shell.Start{Argv: usual, Plain: true}))
	if len(plain) == 0 || slices.ContainsFunc(plain, func(site shell.Site) bool { return site.User.IsRoot() }) {
		return h
	}
	h.sites = slices.Concat(plain, s.handovers(s.follow(command, shell.Start{Argv: anyCommand})))
	for _, site := range h.sites {
		id, ok := s.identityAt(site)
		same := func(other account.Identity) bool { return other.UID == id.UID && sameSet(other.GIDs, id.GIDs) }
		if ok && !slices.ContainsFunc(h.receivers, same) {
			h.receivers = append(h.receivers, id)
		}
	}
	return h
}

// upkeep lists the commands of coding agents that start no session.
var upkeep = strings.Fields("auth config install login mcp plugin update")

// handovers adds the places where a run starts a coding agent, since it need not wait for that.
func (s *startup) handovers(r run) []shell.Site {
	sites := r.Handovers
	for _, call := range r.Calls {
		name, operands := call.Name, texts(call.Files())
		if call.Kind() == program.Interpreter && len(operands) > 0 {
			name, operands = path.Base(operands[0]), operands[1:]
		}
		idle := call.HasFlag("version v V help") || len(operands) > 0 && slices.Contains(upkeep, operands[0])
		if slices.Contains(s.CodingAgents, name) && !idle {
			sites = append(sites, call.Site)
		}
	}
	return sites
}

// identityAt returns the identity of a process of an ordinary account that is known.
func (s *startup) identityAt(site shell.Site) (account.Identity, bool) {
	if site.User.Name == "" || site.User.IsRoot() {
		return account.Identity{}, false
	}
	groups := slices.DeleteFunc(strings.Fields(site.Extra.Groups), func(name string) bool {
		_, err := s.Accounts.Resolve("0", name)
		return err != nil
	})
	if site.Extra.RootsGroups {
		for _, gid := range s.Starter.GIDs {
			groups = append(groups, strconv.Itoa(gid))
		}
	}
	spec := site.User.Name
	if _, listed := s.Accounts.User(spec); !listed {
		spec = strconv.Itoa(site.User.UID)
		if len(groups) > 0 {
			spec += ":" + groups[0]
		}
	}
	id, err := s.Accounts.Resolve(spec, groups...)
	return id, err == nil
}

// tryHandover covers an entrypoint that gives up root only in part, or only on some branches.
func (s *search) tryHandover(n *node) {
	if !s.drops() {
		return
	}
	for _, site := range s.handover().sites {
		id, _ := s.startup.identityAt(site)
		w := Weakness{Kind: KeepsRoot, Risk: Standing, At: site.At, Advice: "hand over with " + dropLine(s.Agent)}
		place := run{Command: Command{Name: "the entrypoint"}}.place(site.At)
		switch {
		case site.User.IsRoot():
			w.Message = place + " leaves the container to root, given another command, a variable or a file"
			w.Advice = "drop on that branch too, with " + dropLine(s.Agent) + "; or ignore this finding if no launch takes it"
		case site.Extra.Capabilities:
			w.Message = place + " drops root, but keeps capabilities"
		case slices.Contains(id.GIDs, 0) && !slices.Contains(s.identityOf(id.UID).GIDs, 0):
			w.Message = place + " drops root, but keeps its group"
		default:
			continue
		}
		s.link(n, s.root, false, step(w.At, w.Message), w)
	}
}

// dropLine returns the last line of an entrypoint that gives up all of root.
func dropLine(to account.Identity) string {
	if to.Name == "" {
		return `exec setpriv --reuid UID --regid GID --clear-groups "$@"`
	}
	return "exec setpriv --reuid " + to.Name + " --regid " + strconv.Itoa(to.GID) + ` --init-groups "$@"`
}
