package argv

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"mvdan.cc/sh/v3/shell"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

func fields(t *testing.T, line string) []string {
	words, err := shell.Fields(line, func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	return words
}

func TestUnwrap(t *testing.T) {
	for line, want := range map[string]string{
		`timeout --sig KILL -k1 5 a -s`:             "a|-s",
		`env -iu X -C /d - A=1 a B=2`:               "in /d: A=1: a|B=2",
		`env -S '-u X A=1 sh -c "a b"' -x`:          "A=1: sh|-c|a b|-x",
		`flock -w 5 /l --command 'a b'`:             "/bin/sh|-c|a b",
		`ionice --class 3 a`:                        "a",
		`ionice -c3 -p 1 2`:                         "",
		`xargs -i -n 1 a`:                           "a",
		`xargs -ia b`:                               "b",
		`sudo a`:                                    "as root: a",
		`sudo --user=x -nu app A=1 a`:               "as app: A=1: a",
		`sudo -l a`:                                 "as root: ",
		`su - app -s /bin/sh -c a x`:                "as app: /bin/sh|-l|-c|a|x",
		`su`:                                        "as root: /bin/bash",
		`runuser -u app -- a -c b`:                  "as app: a|-c|b",
		`gosu app:staff a -u`:                       "as app:staff: a|-u",
		`setpriv --pdeathsig keep --reuid 5 a`:      "as 5: a",
		`setpriv --euid 5 a`:                        "a",
		`chpst -U env -u app a`:                     "as app: a",
		`capsh --drop=cap_chown --user=app -- -c a`: "as app: /bin/bash|-c|a",
		`chroot --userspec=app / a`:                 "as app: in /: a",
		`capsh --print`:                             "not unwrapped",
		`capsh --chroot=/mnt -- -c a`:               "not unwrapped",
		`capsh --chroot=/a --user=app -- -c a`:      "not unwrapped",
		`chpst -/ /mnt a`:                           "not unwrapped",
		`chroot /mnt a`:                             "not unwrapped",
		`ls a`:                                      "not unwrapped",
	} {
		words := fields(t, line)
		w, ok := Strings.Unwrap(words[0], words[1:])
		got := strings.Join(append(slices.Clone(w.Assignments), strings.Join(w.Command, "|")), ": ")
		if w.Dir != nil {
			got = "in " + *w.Dir + ": " + got
		}
		if w.User != nil {
			got = "as " + *w.User + ": " + got
		}
		if !ok {
			got = "not unwrapped"
		}
		if got != want {
			t.Errorf("%s is %q, want %q", line, got, want)
		}
	}
}

func TestScript(t *testing.T) {
	for line, want := range map[string]string{
		`bash -euo pipefail a b`:       "file a [b]",
		`bash -oe pipefail +O glob a`:  "file a []",
		`bash --rcfile r -c -x a b c`:  "text a [c]",
		`sh -s a`:                      "input  [a]",
		`sh -n a`:                      "nothing  [a]",
		`python -E -W ignore a -c`:     "file a [-c]",
		`python -c a -m b`:             "text a [-m b]",
		`perl -Mre -pe a`:              "text a []",
		`node --require r a`:           "file a []",
		`deno run --allow-read=/x a b`: "file a [b]",
	} {
		words := fields(t, line)
		s := Strings.Script(words[0], words[1:])
		if got := fmt.Sprint([]string{"nothing", "input", "text", "file"}[s.Source], " ", s.Code, " ", s.Args); got != want {
			t.Errorf("%s is %q, want %q", line, got, want)
		}
	}
}

var anyWord = rapid.StringMatching(`[ -~]{0,6}`)

func TestEverySpellingOfAnOptionReadsAlike(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var args, values []string
		for _, value := range rapid.SliceOf(rapid.StringMatching(`[ -~]{1,6}`)).Draw(t, "values") {
			spellings := [][]string{{"-u", value}, {"-u" + value}, {"-xu", value}, {"--user", value}, {"--user=" + value}}
			args, values = append(args, rapid.SampledFrom(spellings).Draw(t, "spelling")...), append(values, value)
		}
		command := append([]string{"program"}, rapid.SliceOf(anyWord).Draw(t, "command")...)
		w, _ := Strings.Unwrap("sudo", slices.Concat(args, command))
		if diff := cmp.Diff([][]string{values, command}, [][]string{w.Options.All("u user"), w.Command}); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(anyWord, 1, 5).Draw(t, "words")
		got, err := shell.Fields(strings.Join(Quote(words...), " "), func(string) string { return "expanded" })
		if err != nil || !slices.Equal(got, words) {
			t.Fatalf("%q is read as %q, %v", words, got, err)
		}
	})
}

func FuzzReader(f *testing.F) {
	f.Add("-u\napp\n-S\n-S 'a b'\n--\n/\n-c\nx")
	f.Fuzz(func(t *testing.T, lines string) {
		args := strings.Split(lines, "\n")
		for _, name := range append(slices.Collect(maps.Keys(wrappers)), "bash", "perl", "deno") {
			Strings.Unwrap(name, args)
			Strings.Script(name, args)
			if strings.Join(args, "\n") != lines {
				t.Fatalf("reading %s changed its arguments to %q", name, args)
			}
		}
	})
}
