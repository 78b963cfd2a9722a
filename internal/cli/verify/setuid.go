package verify

import (
	"context"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/lint"
)

// setuid searches the directories that were too large for the check to copy. All that the agent can make there is
// taken for granted, which leaves a program that runs as somebody else.
func (p prober) setuid(ctx context.Context) error {
	dirs, find := p.facts.Image.Changes.Skipped, p.sh.find("find")
	if len(dirs) == 0 || p.facts.Process.NoNewPrivileges {
		return nil
	}
	if find == "" {
		return cannotObserve(dirs[0]+" is too large to read, and the container has no find to search it",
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
			p.sawRoot(lint.Unknown, name+" runs as another account, and was not judged")
			return nil
		}
	}
	p.compare("setuid", "", no, no)
	return nil
}
