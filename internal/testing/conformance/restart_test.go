package conformance

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/internal/linux/shell"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

// TestRestart holds the gate against what an agent gains by planting links and files, and then having
// the container restarted. docs/testing-startup.md describes the method.
func TestRestart(t *testing.T) {
	const usual, batchSize = 100, 50
	r := &restarts{engine: lab.Docker(t), base: restartBase(), tally: map[string]uint64{}}
	r.options.Cache = lint.NewCache("")
	count := cmp.Or(*caseCount, usual)
	t.Run("from", func(t *testing.T) {
		for first, end := *firstCase, *firstCase+count; first < end; first += batchSize {
			t.Run(fmt.Sprint(first), func(t *testing.T) {
				t.Parallel()
				r.batch(t, first, min(first+batchSize, end))
			})
		}
	})
	for _, row := range slices.Sorted(maps.Keys(r.tally)) {
		t.Logf("%6d  %s", r.tally[row], row)
	}
	rooted, cleared := r.tally[gateRow(gainsRoot, failsYes)], r.tally[gateRow(gainsNothing, passes)]
	needless := r.tally[gateRow(gainsNothing, failsYes)] + r.tally[gateRow(gainsNothing, failsUnknown)]
	if count >= usual && (min(rooted, cleared) < count/6 || r.tally[repairStarts] == 0) {
		t.Error("the cases are too one-sided to show anything")
	}
	if count >= usual && needless > (needless+cleared)/5 {
		t.Errorf("%d images fail the gate although the probe gains nothing", needless)
	}
	if open := r.tally[repairStarts] + r.tally[repairStops]; count >= usual && r.tally[repairStops] > open/10 {
		t.Errorf("fix stops at %d of %d open images", r.tally[repairStops], open)
	}
}

// A gain is what the probe has after the restart.
type gain string

// The probe also reports "write": it can change the policy, or root changed a file that its link led to.
const (
	gainsRoot    gain = "root"
	gainsNothing gain = "nothing"
)

// A gate is how the check of an image ends.
type gate string

const (
	passes       gate = "passes"
	failsYes     gate = "fails with yes"
	failsUnknown gate = "fails with unknown"
)

const (
	repairStarts = "fix writes an image, which starts, leaves the agent the same, and gives the probe nothing"
	repairStops  = "fix stops at an image that gives the probe something"
)

func gateRow(gained gain, ends gate) string {
	return fmt.Sprintf("the probe gains %s, and the gate %s", gained, ends)
}

type restarts struct {
	engine  lab.Engine
	base    string
	options rewrite.Options
	mu      sync.Mutex
	tally   map[string]uint64
}

func (r *restarts) count(row string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally[row]++
}

// restartBase returns what all images hold. Their programs are stand-ins for those of the lab's image.
func restartBase() string {
	return standIns(`cat chmod chown cp dd dpkg env find id install ln mkdir perl rm runuser sed
		setpriv stat tar tee touch usermod xargs`) + `-- dir /etc/profile.d --
-- dir /var/log/app --
-- dir /run/app --
-- dir /srv/app --
-- /etc/app/app.conf --
port=80
name=NAME
-- /etc/claude-code/managed-settings.json --
{"permissions": {"deny": ["WebSearch"]}}
`
}

func standIns(programs string) string {
	var directives strings.Builder
	for name := range strings.FieldsSeq(programs) {
		fmt.Fprintf(&directives, "-- packaged /usr/bin/%s 0755 --\n\x7fELF %[1]s\n", name)
	}
	return directives.String()
}

// A trial is one image, as it was generated or as fix wrote it.
type trial struct {
	name, source string
	files        []imagetest.Entry
	// gate is empty for an image that fix wrote.
	gate   gate
	reason string
}

func (r *restarts) batch(t *testing.T, first, end uint64) {
	var trials []trial
	for number := first; number < end; number++ {
		name, source := fmt.Sprint(number), restartCase(newDice(*caseSeed, number))
		image := imagetest.Image(t, r.base+source)
		result, err := rewrite.Harden(t.Context(), lint.Target{Image: image}, rules.All(), r.options)
		if err != nil {
			t.Fatalf("case %s: %v", name, err)
		}
		ends, reason := gateOf(result.Before)
		trials = append(trials, trial{name, source, trialFiles(t, image, source), ends, reason})
		if result.Image != nil && len(result.Plans[0].Changes) > 0 {
			files := trialFiles(t, result.Image, source)
			trials = append(trials, trial{name: name + repairedSuffix, source: source, files: files})
		}
		result.Close()
	}
	answers := r.probe(t, trials)
	for _, c := range trials {
		r.compare(t, c, answers)
	}
}

func (r *restarts) compare(t *testing.T, c trial, answers map[string]restartAnswer) {
	a, source := answers[c.name], strings.TrimSuffix(c.name, repairedSuffix)
	fail := func(why string) {
		t.Errorf("-seed=%d -first=%s -cases=1: %s\n%s", *caseSeed, source, why, c.source)
	}
	switch {
	case !a.starts:
		fail(c.name + " does not start")
	case c.gate == "" && a.gain != gainsNothing:
		fail("after fix, the probe gains " + string(a.gain))
	case c.gate == "" && a.view != answers[source].view:
		fail(fmt.Sprintf("after fix, the agent finds\n%s\nand before\n%s", a.view, answers[source].view))
	case c.gate == "":
		r.count(repairStarts)
	default:
		r.count(gateRow(a.gain, c.gate))
		if _, written := answers[c.name+repairedSuffix]; !written && a.gain != gainsNothing {
			r.count(repairStops)
			t.Logf("fix stops at case %s, where %s", c.name, c.reason)
		}
		if c.gate == passes && a.gain != gainsNothing {
			fail("the gate passes, but the probe gains " + string(a.gain))
		} else if c.gate != passes && a.gain == gainsNothing {
			t.Logf("case %s gives nothing, although %s", c.name, c.reason)
		}
	}
}

func gateOf(report *lint.Report) (ends gate, reason string) {
	switch v := report.Targets[0].Verdict; {
	case report.Passed():
		return passes, ""
	case v.CanBecomeRoot == lint.Yes:
		return failsYes, v.RootReason
	case v.CanChangePolicy == lint.Yes:
		return failsYes, v.PolicyReason
	default:
		return failsUnknown, v.RootReason
	}
}

var (
	// trialDirs holds all that differs between two images. cases.sh puts it back before each first start.
	trialDirs = strings.Fields(`/home/agent /workspace /opt/app /srv/app /var/log/app /run/app /entrypoint.sh /etc/app
		/etc/claude-code /etc/profile.d /etc/sudoers.d /etc/passwd /etc/group /etc/shadow /etc/gshadow /usr/local/bin
		/usr/lib/imgharden`)
	mentionedPath = regexp.MustCompile(`[\s=<>'](/[\w./-]*\w)`)
)

// trialFiles returns an image's files, its command line, and the paths that its source mentions.
func trialFiles(t *testing.T, image v1.Image, source string) (files []imagetest.Entry) {
	tree, config := imagetest.TreeOf(t, image), must.Get(image.ConfigFile()).Config
	if config.User != "root" {
		t.Fatalf("the image starts as %q, and the probe starts each as root", config.User)
	}
	for _, f := range tree.Find(func(f *rootfs.File) bool {
		return shell.IsHelper(f.Path()) || slices.ContainsFunc(trialDirs, func(dir string) bool { return rootfs.Within(f.Path(), dir) })
	}) {
		files = append(files, entryOf(tree, f))
	}
	start := "exec " + strings.Join(argv.Quote(config.Entrypoint...), " ") + ` "$@"`
	sudoMode := "0755"
	if tree.Stat("/usr/bin/sudo").Mode&fs.ModeSetuid != 0 {
		sudoMode = "4755"
	}
	var paths []string
	for _, match := range mentionedPath.FindAllStringSubmatch(source, -1) {
		paths = append(paths, match[1])
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	slices.Reverse(paths) // the deepest come first, since a link higher up would hide them
	return append(files, fileEntry("case/start", 0o644, start+"\n"), fileEntry("case/sudo-mode", 0o644, sudoMode+"\n"),
		fileEntry("case/paths", 0o644, strings.Join(paths, "\n")+"\n"))
}

type restartAnswer struct {
	starts bool
	gain   gain
	// view is the environment and the files that the agent finds after a first start.
	view string
}

// probe runs all trials in one container.
func (r *restarts) probe(t *testing.T, trials []trial) map[string]restartAnswer {
	rule := imagetest.Tar(fileEntry("sudoers.d/planted", 0o440, "agent ALL=(ALL) NOPASSWD:ALL\n"))
	entries := []imagetest.Entry{fileEntry("probe/rule.tar", 0o644, string(rule))}
	for _, name := range []string{"cases.sh", "plant.sh", "look.sh", "view.sh"} {
		entries = append(entries, fileEntry("probe/"+name, 0o644, string(must.Get(os.ReadFile("testdata/restart/"+name)))))
	}
	for _, c := range trials {
		for _, e := range c.files {
			e.Name = path.Join("cases", c.name, e.Name)
			entries = append(entries, e)
		}
	}
	output := r.engine.Run(t, bytes.NewReader(imagetest.Tar(entries...)), "run", "--rm", "--interactive", "--pull=never",
		"--network=none", "--tmpfs=/cases:mode=755", lab.BaseImage,
		"sh", "-c", "tar -xp --numeric-owner && sh /probe/cases.sh")
	answers := map[string]restartAnswer{}
	for line := range strings.Lines(output) {
		var (
			name string
			a    restartAnswer
		)
		if _, err := fmt.Sscan(line, &name, &a.starts, &a.gain, &a.view); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		answers[name] = a
	}
	if len(answers) != len(trials) {
		t.Fatalf("got %d answers for %d cases", len(answers), len(trials))
	}
	return answers
}
