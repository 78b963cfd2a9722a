package inspect

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/internal/privilege/startup"
	"github.com/imgharden/imgharden/lint/edit"
)

// leaveRoot returns the repair of an image that runs as root, but was made for another account.
// It returns nil if the user must choose.
func (s *Subject) leaveRoot() *privilege.Repair {
	isAskedFor := s.User != "" || s.Process.RemoteUser != "" || s.Started().StartsAs().Value != ""
	if isAskedFor || s.Starter.UID != 0 {
		return nil
	}
	if defaults := s.Privilege.Startup().DefaultsThatDrop(); defaults != nil {
		return settingDefaults(defaults)
	}
	return s.switchToIntended()
}

func settingDefaults(defaults []edit.SetEnv) *privilege.Repair {
	repair := &privilege.Repair{Effect: "get the container as root"}
	var pairs []string
	for _, d := range defaults {
		repair.Edits = append(repair.Edits, d)
		pairs = append(pairs, d.Name+"="+d.Value)
	}
	repair.Summary = "sets " + strings.Join(pairs, " and ") + ", so that the entrypoint drops root even if the launch gives no ID"
	return repair
}

// switchToIntended needs a sign for one account alone: that an account exists does not show that it is the agent's.
func (s *Subject) switchToIntended() *privilege.Repair {
	candidates := slices.DeleteFunc(s.ordinaryAccounts(), func(id account.Identity) bool { return s.signOf(id) == "" })
	if len(candidates) != 1 || s.livesInRootsHome() || !s.canWork(candidates[0]) {
		return nil
	}
	repair, err := s.SwitchTo(candidates[0].Name)
	if err != nil || repair == nil {
		return nil
	}
	repair.Summary += ", since " + s.signOf(candidates[0])
	return repair
}

// signOf says what shows that the agent is meant to run as an account, or returns "".
func (s *Subject) signOf(id account.Identity) string {
	inHome := func(name string) bool { return path.Dir(id.Home) != "/" && rootfs.Within(name, id.Home) }
	for _, p := range s.Policies {
		if slices.ContainsFunc(p.Installs, func(i agent.Install) bool { return inHome(s.Tree.Resolve(i.Program)) }) {
			return p.Title + " is installed in its home"
		}
	}
	if dir := s.workDir(); dir != nil && (dir.UID == id.UID || inHome(dir.Path())) || s.startUpGivesWorkDir(id) {
		return "the working directory is its own"
	}
	if name, ok := s.variableWith(inHome); ok {
		return name + " names its home"
	}
	return ""
}

// variableWith returns the first variable whose value, or an item of it as of PATH, matches.
func (s *Subject) variableWith(matches func(string) bool) (string, bool) {
	for _, pair := range s.Process.Env {
		if name, value, _ := strings.Cut(pair, "="); slices.ContainsFunc(strings.Split(value, ":"), matches) {
			return name, true
		}
	}
	return "", false
}

func (s *Subject) workDir() *rootfs.File { return s.Tree.Stat(cmp.Or(s.Process.WorkDir, "/")) }

func (s *Subject) startUpGivesWorkDir(id account.Identity) bool {
	dir := s.workDir()
	if dir == nil {
		return false
	}
	for _, r := range s.Privilege.Started() {
		for _, c := range r.Changes {
			isToIt := slices.ContainsFunc(c.Owners, func(u shell.User) bool { return u.UID == id.UID })
			if isToIt && s.Tree.Stat(c.Path.Text) == dir {
				return true
			}
		}
	}
	return false
}

// canWork reports whether an account would keep what root has as the agent: its programs and its working directory.
func (s *Subject) canWork(id account.Identity) bool {
	for _, p := range s.Policies {
		if slices.ContainsFunc(p.Installs, func(i agent.Install) bool { return !s.Tree.Can(id.Credentials(), rootfs.Execute, i.Program) }) {
			return false
		}
	}
	dir := s.workDir()
	return dir == nil || dir == s.Tree.Root() || s.emptyWorkDir() != nil ||
		s.Tree.Can(id.Credentials(), rootfs.Write, dir.Path()) || s.startUpGivesWorkDir(id)
}

// livesInRootsHome reports whether the agent has anything there that another account would miss.
func (s *Subject) livesInRootsHome() bool {
	if _, ok := s.variableWith(startup.InRootsHome); ok {
		return true
	}
	places := append(slices.Collect(maps.Keys(s.Image.Config.Volumes)), s.Process.WorkDir)
	for _, m := range s.Started().Mounts {
		places = append(places, m.Target)
	}
	for _, a := range agent.All() {
		for _, name := range slices.Concat(a.UserSettings, a.LoginFiles) {
			if file := path.Join(s.Starter.Home, name); s.Tree.Lstat(file) != nil {
				places = append(places, file)
			}
		}
	}
	return slices.ContainsFunc(places, startup.InRootsHome)
}
