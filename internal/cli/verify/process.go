package verify

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// A process is what the kernel says of one. Its arguments are left alone, as they may hold a secret.
type process struct {
	pid, parent int
	name        string
	// uids starts with the real and the effective ID. groups has the primary and the supplementary ones.
	uids, groups    []int
	capabilities    uint64
	noNewPrivileges bool
	dead            bool
}

type processes []process

// listProcesses leaves out the shell itself. The engines' own list needs ps.
const listProcesses = `for dir in /proc/[0-9]*; do
	[ "$dir" = /proc/$$ ] || while IFS= read -r line; do printf '%s\n' "$line"; done 2>/dev/null <"$dir/status"
done`

func (sh shell) processes(ctx context.Context) (processes, error) {
	output, err := sh.run(ctx, listProcesses)
	running := parseStatus(output)
	if err == nil && !slices.ContainsFunc(running, func(p process) bool { return p.pid == 1 }) {
		err = cannotObserve("/proc does not show the container's processes", "mount it without hidepid")
	}
	return running, err
}

// parseStatus reads files in the form of /proc/PID/status, one after another.
func parseStatus(text string) (list processes) {
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":\t")
		if key == "Name" {
			list = append(list, process{name: value})
		}
		if len(list) == 0 {
			continue
		}
		switch p := &list[len(list)-1]; key {
		case "State":
			p.dead = strings.HasPrefix(value, "Z")
		case "Pid":
			p.pid, _ = strconv.Atoi(value)
		case "PPid":
			p.parent, _ = strconv.Atoi(value)
		case "Uid":
			p.uids = numbers(value)
		case "Gid", "Groups":
			p.groups = append(p.groups, numbers(value)...)
		case "CapPrm":
			p.capabilities, _ = strconv.ParseUint(value, 16, 64)
		case "NoNewPrivs":
			p.noNewPrivileges = value == "1"
		}
	}
	return slices.DeleteFunc(list, func(p process) bool { return p.dead || len(p.uids) < 2 })
}

func numbers(text string) (list []int) {
	for word := range strings.FieldsSeq(text) {
		if n, err := strconv.Atoi(word); err == nil {
			list = append(list, n)
		}
	}
	return list
}

func (p process) uid() int     { return p.uids[1] }
func (p process) isRoot() bool { return slices.Contains(p.uids, 0) }

func (list processes) has(uid int) bool {
	return slices.ContainsFunc(list, func(p process) bool { return p.uid() == uid })
}

// waiters only wait for a child, once they have one.
var waiters = strings.Fields("docker-init podman-init catatonit tini tini-static dumb-init su runuser")

// rootIsBusy reports whether root may still be changing the container.
func (list processes) rootIsBusy() bool {
	return slices.ContainsFunc(list, func(p process) bool { return p.isRoot() && !slices.Contains(waiters, p.name) })
}

// asksForPassword returns a program that should have started another as root, and has not.
func (list processes) asksForPassword() (name string, ok bool) {
	for _, p := range list {
		isChild := func(other process) bool { return other.parent == p.pid }
		if slices.Contains([]string{"sudo", "doas", "su"}, p.name) && !slices.ContainsFunc(list, isChild) {
			return p.name, true
		}
	}
	return "", false
}

// receiver returns the one ordinary account that has the container, if root has finished.
func (list processes) receiver() (uid int, ok bool) {
	var uids []int
	for _, p := range list {
		if !p.isRoot() && !slices.Contains(uids, p.uid()) {
			uids = append(uids, p.uid())
		}
	}
	if len(uids) != 1 || list.rootIsBusy() {
		return 0, false
	}
	return uids[0], true
}
