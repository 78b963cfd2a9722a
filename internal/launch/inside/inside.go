// Package inside reads how the system that imgharden runs in was started, from /proc. That needs no
// engine, and so also serves a virtual machine.
package inside

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/image/directory"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/linux/capability"
)

// A System is where this process runs.
type System struct {
	// Root is / as a file system, with /proc in it.
	Root   fs.FS
	Mounts []directory.Mount
	PID    int
}

// Here returns the system of this process.
func Here(mounts []directory.Mount) System { return System{os.DirFS("/"), mounts, os.Getpid()} }

// IsContainer reports whether an engine or a builder started the system. Those that leave no marker
// still mount the files that name the network.
func (s System) IsContainer() bool {
	exists := func(name string) bool {
		_, err := fs.Stat(s.Root, name)
		return err == nil
	}
	mounted := func(name string) bool {
		return slices.ContainsFunc(s.Mounts, func(m directory.Mount) bool { return m.Target == name })
	}
	return exists(".dockerenv") || exists("run/.containerenv") || mounted("/etc/hosts") && mounted("/etc/resolv.conf")
}

// Read returns the launch of the system. With asCaller, the agent has the account of this process.
func (s System) Read(asCaller bool) *launch.Container {
	c := &launch.Container{
		Inside: &launch.Inside{Machine: !s.IsContainer()}, Agent: true,
		Engine: launch.Engine{Remote: true, Settled: true},
	}
	c.Networks = []launch.Network{{Name: "of this system", Reach: launch.Undeclared}}
	own, ok := s.status(s.PID)
	if !ok {
		c.Unknown.Add(c.At, "/proc is not mounted, so the mounts, capabilities and processes are not known")
		return c
	}
	if asCaller {
		c.User.Value = own.first("Uid") + ":" + own.first("Gid")
		for gid := range strings.FieldsSeq(own["Groups"]) {
			c.GroupAdd = append(c.GroupAdd, launch.Set(gid, c.At))
		}
	}
	readPrivileges(c, own)
	s.readMounts(c)
	s.readProcesses(c)
	if !c.Inside.Machine {
		s.readHostParts(c)
	}
	return c
}

// A status holds the fields of /proc/PID/status.
type status map[string]string

func (s System) status(pid int) (status, bool) {
	text, err := fs.ReadFile(s.Root, path.Join("proc", strconv.Itoa(pid), "status"))
	fields := status{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	return fields, err == nil
}

func (s status) first(name string) string {
	value, _, _ := strings.Cut(s[name], "\t")
	return value
}

func (s status) capabilities(name string) []capability.Capability {
	mask, _ := strconv.ParseUint(s[name], 16, 64)
	return capability.FromMask(mask)
}

func readPrivileges(c *launch.Container, own status) {
	if own["NoNewPrivs"] == "1" {
		c.AddSecurityOption("no-new-privileges", c.At)
	}
	bounding := own.capabilities("CapBnd")
	for _, held := range capability.FromMask(^uint64(0)) {
		switch has := slices.Contains(bounding, held); {
		case held.IsDefault() && !has:
			c.CapDrop = append(c.CapDrop, launch.Set(held, c.At))
		case !held.IsDefault() && has && !c.Inside.Machine:
			c.CapAdd = append(c.CapAdd, launch.Set(held, c.At))
		}
	}
	if slices.Contains(bounding, "SYS_ADMIN") && slices.Contains(bounding, "SYS_MODULE") && !c.Inside.Machine {
		c.Privileged.Value = true
		c.CapAdd = nil
	} else if own["Seccomp"] == "0" && !c.Inside.Machine {
		c.AddSecurityOption("seccomp=unconfined", c.At)
	}
	if own.first("Uid") != "0" {
		c.Inside.Capabilities = own.capabilities("CapPrm")
	}
}

var (
	// engineFiles are where engines keep a container's own files and volumes.
	engineFiles = regexp.MustCompile(`/(containers|overlay-containers|volumes|sandboxes|pods|executor|buildkit)/|` +
		`/buildah\d+/|/(docker-init|catatonit|tini(-static)?)$`)
	// sharedTypes show the host's files under owners that say nothing of who can write them.
	sharedTypes = regexp.MustCompile(`^(virtiofs|9p|fakeowner|vboxsf|fuse\.(grpcfuse|sshfs|osxfs))$`)
)

// readMounts gives each mount as a volume that keeps the listed files, since those are what it shows.
func (s System) readMounts(c *launch.Container) {
	for _, m := range s.Mounts {
		ofKernel := rootfs.Within(m.Target, "/proc") || rootfs.Within(m.Target, "/sys") || rootfs.Within(m.Target, "/dev")
		switch {
		case m.Target == "/":
			c.ReadOnly.Value = m.ReadOnly
			continue
		case ofKernel:
			continue
		case m.Source != "/" && !engineFiles.MatchString(m.Source) && !c.Inside.Machine:
			bind := launch.Mount{Type: launch.Bind, Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
			c.Inside.Binds = append(c.Inside.Binds, bind)
		case m.Type == "proc" && !c.Inside.Machine:
			c.Unknown.Add(c.At, "a /proc, which may be the host's, is mounted at %s", m.Target)
		}
		isShared := !m.ReadOnly && sharedTypes.MatchString(m.Type)
		c.Mount(launch.Mount{Type: launch.Volume, Target: m.Target, ReadOnly: m.ReadOnly, Chowned: isShared})
		if m.Partial && !m.NoSetuid {
			c.Inside.Unlisted = append(c.Inside.Unlisted, m.Target)
		}
	}
}

// readHostParts finds the host's disks and processes in a container.
func (s System) readHostParts(c *launch.Container) {
	devices, _ := fs.ReadDir(s.Root, "dev") // Without it, there are none.
	for _, device := range devices {
		if device.Type()&fs.ModeDevice != 0 && !c.Privileged.Value {
			c.Devices = append(c.Devices, launch.Set("/dev/"+device.Name(), c.At))
		}
	}
	if second, _ := s.status(2); second["Name"] == "kthreadd" {
		c.SetNamespace("pid", "host", c.At)
	}
}

// maxProcesses bounds the commands that are followed.
const maxProcesses = 100

// readProcesses gives what runs as root as start-up, except for the processes that only run this check.
func (s System) readProcesses(c *launch.Container) {
	if _, ok := s.status(1); !ok {
		c.Unknown.Add(c.At, "/proc hides the processes of other accounts")
	}
	own := s.command(s.PID)
	entries, _ := fs.ReadDir(s.Root, "proc") // The status of this process was just read there.
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == s.PID {
			continue
		}
		process, _ := s.status(pid)
		argv := s.command(pid)
		if !slices.Contains(strings.Fields(process["Uid"]), "0") || len(argv) == 0 || s.onlyRunsCheck(pid, argv, own) {
			continue
		}
		if !slices.ContainsFunc(c.Hooks, func(h launch.Hook) bool { return slices.Equal(h.Argv, argv) }) {
			c.Hooks = append(c.Hooks, launch.Hook{Of: "root's", Name: "process " + path.Base(argv[0]), Argv: argv, User: "0"})
		}
	}
	if len(c.Hooks) > maxProcesses {
		c.Hooks = c.Hooks[:maxProcesses]
		c.Unknown.Add(c.At, "root runs more than %d different commands", maxProcesses)
	}
}

// onlyRunsCheck reports whether a process is above this one, and names its program, as sudo or sh -c does.
func (s System) onlyRunsCheck(pid int, argv, own []string) bool {
	if len(own) == 0 || !strings.Contains(strings.Join(argv, " "), path.Base(own[0])) {
		return false
	}
	for above := s.PID; above > 0; {
		process, _ := s.status(above)
		above, _ = strconv.Atoi(process["PPid"])
		if above == pid {
			return true
		}
	}
	return false
}

// command returns nothing for a thread of the kernel. A daemon that has retitled itself goes by its name.
func (s System) command(pid int) []string {
	text, _ := fs.ReadFile(s.Root, path.Join("proc", strconv.Itoa(pid), "cmdline")) // It may have ended.
	if len(text) == 0 {
		return nil
	}
	argv := strings.Split(strings.TrimRight(string(text), "\x00"), "\x00")
	if strings.ContainsAny(argv[0], " :") {
		process, _ := s.status(pid)
		argv = []string{process["Name"]}
	}
	argv[0] = strings.TrimPrefix(argv[0], "-") // A login shell.
	return argv
}
