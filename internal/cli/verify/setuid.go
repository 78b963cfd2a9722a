package verify

import (
	"context"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/lint"
)

// setuid searches the directories that the check could not copy: large ones, and a tmpfs. All that the agent can make there is
// taken for granted, which leaves a program that runs as somebody else.
func (p prober) setuid(ctx context.Context) error {
	dirs := slices.Clone(p.facts.Image.Changes.Skipped)
	for _, m := range p.facts.Launch.Mounts {
		if m.AllowsSetuid() {
			dirs = append(dirs, m.Target)
		}
	}
	find := p.sh.find("find")
	if len(dirs) == 0 || p.facts.Process.NoNewPrivileges {
		return nil
	}
	if find == "" {
		return cannotObserve(dirs[0]+" could not be read, and the container has no find to search it",
			"start the container with no-new-privileges, under which setuid programs do not count")
	}
	output, err := p.sh.run(ctx, `find=$1 uid=$2; shift 2
	"$find" "$@" -xdev -type f -perm -4000 ! -user "$uid" -print0 2>/dev/null`,
		slices.Concat([]string{find, strconv.Itoa(p.facts.Agent.UID)}, dirs)...)
	if err != nil {
		return err
	}
	for name := range strings.SplitSeq(output, "\x00") {
		if f := p.facts.Tree.Lstat(name); name != "" && (f == nil || f.Mode&fs.ModeSetuid == 0) {
			p.compare("setuid", name, no, yes)
			return p.trySetuid(ctx, name)
		}
	}
	p.compare("setuid", "", no, no)
	return nil
}

// trySetuid runs a program only if it is a copy of one of the image's shells, since any other may do anything.
func (p prober) trySetuid(ctx context.Context, name string) error {
	p.sawRoot(lint.Unknown, name+" runs as another account, and was not judged")
	compare := p.sh.find("cmp")
	id := p.sh.find("id")
	if compare == "" || id == "" {
		return nil
	}
	for _, shell := range []string{"bash", "dash", "sh"} {
		original := p.sh.find(shell)
		if original == "" {
			continue
		}
		output, err := p.sh.run(ctx, `"$1" -s "$2" "$3" && "$3" -p -c '"$0" -u' "$4"`, compare, original, name, id)
		if err != nil {
			return err
		}
		if strings.TrimSpace(output) == "0" {
			p.sawRoot(lint.Yes, name+" is a setuid copy of "+shell+", and runs as root")
			break
		}
	}
	return nil
}
