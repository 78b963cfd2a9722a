package conformance

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"mvdan.cc/sh/v3/syntax"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rules"
)

const tracedConfig = "-- config --\n" + `{"User": "root", "Entrypoint": ["/entrypoint.sh"]}` + "\n"

// TestTrace holds the gate against the system calls that root makes at start-up.
// docs/testing-startup.md describes the method.
func TestTrace(t *testing.T) {
	const usual = 60
	engine := lab.Docker(t)
	base := imagetest.Layer(must.Get(os.ReadFile(lab.DaemonsTar(t))), "plain")
	accounts := "-- scratch --\n-- /etc/passwd --\n" + outputIn(t, lab.DaemonsImage, "cat", "/etc/passwd") + tracedUsers +
		"-- /etc/group --\n" + outputIn(t, lab.DaemonsImage, "cat", "/etc/group") + tracedGroups

	var trials []trial
	entries := []imagetest.Entry{fileEntry("probe/cases.sh", 0o644, string(must.Get(os.ReadFile("testdata/trace/cases.sh"))))}
	count := cmp.Or(*caseCount, usual)
	for number := *firstCase; number < *firstCase+count; number++ {
		c := trial{name: fmt.Sprint(number), source: tracedScript(newDice(*caseSeed, number))}
		top := imagetest.Image(t, accounts+tracedFiles(c.source))
		b := must.Get(imagetest.Parse("-- scratch --\n" + tracedConfig))
		b.AddLayer(base, "ADD debian /")
		b.AddLayer(must.Get(top.Layers())[0], "COPY case /")
		c.gate, c.reason = gateOfImage(t, b.Image())
		trials = append(trials, c)

		tree := imagetest.TreeOf(t, top)
		for _, f := range tree.Find(func(f *rootfs.File) bool { return f.Path() != "/" }) {
			e := entryOf(tree, f)
			e.Name = path.Join("cases", c.name, e.Name)
			entries = append(entries, e)
		}
	}
	logs := readStraceLogs(engine.Run(t, bytes.NewReader(imagetest.Tar(entries...)), "run", "--rm", "--interactive", "--pull=never",
		"--network=none", lab.DaemonsImage, "sh", "-c", "tar -xp --numeric-owner && exec sh /probe/cases.sh"))

	tally := map[string]uint64{}
	var harmless, needless uint64
	for _, c := range trials {
		offence := logs[c.name].offence()
		tally[fmt.Sprintf("root uses a path of the agent's: %t; the gate %s", offence != "", c.gate)]++
		if offence != "" && c.gate == passes {
			t.Errorf("-seed=%d -first=%s -cases=1: the gate passes, but root makes this call:\n%s\n%s", *caseSeed, c.name, offence, c.source)
		}
		if offence == "" {
			harmless++
		}
		if offence == "" && c.gate != passes {
			needless++
			t.Logf("case %s is harmless, although %s\n%s", c.name, c.reason, c.source)
		}
	}
	for _, row := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%6d  %s", tally[row], row)
	}
	if count >= usual && min(harmless, count-harmless) < count/4 {
		t.Error("the cases are too one-sided to show anything")
	}
	if count >= usual && needless > harmless/10 {
		t.Errorf("%d of %d harmless images fail the gate", needless, harmless)
	}
}

func gateOfImage(t *testing.T, image v1.Image) (ends gate, reason string) {
	report, err := lint.Check(t.Context(), lint.Target{Image: image}, rules.All(), lint.Options{Cache: serviceCache})
	if err != nil {
		t.Fatal(err)
	}
	return gateOf(report)
}

// TestHidingAWordClearsNothing replaces one word of a failing entrypoint with something that yields the same word.
func TestHidingAWordClearsNothing(t *testing.T) {
	base := standIns("awk cat chmod chown cp cron cut dirname dnsmasq env find getent git gosu grep id ls make mkdir nginx perl " +
		"readlink rev rm run-parts script service sleep stat supervisord timeout tr xargs")
	base += "-- append /etc/passwd --\napp:x:1001:1001::/srv/app:/bin/sh\n-- /etc/nginx/nginx.conf --\ninclude /etc/nginx/conf.d/*.conf;\n"
	gateOn := func(script string) gate {
		ends, _ := gateOfImage(t, imagetest.Image(t, base+tracedFiles(script)+tracedConfig))
		return ends
	}
	hidden := 0
	for number := range cmp.Or(*caseCount, 150) {
		d := newDice(*caseSeed, *firstCase+number)
		script := tracedScript(d)
		if gateOn(script) == passes {
			continue
		}
		for range 3 {
			changed := hideWord(d, script)
			if changed != script && gateOn(changed) == passes {
				t.Errorf("-seed=%d -first=%d -cases=1: this fails:\n%s\nand this passes:\n%s", *caseSeed, *firstCase+number, script, changed)
			}
			hidden++
		}
	}
	if hidden == 0 && *caseCount == 0 {
		t.Error("no case fails the gate")
	}
}

// hideWord returns a script with one word of a command behind a command, a pipe, an unknown program or a glob.
func hideWord(d dice, script string) string {
	var words []*syntax.Word
	syntax.Walk(must.Get(syntax.NewParser().Parse(strings.NewReader(script), "")), func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			words = append(words, call.Args...)
		}
		return true
	})
	word := words[d.IntN(len(words))]
	from, to := word.Pos().Offset(), word.End().Offset()
	text := script[from:to]
	if strings.ContainsAny(text, "*@~") { // these are several words, or need the word's own place
		return script
	}
	forms := []string{`"$(printf %%s %s)"`, `"$(printf %%s %s | cat)"`, `"$(printf %%s %s | rev | rev)"`, `"$(perl -e 'print $ARGV[0]' -- %s)"`}
	form := fmt.Sprintf(d.pick(forms...), text)
	if stem, isFile := strings.CutSuffix(text, `.sh"`); isFile && strings.HasPrefix(text, `"$dir`) && d.chance(50) {
		form = stem + `".s[h]`
	}
	return script[:from] + form + script[to:]
}
