package sed_test

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/linux/sed"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

func TestRealSedAgrees(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only the sed of Linux images is modelled")
	}
	const (
		pattern = `\^?(a|b|\.|\[ab\]|\\s|%)\*?(a|\\\(b\\\))?\$?`
		address = `(|[12$]|/` + pattern + `/|1,2|/a/,/b/)`
	)
	program, scripts := lab.Program(t, "sed"), rapid.StringMatching(address+`(d|[aic] x|s/`+pattern+`/(x|&&|)/g?)`)
	seeded.Check(t, func(rt *rapid.T) {
		script, input := scripts.Draw(rt, "script"), rapid.StringMatching(`([ab% ]{0,4}\n){0,4}`).Draw(rt, "input")
		cmd := exec.Command(program, script)
		cmd.Stdin = strings.NewReader(input)
		if got, err := sed.Apply(script, false, input); err != nil || got != lab.Output(t, cmd) {
			rt.Fatalf("got %q, %v", got, err)
		}
	})
}

func FuzzApply(f *testing.F) {
	f.Add(`/^#/,$ s|\(a*\)|[&\1]|g; 1i x`, "%sudo ALL=(ALL) /a.b")
	f.Fuzz(func(t *testing.T, script, line string) {
		_, _ = sed.Apply(script, len(line)%2 == 0, line) // any script must end without a panic
		if strings.ContainsAny(line, "\n\x00") || !utf8.ValidString(line) {
			return
		}
		twice := "s/^" + sed.Quote(line) + "$/&" + sed.QuoteReplacement(line) + "/"
		if got, err := sed.Apply(twice, true, line+"\n"); err == nil && got != line+line+"\n" {
			t.Errorf("%q gives %q", twice, got)
		}
	})
}
