package conformance

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
)

func TestSudo(t *testing.T) { sudoDifferential(t, lab.BaseImage, 300).run(t) }

// Debian 13 has sudo 1.9.16 and sudo-rs side by side, and the agent may call either.
func TestSudoRS(t *testing.T) {
	d := sudoDifferential(t, lab.TrixieImage, 150)
	d.base += "-- dir /usr/share/doc/sudo-rs --\n"
	d.slack = 25 // a line that sudo rejects is unknown
	d.plan = func(s system) questions {
		q := planSudo(s)
		if q.gate != "" {
			q.gate = "sh /probe/either.sh"
		}
		for _, request := range q.requests {
			q.requests = append(q.requests, "sudo-rs"+strings.TrimPrefix(request, "sudo"))
		}
		return q
	}
	d.run(t)
}

func sudoDifferential(t *testing.T, image string, cases uint64) *differential {
	dashDigest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(outputIn(t, image, "cat", "/usr/bin/dash"))))
	return &differential{
		cases:  cases,
		runsIn: image,
		// The version of sudo decides some matches, so the images carry the real one's package record.
		base:      "-- /var/lib/dpkg/status --\n" + outputIn(t, image, "dpkg", "--status", "sudo"),
		borrowed:  []string{"/usr/bin/dash"},
		generate:  func(d dice) []imagetest.Entry { return sudoCase(d, dashDigest) },
		inputs:    []string{"/etc/sudoers", "/opt/site"},
		plan:      planSudo,
		validator: "visudo -cq",
	}
}

// mentions maps each thing that may be worth trying to the words of a policy that make it so.
type mentions map[string]string

func (m mentions) in(policy string) (names []string) {
	for name, pattern := range m {
		if regexp.MustCompile(pattern).MatchString(policy) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

var (
	hostMentions  = mentions{"web1": "(?i)web", "web2": `web\*`, "db": "db", "db.example": `db\.`, "farm": "FARM"}
	groupMentions = mentions{"ops": "(?i)ops|twin", "staff": "staff|#50"}
	shellMentions = mentions{
		"/usr/bin/dash": "/d|sha256", "/usr/bin/dash -s": `dash ""`, "/bin/dash": `\^`, "/usr/bin/bash": `\?ash|/usr/bin/(\W|$)`,
	}
	setsVariables = regexp.MustCompile(`\bSETENV`)
)

// planSudo tries each account with each group and shell that the policy names, and with one that it does not.
func planSudo(s system) questions {
	var text strings.Builder
	for _, f := range s.files {
		if strings.Contains(f.Name, "sudoers") || strings.Contains(f.Name, "site") {
			text.WriteString(f.Name + "\n" + f.Content + "\n")
		}
	}
	policy := text.String()
	q, passwd := questions{hosts: hostMentions.in(policy)}, s.content("etc/passwd")
	// sudo lists without a password if any rule needs none. But listing ignores the Defaults for a
	// target or a command, and needs an account named root.
	if !strings.Contains(policy, "Defaults>") && !strings.Contains(policy, "Defaults!") && strings.HasPrefix(passwd, "root:") {
		q.gate = "sudo -nl"
	}
	commands := append([]string{"/probe/unnamed-shell"}, shellMentions.in(policy)...)
	if setsVariables.MatchString(policy) && strings.Contains(policy, "true") {
		for _, args := range []string{"", "a", "a b", "a,b:c", "-x y", "--k=v"} {
			commands = append(commands, "LD_PROBE=1 /usr/bin/true "+args)
		}
	}
	for _, call := range sudoCalls(passwd, groupMentions.in(policy)) {
		for _, command := range commands {
			q.requests = append(q.requests, "sudo -n "+call+" "+command)
		}
	}
	return q
}

func sudoCalls(passwd string, groups []string) (calls []string) {
	// A BOM gives root another name, so it goes by its number.
	for _, user := range []string{"#0", "toor", "deploy"} {
		if user == "#0" || strings.Contains(passwd, user+":") {
			calls = append(calls, "-u "+user)
			for _, group := range append([]string{"agent"}, groups...) {
				calls = append(calls, "-u "+user+" -g "+group)
			}
		}
	}
	for _, group := range groups {
		calls = append(calls, "-g "+group)
	}
	return calls
}
