package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/pkgdb"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// Settings are what the user asked of a check.
type Settings struct {
	User    string
	Deny    deny.Set
	Protect []string
	Limits  limit.Set
}

// An Input is what is checked. It has an image, a launch or both.
type Input struct {
	Image  *Image
	Launch *launch.Container
	// Sketch is set if Image is only what a Dockerfile is expected to build.
	Sketch Sketch
	// Documents are those of the index around the image.
	Documents []Document
	Settings

	host hostFacts
	// otherStarts are what [Input.ReadOtherStarts] found.
	otherStarts []startup.Command
	// scripts are the mounted ones that start-up runs. They are read only to plan and weigh a repair.
	scripts []rootfs.Mount
	// analysed is what the search for those ended on.
	analysed []*Subject
}

// A Sketch says which parts of an image that is not built yet are guesses.
type Sketch interface {
	// UserIsKnown reports whether the Dockerfile or its base shows which user the image has.
	UserIsKnown() bool
	// IsDoubtful reports whether it takes the build to decide if something is written.
	IsDoubtful(at edit.Location) bool
}

// A Process is how the container starts: what the image says, as the launch amends it.
type Process struct {
	// User starts the entrypoint. RemoteUser, if set, is the account in which a dev container
	// tool runs the agent.
	User, RemoteUser string
	GroupAdd         []string
	// Env may hold secrets.
	Env                 []string
	Entrypoint, Command []string
	WorkDir             string
	Hooks               []launch.Hook
	NoNewPrivileges     bool
}

// Getenv returns the value of a variable.
func (p Process) Getenv(name string) string {
	for _, pair := range slices.Backward(p.Env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	if name == "PATH" {
		return rootfs.DefaultPath
	}
	return ""
}

// A Subject is an input as one account meets it. Without an image, only Input and Process are set.
type Subject struct {
	Input
	Process Process
	// Tree is the image's tree with the launch's mounts.
	Tree     *rootfs.Tree
	Accounts *account.Database
	Packages *pkgdb.Database
	// Agent is the account that is judged, and Starter the one that runs the entrypoint.
	Agent, Starter account.Identity
	// Notes are said under the verdict.
	Notes []string

	// Privilege is the search from the agent's account to root.
	Privilege *privilege.Analysis
	handover  startup.Handover
	policyAnalysis
	facts []Fact
}

// Subjects returns the input once for each account that the agent may run as. Call it inside
// [Image.RunUntilLoaded], as its result is only final once no file is pending.
func Subjects(in Input) ([]*Subject, error) {
	shared := Subject{Input: in}
	if in.Image != nil {
		c := in.Image.Config
		label := in.Image.Label
		shared.Tree = in.Image.Tree
		shared.Process = Process{
			User: c.User, RemoteUser: cmp.Or(label.RemoteUser.Value, label.User.Value), Env: c.Env,
			Entrypoint: c.Entrypoint, Command: c.Cmd, WorkDir: c.WorkingDir, Hooks: label.Hooks,
		}
	}
	shared.applyLaunch()
	shared.applyKit()
	shared.takePromises()
	if len(in.scripts) > 0 {
		shared.Tree = shared.Tree.WithMounts(in.Launch != nil && in.Launch.ReadOnly.Value, in.scripts)
	}
	if in.Image == nil {
		return []*Subject{&shared}, nil
	}

	var err error
	shared.Accounts, err = account.Load(shared.Tree, historyPasswords(in.Image)...)
	if err != nil {
		return nil, err
	}
	shared.Packages = in.Image.packagesAt(len(in.Image.Layers))
	shared.applyPodAccount()
	agents, err := shared.chooseAccounts()
	if err != nil {
		return nil, err
	}
	return shared.analyse(agents)
}

// chooseAccounts sets Starter, and returns the accounts to judge.
func (s *Subject) chooseAccounts() ([]account.Identity, error) {
	if accounts := s.chooseInDirectory(); accounts != nil {
		return accounts, nil
	}
	resolve := func(spec string) (account.Identity, error) { return s.Accounts.Resolve(spec, s.Process.GroupAdd...) }
	var startErr error
	s.Starter, startErr = resolve(s.Process.User)
	// A plain run gives the container to its user, unless the entrypoint hands it on.
	if startErr == nil {
		s.handover = privilege.HandoverOf(s.container())
	}
	receivers := slices.Clone(s.handover.Receivers)
	if s.User != "" {
		agent, err := resolve(s.User)
		if err != nil {
			return nil, fault.WithHint(fmt.Errorf("--user: %w", err), "name an account in the image's /etc/passwd, or a uid")
		}
		if startErr != nil {
			s.Starter = agent
			s.handover = privilege.HandoverOf(s.container()) // a dev container's label may still start it as root
		} else if s.Starter.UID == agent.UID && !strings.Contains(s.User, ":") {
			agent = s.Starter // it starts with the group that USER gives it
		}
		if same := slices.DeleteFunc(receivers, func(id account.Identity) bool { return id.UID != agent.UID }); len(same) > 0 {
			return same, nil
		}
		return []account.Identity{agent}, nil
	}
	if startErr != nil {
		return nil, fault.WithHint(fmt.Errorf("the container cannot start as its user: %w", startErr),
			"name the agent's account with --user")
	}
	if s.Image.LabelError != nil {
		s.Notes = append(s.Notes, fmt.Sprintf("the %s label is ignored: %v", devcontainer.LabelName, s.Image.LabelError))
	}
	if len(receivers) > 0 {
		return s.withRemoteUser(receivers), nil
	}
	if s.Process.RemoteUser == "" {
		return []account.Identity{s.Starter}, nil
	}
	remote, err := resolve(s.Process.RemoteUser)
	switch {
	case err != nil:
		s.Notes = append(s.Notes, fmt.Sprintf("the dev container's user is not judged: %v", err))
		return []account.Identity{s.Starter}, nil
	case s.Starter.UID == 0 && remote.UID != 0:
		s.Notes = append(s.Notes, "a dev container runs the agent as "+remote.DisplayName()+", but a plain docker run starts as root")
		return []account.Identity{remote}, nil
	case s.Starter.UID == remote.UID && slices.Equal(s.Starter.GIDs, remote.GIDs):
		return []account.Identity{remote}, nil
	}
	s.noteBoth(remote, s.Starter)
	return []account.Identity{remote, s.Starter}, nil
}

// withRemoteUser puts the account of a dev container, if that is another, before those that the entrypoint drops to.
func (s *Subject) withRemoteUser(receivers []account.Identity) []account.Identity {
	remote := s.resolveOr(s.Process.RemoteUser, receivers[0])
	if slices.ContainsFunc(receivers, func(id account.Identity) bool { return id.UID == remote.UID }) {
		return receivers
	}
	s.noteBoth(remote, receivers[0])
	return append([]account.Identity{remote}, receivers...)
}

func (s *Subject) noteBoth(remote, plain account.Identity) {
	const note = "a dev container runs as %s and a plain docker run as %s; both are judged"
	s.Notes = append(s.Notes, fmt.Sprintf(note, remote.DisplayName(), plain.DisplayName()))
}

// Credentials returns those of the agent's process.
func (s *Subject) Credentials() rootfs.Credentials {
	c := s.Agent.Credentials()
	c.Cwd = s.Process.WorkDir
	return c
}

// Home returns the agent's home directory.
func (s *Subject) Home() string { return cmp.Or(s.Process.Getenv("HOME"), s.Agent.Home, "/") }

// Territory returns what no repair may take from the agent.
func (s *Subject) Territory() rootfs.Territory {
	return rootfs.Territory{Home: s.Home(), WorkDir: s.Process.WorkDir, SearchPath: s.Process.Getenv("PATH")}
}
