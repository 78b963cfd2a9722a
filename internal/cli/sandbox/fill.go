package sandbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
)

// An engine fills a new volume from the image, but in Kubernetes a volume only hides what the image has.
// So a container that runs first makes the copies. The restricted standard lets it be no more than the agent.

// contentDir is the directory of a volume that is mounted. The top itself is root's, and open to all.
const contentDir = "files"

func startsFilled(m launch.Mount) bool { return m.Type == launch.Volume && !m.NoCopy }

// volumeAt names the volume of a pod by the place where it is mounted.
func volumeAt(target string) string {
	sum := sha256.Sum256([]byte(target))
	base := notInName.ReplaceAllString(strings.ToLower(path.Base(target)), "-")
	return strings.TrimPrefix(fmt.Sprintf("%.30s-%x", strings.Trim(base, "-"), sum[:4]), "-")
}

// fillContainer returns the container that copies the image's directories into the agent's volumes, or nil.
// A copy appears whole or not at all, and one that was kept is left alone.
func (m member) fillContainer(agent *launch.Container) *launch.Container {
	c := closedContainer(setupOf(m.name), roleSetup, m.Image, m.User)
	script := []string{"PATH=" + systemPath}
	for _, mount := range agent.Mounts {
		if !startsFilled(mount) {
			continue
		}
		name := volumeAt(mount.Target)
		top := "/.imgharden/" + name
		c.Mount(launch.Mount{Type: launch.Volume, Source: name, Target: top, NoCopy: true})
		copyIt := shellLine("cp", "-a", mount.Target, "draft")
		if slices.Contains(m.PartlyClosed, mount.Target) {
			copyIt += " || true"
		}
		script = append(script, "cd "+top,
			fmt.Sprintf("if [ ! -d %[1]s ]; then rm -rf draft; %[2]s; mv draft %[1]s; fi", contentDir, copyIt))
	}
	if len(c.Mounts) == 0 {
		return nil
	}
	c.WorkingDir = "/"
	c.Entrypoint.Value = []string{"/bin/sh"}
	c.Command.Value = []string{"-ec", strings.Join(script, "; ")}
	return c
}

// fitPod refuses an image that cannot start in a restricted pod, and names what its copies will lack.
func (a *Agent) fitPod(s *inspect.Subject) error {
	if a.StartsAsRoot {
		return fault.WithHint(errors.New("the entrypoint must start as root, which the restricted standard forbids"),
			"do root's steps in the build and end it with USER %s, or use --format compose", a.User)
	}
	for _, mount := range a.ownMounts() {
		if !startsFilled(mount) {
			continue
		}
		for _, program := range []string{"/bin/sh", "cp", "mv", "rm"} {
			if s.Tree.LookPath(program, systemPath, "/") == "" {
				return fault.WithHint(fmt.Errorf("the image lacks %s, with which a pod copies %s", program, mount.Target),
					"install it, or use --format compose")
			}
		}
		for f := range s.Tree.Stat(mount.Target).Walk() {
			if !f.IsLink() && !s.Tree.Can(s.Credentials(), rootfs.Read, f.Path()) {
				a.warn("the pod's copy of %s lacks what the account cannot read, such as %s", mount.Target, f.Path())
				a.PartlyClosed = append(a.PartlyClosed, mount.Target)
				break
			}
		}
	}
	return nil
}
