package shell

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"

	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/linux/argv"
)

// homeOwner is an agent that can change its home, and nothing else.
type homeOwner struct{}

func (homeOwner) CanChange(name string) bool  { return rootfs.Within(name, "/home/agent") }
func (homeOwner) CanReplace(name string) bool { return strings.HasPrefix(name, "/home/agent/") }
func (homeOwner) Is(u User) bool              { return u.UID == 1000 }

func environment(name string) Value {
	return map[string]Value{"PATH": argv.Literal("/usr/local/bin:/usr/bin"), "HOME": argv.Literal("/root"), "TERM": argv.Anything}[name]
}

// followHostile follows /opt/app/run as root, for a caller who chooses its arguments and input.
func followHostile(t *testing.T, script string) *Trace {
	tree := imagetest.Tree(t, "-- /opt/app/run 0755 --\n#!/bin/bash\n"+script+"\n")
	return Follow(Start{
		Argv: []Value{argv.Literal("/opt/app/run"), argv.AnyWords}, Input: argv.Anything, Cwd: argv.Anything, Env: environment,
		User: Root, Tree: tree, Accounts: must.Get(account.Load(tree)), Agent: homeOwner{},
	})
}

func TestEscapes(t *testing.T) {
	const closed, perhaps, open, unknown = "closed", "perhaps chosen", "chosen", "unknown"
	for want, scripts := range map[string][]string{
		open: {
			`eval "$1"`, `"$@"`, `exec "$@"`, `$1`, `x=$1; y="$x"; $y`, `sh -c "echo $1"`, `. "$1"`, `bash "$1"`, `bash`, `sh -s`,
			`read -r line; eval "$line"`, `while read c; do $c; done`, `eval "$(cat)"`, `cat | sh`, `xargs env`, `$(head -1)`,
			`f() { "$@"; }; f "$2"`, `for a; do $a; done`, `for a in "$@"; do eval "$a"; done`, `shift; "$@"`,
			`while getopts c: o; do case $o in c) eval "$OPTARG";; esac; done`, `env "$1" true`, `timeout 5 "$@"`, `command "$1"`,
			`./helper`, `. ./config`, `. config.d/x`, `PATH=$1 ls`, `PATH=.:$PATH; ls`, `export "$1"`, `LD_PRELOAD=$1 ls`, `trap "$1" EXIT`,
			`c=(ls); c=("$@"); "${c[@]}"`, `${1:-ls}`, `${x:-$1}`, `/opt/hooks/$1`, `eval "$TERM"`, `echo $(( $1 + 1 ))`, `[[ $1 -eq 0 ]]`,
			`eval "$(cat /home/agent/x)"`, `while read l; do $l; done </home/agent/list`, `$(</home/agent/x)`,
			`x=$1; f() { local x=safe; }; f; $x`, `a=ls; b=ls; while :; do $b; b=$a; a=$1; done`,
			`for i in 1 2; do x=$1; continue; x=ls; done; $x`, `f() { x=$1; return; x=ls; }; f "$1"; $x`,
			`case $1 in start) ;; esac; $1`, `cleanup() { $late; }; trap cleanup EXIT; late=$1`, `if ls; then x=$1; else x=ls; fi; $x`,
			`su agent -c "$1"`, `python3 -c "$1"`, `python3 "$1"`, `echo "$1" | xargs -I{} sh -c 'echo {}'`, `export X=$1; sh -c '$X'`,
			"sh <<END\necho $1\nEND", `source <(echo "$1")`, `cd "$1"; ./x`, `set -- "$1" x; $1`, `exec 3</home/agent/x; read -u 3 l; $l`,
			`printf -v x %s "$1"; $x`, `mapfile -t l; "${l[@]}"`, `x=${1#--run=}; $x`, `i=0; while ls; do [ $i = 3 ] && $1; i=$((i+1)); done`,
		},
		perhaps: {`[[ $1 =~ ^[a-z]+$ ]] || exit 1; $1`, `case $1 in *[!a-z]*) exit 1;; esac; $1`, `$(strange-program)`},
		unknown: {`eval "$(curl https://example.com)"`, `curl https://example.com | sh`},
		closed: {
			`echo "$1" "$@"`, `# eval $1`, `echo 'eval $1'`, `case $1 in start|stop) ;; *) exit 1;; esac; "/opt/app/$1"`,
			`x=$1; x=ls; $x`, `f() { "$@"; }; f ls`, `ls | while read f; do echo "$f"; done`, `sh -c 'echo "$1"' sh "$1"`,
			`cd /opt/app; ./helper`, `. "$(dirname "$0")/lib.sh"`, `. "${0%/*}/lib.sh"`, `set -- ls; "$@"`, `$UNSET ls`, `exit; $1`,
			`d=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd); "$d/x"`, `[ "$(id -u)" = 0 ] || exec sudo "$@"`, `echo ${#1} $(($# + 1))`,
			`unused() { eval "$1"; }`, `IPT=/sbin/iptables; $IPT -F`, `for f in /opt/app/*.sh; do . "$f"; done`, `"$(command -v env)" true`,
			"sh <<'END'\necho $HOME\nEND", `f() { f; }; f`, `set -euo pipefail; IFS=$'\n\t'`,
		},
	} {
		for _, script := range scripts {
			got := closed
			if trace := followHostile(t, script); len(trace.Doubts) > 0 {
				got = trace.Doubts[0].Reason
			} else if len(trace.Escapes) > 0 {
				worst := slices.MaxFunc(trace.Escapes, func(a, b Escape) int { return int(a.Value.Origin) - int(b.Value.Origin) })
				got = []string{unknown, perhaps, open}[worst.Value.Origin]
			}
			if got != want {
				t.Errorf("%s\nis %s, want %s", script, got, want)
			}
		}
	}
}

func TestLoads(t *testing.T) {
	trace := followHostile(t, `. "$(dirname "$0")/lib.sh"
for f in /opt/app/*.conf; do . "$f"; done
-- /opt/app/lib.sh --
env true
-- /opt/app/a.conf --
gosu 1000 /opt/app/dropped
-- /opt/app/unread.txt --`)
	var got []string
	for _, load := range trace.Loads {
		if load.User.IsRoot() {
			got = append(got, load.Path)
		}
	}
	want := strings.Fields(`/bin/bash /opt/app/a.conf /opt/app/lib.sh /opt/app/run /usr/bin/dirname /usr/bin/env
		/usr/bin/gosu /usr/bin/true /usr/local/bin/dirname /usr/local/bin/env /usr/local/bin/gosu /usr/local/bin/true`)
	if diff := cmp.Diff(want, slices.Compact(slices.Sorted(slices.Values(got)))); diff != "" {
		t.Error(diff)
	}
}

func TestManyOptionalDirectoriesInPathAreAllSearched(t *testing.T) {
	var script strings.Builder
	for i := range 10 {
		fmt.Fprintf(&script, "[ -d /opt/%d ] && PATH=/opt/%[1]d:$PATH\n", i)
	}
	trace := followHostile(t, script.String()+"tool\n-- /opt/9/tool 0755 --")
	for i := range 10 {
		if !slices.ContainsFunc(trace.Loads, func(l Load) bool { return l.Path == fmt.Sprintf("/opt/%d/tool", i) }) {
			t.Errorf("/opt/%d is not searched", i)
		}
	}
	if len(trace.Escapes) > 0 {
		t.Errorf("%s is not known", trace.Escapes[0].Sink)
	}
}

func TestElevations(t *testing.T) {
	for script, want := range map[string]string{
		`sudo chown agent /x`:               "sudo root [chown agent /x]",
		`/usr/bin/sudo -n -u app -E A=1 ls`: "sudo app [ls] [A *]",
		`doas ls`:                           "doas root [ls]",
		`sudo -i`:                           "sudo root [/bin/bash -l]",
		`sh -c 'nohup env A=1 sudo ls &'`:   "sudo root [ls]",
		`S=; [ "$(id -u)" -ne 0 ] && S="sudo -n"; $S ls`: "sudo root [ls]",
		`${SUDO:-sudo} ls`:                                        "sudo root [ls]",
		`as_root() { sudo "$@"; }; as_root ls /`:                  "sudo root [ls /]",
		`x=$(sudo cat /x)`:                                        "sudo root [cat /x]",
		`echo x | sudo tee /x >/dev/null`:                         "sudo root [tee /x]",
		`command -v sudo && sudo ls`:                              "sudo root [ls]",
		`sudo ls || exit 1`:                                       "sudo root [ls]",
		`die() { exit 1; }; if ! sudo ls; then die; fi`:           "sudo root [ls]",
		`sudo ls || true`:                                         "sudo root [ls] guarded",
		`f() { sudo ls; }; f || echo failed`:                      "sudo root [ls] guarded",
		`if sudo -n true; then S=sudo; fi; $S ls`:                 "sudo root [true] guarded",
		`sudo -n true 2>/dev/null && sudo ls`:                     "sudo root [true] guarded",
		`can() { sudo -n true; }; if can; then sudo ls; fi`:       "sudo root [true] guarded",
		`if [ "$EUID" -eq 0 ]; then sudo ls; fi`:                  "",
		`case $(whoami) in root) sudo ls;; esac`:                  "",
		`echo "run sudo ls" # sudo ls`:                            "",
		"cat <<END\nsudo ls\nEND":                                 "",
		`command -v sudo; which sudo; type sudo; sudo --version;`: "",
	} {
		var got []string
		for _, e := range Follow(Start{Argv: Script(script), User: User{Name: "agent", UID: 1000}, Refuses: func(Elevation) bool { return true }}).Elevations {
			text := fmt.Sprint(e.Tool, " ", e.Target, " ", e.Argv)
			if e.Variables != nil {
				text += fmt.Sprint(" ", e.Variables)
			}
			if e.Guarded {
				text += " guarded"
			}
			got = append(got, text)
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s\ngives %q, want %q", script, got, want)
		}
	}
}

func TestPasswords(t *testing.T) {
	for script, want := range map[string]Password{
		`echo 'agent:one two' | chpasswd`:                 {"agent", "one two"},
		`U=agent P=a:b; echo "$U:$P" | sudo chpasswd`:     {"agent", "a:b"},
		`echo "$UNKNOWN:text" | chpasswd`:                 {"", "text"},
		`chpasswd <<<"agent:text"`:                        {"agent", "text"},
		"chpasswd <<END\nagent:text\nEND":                 {"agent", "text"},
		`printf '%s:%s\n' agent text | chpasswd`:          {"agent", "text"},
		`echo -e "text\ntext" | passwd agent`:             {"", "text"},
		`(echo text; echo text) | passwd agent`:           {"", "text"},
		`yes text | passwd agent`:                         {"", "text"},
		`echo text | passwd --stdin agent`:                {"", "text"},
		`useradd -p "$(openssl passwd -6 text)" agent`:    {"", "text"},
		`usermod -p $(echo text | mkpasswd -s) agent`:     {"", "text"},
		`echo "agent:$(head -c9 /dev/random)" | chpasswd`: {},
	} {
		got := Follow(Start{Argv: Script(script)}).Passwords()
		if want == (Password{}) && got != nil || want != (Password{}) && !slices.Contains(got, want) {
			t.Errorf("%s\ngives %q, want %q", script, got, want)
		}
	}
}

func TestHostileScriptsEnd(t *testing.T) {
	for script, want := range map[string]string{
		"if then":                         "syntax",
		strings.Repeat("env ", 100) + "x": "too deeply",
		strings.Repeat("while x; do a=$a.; ", 40) + strings.Repeat("done; ", 40): "too long",
		strings.Repeat("(", 1<<20): "syntax",
	} {
		gaps := followHostile(t, script).Doubts
		if len(gaps) == 0 || !strings.Contains(gaps[0].Reason, want) {
			t.Errorf("%.40s gives %v, want %q", script, gaps, want)
		}
	}
}

// However an argument is passed along, running it is never missed.
func TestChoiceSurvivesEveryCarrier(t *testing.T) {
	carriers := []string{
		`y=$x; x=$y`, `x="$(echo "$x")"`, `x=$(echo $x | tr a b)`, `x=${x%.sh}`, `x=${x:-ls}`, `read x <<<"$x"`, `set -- "$x"; x=$1`,
		`a=(1 "$x"); x=${a[1]}`, `f() { x=$1; }; f "$x"`, `if ls; then x=ls; fi`, `for y in 1 "$x"; do x=$y; done`, `(x=ls)`, `x+=.sh`,
		`x=$(printf %s "$x")`, `export x; x=$(sh -c 'echo $x')`, `case $x in a) x=ls;; esac`, `x=ls true`, `x=$(basename "$x")`,
	}
	seeded.Check(t, func(t *rapid.T) {
		script := "x=$1\n" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(carriers), 0, 8).Draw(t, "carriers"), "\n") + "\n$x"
		trace := Follow(Start{Argv: append(Script(script), argv.Literal("sh"), argv.AnyWords), Env: environment})
		if !slices.ContainsFunc(trace.Escapes, func(e Escape) bool { return e.Value.Origin == argv.FromAgent }) {
			t.Fatalf("missed in:\n%s", script)
		}
	})
}

func FuzzFollow(f *testing.F) {
	f.Add(`f() { local a=("$@"); case ${a[0]:-x} in a|b) sudo -u x env A=1 sh -c "$1" <<<x;; esac; }; while f "$(id -u)"; do shift; done`)
	f.Add(`[[ $1 =~ x && -n $2 ]] || printf -v x %s y; echo -e a | xargs -I{} su - -c {} >&2; find . -exec cp {} x ';'; trap ls EXIT`)
	f.Fuzz(func(t *testing.T, script string) {
		trace := Follow(Start{Argv: Script(script), Env: func(string) Value { return Value{} }})
		for _, e := range trace.Escapes {
			if e.Value.Chosen() {
				t.Errorf("%s is chosen, although the caller chooses nothing", e.Sink)
			}
		}
		trace.Passwords()
	})
}
