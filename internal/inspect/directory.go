package inspect

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/capability"
	"github.com/imgharden/imgharden/lint/edit"
)

// Directory returns the file system that the image stands for, or nil if it is a real one.
func (i *Image) Directory() layer.Directory {
	if i == nil || len(i.Layers) == 0 {
		return nil
	}
	return i.Layers[0].Blob.Directory()
}

// ordinaryAccounts returns those that may be the agent's in a file system, which names no user.
func (s *Subject) ordinaryAccounts() (accounts []account.Identity) {
	const first, nobody = 1000, 65534
	for _, u := range s.Accounts.Users() {
		canLogIn := !slices.Contains([]string{"nologin", "false"}, path.Base(u.Shell))
		// A build often makes the agent with useradd --system, or with the ID of a Mac's user.
		home := s.Tree.Stat(u.Home)
		hasHome := u.UID != 0 && path.Dir(u.Home) == "/home" && home != nil && home.UID == u.UID
		if u.UID >= first && u.UID != nobody && canLogIn || hasHome {
			accounts = append(accounts, s.Accounts.Login(u))
		}
	}
	return accounts
}

// chooseInDirectory returns the accounts to judge if nothing names one, and says what is not seen.
func (s *Subject) chooseInDirectory() []account.Identity {
	if s.Image.Directory() == nil {
		return nil
	}
	s.Notes = append(s.Notes,
		"no layers, history or config were seen: check the image too for its user, start-up and deleted secrets")
	if s.Image.Directory().IsLive() && s.Launch == nil {
		s.Notes = append(s.Notes, "no mounts, sockets or processes were seen: run check rootfs:/ where the agent runs")
	}
	if s.User != "" || s.Process.User != "" {
		return nil
	}
	accounts := s.ordinaryAccounts()
	if len(accounts) == 0 {
		return nil
	}
	var names []string
	for _, a := range accounts {
		names = append(names, a.DisplayName())
	}
	s.Starter = accounts[0]
	who := strings.Join(names, " or ")
	s.Notes = append(s.Notes, "the agent is taken to run as "+who+", and not as root; --user names its account")
	return accounts
}

// directoryFacts are what only a file system shows, or fails to show.
func (s *Subject) directoryFacts() (facts []Fact) {
	dir := s.Image.Directory()
	if dir == nil {
		return nil
	}
	if unread := dir.Unread(); len(unread) > 0 {
		const named = 5
		message := "could not read " + strings.Join(unread[:min(len(unread), named)], ", ")
		if len(unread) > named {
			message += fmt.Sprintf(" and %d more", len(unread)-named)
		}
		facts = append(facts, Fact{
			Answers: Unknown.because(message).to(Root, Policy), Rule: Unproven, Severity: Medium,
			Message: message, Key: "unread", Advice: "run the check as root, with --user " + s.Agent.DisplayName(),
		})
		s.Notes = append(s.Notes, message)
	}
	if inside := s.Started().Inside; inside != nil {
		facts = slices.Concat(facts, s.insideFacts(inside), s.socketFacts())
	}
	return facts
}

func (s *Subject) insideFacts(inside *launch.Inside) []Fact {
	facts := []Fact{{Answers: Unknown.because("from inside, the host's side is not seen").to(Host)}}
	if inside.Machine {
		facts = append(facts, Fact{Answers: Yes.because("root can remount what is read-only").ifRoot().to(Policy)})
	}
	for _, held := range inside.Capabilities {
		if held.Danger() != capability.NoDanger {
			message := "the agent itself has the capability " + string(held)
			f := settingFact(DangerousCapability, High, launch.Position{}, message, "do not add it")
			f.answer(yesIf(held.Danger() == capability.GivesRoot), f.Message, Root)
			facts = append(facts, f)
		}
	}
	for _, target := range inside.Unlisted {
		// All that the agent can make in its own directory is taken for granted.
		if dir := s.Tree.Stat(target); s.Process.NoNewPrivileges || dir != nil && dir.UID != 0 {
			s.Notes = append(s.Notes, "what is mounted at "+target+" was read only in part")
			continue
		}
		message := "what is mounted at " + target + " allows setuid programs, and was read only in part"
		facts = append(facts, Fact{
			Answers: Unknown.because(message).to(Root, Policy), Rule: Unproven, Severity: Medium,
			Message: message, Key: target, Advice: "mount it with nosuid" + orIgnore,
		})
	}
	return facts
}

// harmlessSocket matches those of root's that only take logs or answer questions. What the system bus
// allows is judged by polkit's rules.
var harmlessSocket = regexp.MustCompile(`^(/var)?/run/(nscd/socket|dbus/system_bus_socket|uuidd/request|postgresql/.*|` +
	`systemd/(notify|journal/.*|userdb/.*|resolve/.*|io\.systemd?\.ManagedOOM))$`)

// socketFacts are the sockets that the agent can write to, and behind which root or an engine listens.
func (s *Subject) socketFacts() (facts []Fact) {
	if s.Agent.UID == 0 {
		return nil
	}
	for _, socket := range s.Tree.Find(func(f *rootfs.File) bool { return f.Mode.Type() == fs.ModeSocket }) {
		name := socket.Path()
		source := name
		for _, m := range s.Launch.Inside.Binds {
			if m.Target == name {
				source = m.Source
			}
		}
		f := Fact{At: edit.Location{Path: name}, Key: "socket"}
		switch {
		case !s.canConnect(socket):
			continue
		case launch.Mount{Type: launch.Bind, Source: source, Target: name}.HoldsEngineSocket():
			f.Rule = EngineSocket
			f.Severity = Critical
			f.Message = "the agent can write to the socket of an engine"
			f.Advice = "take the engine away, and build or run containers outside the sandbox"
			f.Answers = Yes.because("an engine answers at "+name+", and starts anything as root").to(Root, Policy)
		case socket.UID == 0 && !harmlessSocket.MatchString(name):
			f.Rule = Unproven
			f.Severity = Medium
			f.Message = "the agent can write to this root-owned socket, whose service is not known"
			f.Advice = "close the socket to the agent" + orIgnore
			f.Answers = Unknown.because("the agent can write to root's socket "+name).to(Root, Policy)
		default:
			continue
		}
		facts = append(facts, f)
	}
	return facts
}

// canConnect goes by the socket's mode, since a read-only mount does not keep it from answering.
func (s *Subject) canConnect(socket *rootfs.File) bool {
	return slices.ContainsFunc(s.actors(), func(a actor) bool {
		for dir := socket.Parent(); dir != nil; dir = dir.Parent() {
			if !dir.Permits(a.credentials, rootfs.Execute) {
				return false
			}
		}
		return socket.Permits(a.credentials, rootfs.Write)
	})
}
