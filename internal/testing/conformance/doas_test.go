package conformance

import (
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

func TestDoas(t *testing.T) {
	var requests []string
	for _, user := range []string{"0", "deploy"} {
		for _, shell := range []string{"/probe/unnamed-shell", "dash", "/usr/bin/dash"} {
			requests = append(requests, "doas -n -u "+user+" "+shell)
		}
	}
	(&differential{
		cases:     150,
		borrowed:  []string{"/usr/bin/doas", "/etc/pam.d/doas", "/var/lib/dpkg/info/opendoas.md5sums"},
		generate:  doasCase,
		inputs:    []string{"/etc/doas.conf"},
		plan:      func(system) questions { return questions{requests: requests} },
		validator: "doas -C /etc/doas.conf",
	}).run(t)
}

func doasCase(d dice) []imagetest.Entry {
	var lines []string
	for range 1 + d.IntN(4) {
		lines = append(lines, doasLine(d))
	}
	return append(d.accounts(), d.unsafeAtTimes(fileEntry("etc/doas.conf", 0o400, d.saved(lines...))))
}

func doasLine(d dice) string {
	action := "deny"
	if d.chance(80) {
		action = "permit" + d.maybe(10, " nolog", " setenv { LANG -TERM A=b }") + d.maybe(80, " nopass") + d.maybe(3, " persist")
	}
	words := []string{
		action,
		d.pick("agent", "agent", "agent", "1000", ":ops", ":60", ":staff", ":agent", "deploy", `"agent"`, `ag\ent`, "Agent"),
		d.maybe(50, "as root", "as 0", "as toor", "as deploy", "as agent"),
		d.maybe(30, "cmd dash", "cmd /usr/bin/dash", `cmd "dash" args`, "cmd true", `cmd true args "a b"`),
		d.maybe(3, "{", `"`, "as", "\x00"),
	}
	return d.maybe(5, "\t", "# ") + strings.Join(words, d.pick(" ", "\t")+d.maybe(6, "\\\n ", "\\\n")) + d.maybe(8, "# why")
}
