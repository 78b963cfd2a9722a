package privilege

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/lint/edit"
)

// startLabel asks Docker's sandboxes to start the daemon.
const startLabel = "com.docker.sandboxes.start-docker"

var (
	daemonName        = regexp.MustCompile(`^(dockerd|containerd|docker-containerd)(-ce|-ee|-current|-latest|-?[\d.]+)?$`)
	daemonlessEngines = []string{"podman", "buildah"}
	daemonServices    = []string{"docker", "dockerd", "containerd", "docker.service", "docker.socket", "containerd.service"}
	unitDirs          = []string{"/etc/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system", "/etc/init.d"}
)

// IsDaemon reports whether a program is a container daemon.
func IsDaemon(name string) bool {
	return (strings.HasPrefix(name, "docker") || strings.HasPrefix(name, "containerd")) && daemonName.MatchString(name)
}

func isEngine(f *rootfs.File) bool {
	return (IsDaemon(f.Name) || slices.Contains(daemonlessEngines, f.Name)) && (f.IsProgram() || f.IsLink()) && !rootfs.Within(f.Path(), "/etc/init.d")
}

func (s *search) listDaemons() {
	const effect = "start a container daemon"
	for _, f := range s.engines {
		target := s.Tree.Stat(f.Path())
		if target == nil || !target.IsProgram() || f.IsLink() && isEngine(target) {
			continue
		}
		w := Weakness{Kind: DockerDaemon, Risk: Standing, At: edit.Location{Path: f.Path()}}
		w.Message = "a container daemon is installed, and it runs anything as root for whoever can talk to it"
		w.Repair = &Repair{"removes it", effect, s.removal(f)}
		if !IsDaemon(f.Name) {
			w.Risk = Closed
			w.Message = "a container engine is installed, though it needs no daemon"
			w.Repair.Effect = "run " + f.Name
		}
		s.note(w)
	}
	for _, unit := range s.daemonUnits() {
		edits := []edit.Edit{edit.Remove{Path: unit.Path()}}
		for _, link := range s.enablers(unit) {
			edits = append(edits, edit.Remove{Path: link.Path()})
		}
		s.note(Weakness{
			Kind: DockerDaemon, Risk: Possible, At: edit.Location{Path: unit.Path()},
			Message: "this service starts a container daemon", Repair: &Repair{"removes it", effect, edits},
		})
	}
	if s.labelStartsDaemon() {
		s.note(Weakness{
			Kind: DockerDaemon, Risk: Standing, Key: startLabel, Evidence: startLabel + "=" + s.Labels[startLabel],
			Message: "a label asks the runtime to start a Docker daemon",
			Repair:  &Repair{"removes the label", effect, []edit.Edit{edit.RemoveLabel{Name: startLabel}}},
		})
	}
}

// removal returns the edits that remove a program under each of its names, but not the client
// that may share its content.
func (s *search) removal(f *rootfs.File) []edit.Edit {
	edits := []edit.Edit{edit.Remove{Path: f.Path()}}
	for _, other := range s.engines {
		if other.IsLink() && s.Tree.Stat(other.Path()) == f {
			edits = append(edits, edit.Remove{Path: other.Path()})
		}
	}
	return edits
}

func (s *search) labelStartsDaemon() bool {
	on, _ := strconv.ParseBool(s.Labels[startLabel])
	return on
}

// HasDaemon reports whether a container daemon is installed.
func (a *Analysis) HasDaemon() bool { return a.search.hasDaemon() }

func (s *search) hasDaemon() bool {
	return slices.ContainsFunc(s.engines, func(f *rootfs.File) bool { return IsDaemon(f.Name) && s.Tree.Stat(f.Path()) != nil })
}

func (s *search) daemonUnits() (units []*rootfs.File) {
	for _, dir := range unitDirs {
		for _, name := range daemonServices {
			if f := s.Tree.Stat(dir + "/" + name); f != nil && f.Mode.IsRegular() && f.Size > 0 && !isEngine(f) && !slices.Contains(units, f) {
				units = append(units, f)
			}
		}
	}
	return units
}

// enablers returns the links through which an init system starts a unit.
func (s *search) enablers(unit *rootfs.File) (links []*rootfs.File) {
	for _, pattern := range []string{"/etc/systemd/system/*/*", "/usr/lib/systemd/system/*.wants/*", "/etc/rc?.d/*", "/etc/runlevels/*/*"} {
		for _, f := range s.Tree.Matching(pattern) {
			if f.IsLink() && (s.Tree.Stat(f.Path()) == unit || f.Name == unit.Name) {
				links = append(links, f)
			}
		}
	}
	return links
}

// daemonStarter says what starts an installed daemon, or "" if nothing does.
func (s *search) daemonStarter() string {
	if !s.hasDaemon() {
		return ""
	}
	if s.labelStartsDaemon() {
		return "the label " + startLabel
	}
	for _, run := range s.started(true) {
		if i := slices.IndexFunc(run.Calls, StartsDaemon); i >= 0 {
			return run.Place(run.Calls[i].At)
		}
	}
	for _, unit := range s.daemonUnits() {
		for _, link := range s.enablers(unit) {
			if strings.HasPrefix(unit.Name, "docker") && !strings.HasPrefix(link.Name, "K") {
				return link.Path()
			}
		}
	}
	return s.daemonStart
}

// StartsDaemon reports whether a call starts a container daemon.
func StartsDaemon(call shell.Call) bool {
	return call.User.IsRoot() && IsDaemon(call.Name) && !call.Has("version v help")
}

// tryOpenDaemon covers a daemon that serves more than the docker group.
func (s *search) tryOpenDaemon(n *node) {
	if !s.hasDaemon() {
		return
	}
	settings, _ := s.Tree.ReadFile("/etc/docker/daemon.json")
	open := bytes.Contains(settings, []byte("tcp://")) || bytes.Contains(settings, []byte(`"group"`))
	for _, run := range s.started(true) {
		for _, call := range run.Calls {
			line := strings.Join(argv.Texts(call.Args), " ")
			open = open || IsDaemon(call.Name) && (strings.Contains(line, "tcp://") || call.Has("G group")) ||
				slices.Contains([]string{"chmod", "chown", "chgrp", "setfacl", "socat"}, call.Name) && strings.Contains(line, "docker.sock")
		}
	}
	if open && s.daemonStarter() != "" {
		s.doubt(n, edit.Location{}, s.daemonStarter()+" starts a daemon that may serve accounts outside the group docker")
	}
}
