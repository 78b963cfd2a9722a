package conformance

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

// dice make the choices of one generated case, which its seed and its number fix.
type dice struct{ *rand.Rand }

func newDice(seed, number uint64) dice { return dice{rand.New(rand.NewPCG(seed, number))} }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// maybe returns one of the choices some of the time.
func (d dice) maybe(percent int, choices ...string) string {
	if d.chance(percent) {
		return d.pick(choices...)
	}
	return ""
}

// saved returns lines as some editor may write them.
func (d dice) saved(lines ...string) string {
	ending := "\n"
	if d.chance(5) {
		ending = "\r\n"
	}
	return d.maybe(2, "\uFEFF") + strings.Join(lines, ending) + d.maybe(90, ending)
}

// unsafeAtTimes gives an entry an owner or a mode that sudo or doas may refuse, but that lets no account write.
func (d dice) unsafeAtTimes(e imagetest.Entry) imagetest.Entry {
	switch d.IntN(40) {
	case 0:
		e.Uid = 7
	case 1:
		e.Mode, e.Gid = e.Mode|0o020, 7
	case 2:
		e.Mode, e.Gid = e.Mode|0o204, 7
	}
	return e
}

func (d dice) accounts() []imagetest.Entry {
	passwd := d.saved("root:x:0:0::/root:/bin/sh", d.maybe(8, "toor:x:0:0::/root:/bin/sh"), d.maybe(5, "# agent:x:0:0::/:/bin/sh"),
		"agent:x:1000:"+d.pick("1000", "1000", "1000", "1000", "50")+"::/home/agent:/bin/sh", d.maybe(20, "deploy:x:1001:50::/:/bin/sh"))
	members := func() string { return d.maybe(60, "agent", "agent", "deploy", "deploy,agent", "agent2", "x, agent") }
	group := d.saved("root:x:0:", "agent:x:1000:", d.maybe(8, "twin:x:60:"+members()), "ops:x:60:"+members(), "staff:x:50:"+d.maybe(30, members()))
	// The engine and libc differ on a member before a carriage return, and the search starts with libc's groups.
	group = strings.ReplaceAll(group, "agent\r", "agent,x\r")
	var shadow strings.Builder
	for _, name := range []string{"root", "\uFEFFroot", "toor", "agent", "deploy"} {
		fmt.Fprintf(&shadow, "%s:!:20000:0:99999:7:::\n", name)
	}
	return []imagetest.Entry{
		fileEntry("etc/passwd", 0o644, passwd), fileEntry("etc/group", 0o644, group),
		fileEntry("etc/shadow", 0o600, shadow.String()), fileEntry("etc/gshadow", 0o600, ""),
	}
}
