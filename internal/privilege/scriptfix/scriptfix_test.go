package scriptfix_test

import (
	"archive/tar"
	"fmt"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

const entrypoint = "/opt/start"

var cache = lint.NewCache("")

// repair returns what fix makes of an entrypoint in which root takes some steps and drops, or "" if it stops.
func repair(t *testing.T, steps string) (before, after string) {
	before = "#!/bin/bash\n" + steps + "\nexec gosu agent \"$@\"\n"
	var image strings.Builder
	for name := range strings.FieldsSeq("chmod chown cp env gosu id mkdir tee") {
		fmt.Fprintf(&image, "-- packaged /usr/bin/%s 0755 --\n\x7fELF %[1]s\n", name)
	}
	image.WriteString("-- config --\n" + `{"User": "root", "Entrypoint": ["` + entrypoint + `"]}` + "\n")
	b := must.Get(imagetest.Parse(image.String()))
	script := imagetest.Entry{Header: tar.Header{Typeflag: tar.TypeReg, Name: entrypoint[1:], Mode: 0o755}, Content: before}
	b.AddLayer(imagetest.Layer(imagetest.Tar(script), "plain"), "COPY start")
	result, err := rewrite.Harden(t.Context(), lint.Target{Image: b.Image()}, rules.All(), rewrite.Options{Options: lint.Options{Cache: cache}})
	if err != nil {
		t.Fatalf("%v in:\n%s", err, before)
	}
	defer result.Close()
	if result.Image == nil {
		return before, ""
	}
	return before, imagetest.Content(imagetest.TreeOf(t, result.Image), entrypoint)
}

func TestEdits(t *testing.T) {
	for step, want := range map[string]string{
		"chown agent ~agent/.cache":           "chown -h agent ~agent/.cache",
		"chmod 700 ~agent/.ssh":               "/usr/sbin/imgharden-nofollow agent chmod 700 ~agent/.ssh",
		"echo a >>~agent/log # note":          `echo a >>"$(/usr/sbin/imgharden-nofollow agent --print ~agent/log)" # note`,
		"[ ! -f /tmp/a ] || cp /tmp/a /etc/a": "[ ! -f /tmp/a ] || { /usr/sbin/imgharden-nofollow agent --refuse /tmp/a || cp /tmp/a /etc/a; }",
		"n=$(<~agent/n); (( n > 1 )) || true": "n=$(<~agent/n); { n=${n//[!0-9-]/}; (( n > 1 )); } || true",
		"A=1 bash ~agent/setup || true":       "A=1 /usr/sbin/imgharden-as-agent bash ~agent/setup || true",
	} {
		if _, after := repair(t, step); !strings.Contains(after, "\n"+want+"\n") {
			t.Errorf("%s becomes\n%s\nwant %s", step, after, want)
		}
	}
}

// damage says what a repair did to the script's form, or "".
func damage(before, after string) string {
	parse := func(text string) error {
		_, err := syntax.NewParser().Parse(strings.NewReader(text), "")
		return err
	}
	switch {
	case after == "" || parse(before) != nil:
	case parse(after) != nil:
		return parse(after).Error()
	case strings.Count(before, "\n") != strings.Count(after, "\n"):
		return "the lines have moved"
	}
	return ""
}

func TestARepairKeepsTheScriptsForm(t *testing.T) {
	steps := []string{
		"chown agent ~agent/.cache", "chmod \\\n  700 '/home/agent/é'", "echo a >~agent/log", "{ echo a; } 2>&1 >>~agent/log",
		"tee ~agent/log <<END\n$HOME\nEND", "bash ~agent/setup", ". ~agent/env", "PATH=~agent/bin:$PATH; id", "cp /etc/passwd ~agent/",
	}
	forms := []string{
		"%s", "if [ -n \"$A\" ]; then\n%s\nfi", "f() {\n%s\n}; f", "(\n%s\n)", "for i in 1 2; do\n\t%s\ndone", "x=$(\n%s\n)",
		"case $A in a)\n%s\n;; esac", "# ünï\n%s",
	}
	seeded.Check(t, func(r *rapid.T) {
		var lines []string
		for _, step := range rapid.SliceOfN(rapid.SampledFrom(steps), 1, 3).Draw(r, "steps") {
			lines = append(lines, fmt.Sprintf(rapid.SampledFrom(forms).Draw(r, "form"), step))
		}
		before, after := repair(t, strings.Join(lines, "\n"))
		if why := damage(before, after); why != "" || after == "" || after == before {
			r.Fatalf("%s\n%s\nbecomes\n%s", why, before, after)
		}
	})
}

func FuzzRepair(f *testing.F) {
	f.Add("cd ~agent; echo `id` >log; chown agent .a .b/c")
	f.Add("gosu agent sh & echo a >>~agent/log 2>&1 <<END\nEND")
	f.Fuzz(func(t *testing.T, steps string) {
		before, after := repair(t, steps)
		if why := damage(before, after); why != "" {
			t.Errorf("%s\n%s\nbecomes\n%s", why, before, after)
		}
	})
}
