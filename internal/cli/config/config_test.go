package config

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/secret/secrettest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
	"github.com/imgharden/imgharden/lint"
)

const (
	storedConfig   = "testdata/stored/version-1.yaml"
	storedBaseline = "testdata/stored/schema-1.json"
)

var (
	someRules   = []*lint.Rule{{ID: "setuid"}, {ID: "secret"}, {ID: "sudo-nopasswd"}}
	withoutLine = cmpopts.IgnoreFields(Ignore{}, "Line")
)

func read(path string) string { return string(must.Get(os.ReadFile(path))) }

func parseText(text string) (*File, error) { return parse("c.yaml", []byte(text), someRules) }

// said is all that the user is told of an error.
func said(err error) string { return fmt.Sprint(err, "; ", fault.Hint(err)) }

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// asSaved returns a text in the forms that editors and shells give it.
func asSaved(text string) map[string]string {
	return map[string]string{
		"BOM":              "\ufeff" + text,
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"trailing spaces":  strings.ReplaceAll(text, "\n", "  \n"),
		"no final newline": strings.TrimSpace(text),
		"UTF-16LE":         inUTF16("\ufeff"+text, binary.LittleEndian),
		"UTF-16BE":         inUTF16("\ufeff"+text, binary.BigEndian),
		"unmarked UTF-16":  inUTF16(text, binary.LittleEndian),
	}
}

func TestAStoredConfigOpens(t *testing.T) {
	want := &File{
		Path: storedConfig, FailOn: lint.High, User: "agent", Platform: "linux/arm64", SkipImages: true, NoCache: true,
		Deny: []string{"web", "mcp"}, Protect: []string{"/etc/agent/rules.json"}, Services: []string{"coder", "reviewer"},
		Remove: []string{"/opt/backup.zip"}, Baseline: filepath.FromSlash(storedBaseline),
		Policies: map[string]string{"claude": filepath.FromSlash("testdata/stored/policies/claude.json")},
		Limits:   map[string]int64{"entries": 2_000_000, "file-size": 32 << 20},
		Ignores: []Ignore{
			{Line: 20, Fingerprint: "0123456789abcdef0123456789abcdef", Reason: "The key is a fixture."},
			{Line: 22, Rule: "setuid", Path: "/opt/tools/**", Reason: "Reviewed; it drops its privileges at once.", Expires: in2030(1, 31)},
		},
	}
	if diff := cmp.Diff(want, must.Get(Load(storedConfig, true, someRules))); diff != "" {
		t.Error(diff)
	}
}

func TestAConfigReadsTheSameHoweverItIsSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "c.yaml")
	load := func(text string) (*File, error) {
		lab.WriteFile(t, path, text)
		return Load(path, true, someRules)
	}
	want := must.Get(load(read(storedConfig)))
	for form, text := range asSaved(read(storedConfig)) {
		if got, err := load(text); !cmp.Equal(want, got) {
			t.Errorf("%s: %v %s", form, err, cmp.Diff(want, got))
		}
	}
	if _, err := load("user: agent\nprotect: /caf\xe9\n"); !strings.Contains(said(err), "c.yaml:2: this is not UTF-8") {
		t.Errorf("Latin-1 gives %v", err)
	}
}

func TestSpellingsThatMeanTheSame(t *testing.T) {
	for text, plain := range map[string]string{
		"# nothing yet\n":                        "",
		"---\nuser: a\n...\n---\n":               "user: a",
		"deny:\nignore:\n":                       "",
		"deny: web, mcp":                         "deny: [web, mcp]",
		"fail-on: HIGH":                          "fail-on: high",
		"user: 0100":                             `user: "0100"`,
		"no-cache: yes\nskip-images: Off":        "no-cache: true",
		`{"limit": ["entries=5"]}`:               "limit: {entries: 5}",
		"protect: &p [/a]\nremove: *p":           "protect: [/a]\nremove: [/a]",
		"ignore: [{rule: Secret, reason: a\tb}]": "ignore: [{rule: secret, reason: a b}]",
	} {
		if got, err := parseText(text); !cmp.Equal(got, must.Get(parseText(plain))) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func TestMistakesGetTheirLineAndAWayOn(t *testing.T) {
	const entry = "ignore:\n  - reason: why\n    "
	for text, want := range map[string]string{
		"user: a\nfail_on: high":                `:2: unknown key "fail_on"; did you mean "fail-on"?`,
		"ignores: []":                           `:1: unknown key "ignores"; did you mean "ignore"?`,
		"policies: {}":                          `did you mean "policy"?`,
		"\nfail-on: hihg":                       `:2: unknown level "hihg"; did you mean "high"?`,
		"deny:\n- web\n- mpc":                   `:3: `,
		"policy:\n  cluade: a.json":             `did you mean "claude"?`,
		"limit:\n  entries: many":               `:2: `,
		"platform: /":                           `:1: `,
		"no-cache: ture":                        `did you mean "true"?`,
		"protect: etc/a":                        `:1: "etc/a" is a relative path`,
		"user: a\nuser: b":                      `:2: user is already set on line 1`,
		"user: [a]":                             `:1: user takes a single value`,
		"user: !a b":                            `:1: YAML reads the ! in user as a tag`,
		"deny: {web: true}":                     `:1: deny takes a list`,
		"limit: [5]":                            `:1: limit takes a name with each value`,
		"new-key: 1\nversion: 2":                `:2: the file is of version 2, and this release reads up to 1; upgrade`,
		"user: a\n---\nuser: b":                 `:2: a second YAML document`,
		"deny:\n\t- web":                        `:2: YAML allows no tab`,
		"user: a\nplatform: b: c":               `:2: not valid YAML`,
		"deny: &a [*a]":                         `an anchor refers to itself`,
		"ignore: setuid":                        `:1: ignore takes a list of entries`,
		"ignore:\n  - setuid":                   `:2: an ignore needs a rule or a fingerprint`,
		"ignore:\n  - rule: setuid":             `:2: the ignore has no reason`,
		"ignore: [{rule: setuid, reason: ' '}]": `:1: reason has no value`,
		entry + "path: /a":                      `:2: the ignore names neither a rule nor a fingerprint`,
		entry + "rule: sudo-nopassword":         `:3: unknown rule "sudo-nopassword"; did you mean "sudo-nopasswd"?`,
		entry + "expire: 2030-01-01":            `:3: unknown key "expire" in an ignore; did you mean "expires"?`,
		entry + "expires: 01/02/2030":           `:3: "01/02/2030" is not a date; write it as YEAR-MONTH-DAY`,
		entry + "expires: 2030-02-30":           `:3: "2030-02-30" is not a date`,
		entry + "expires:":                      `:3: expires has no value`,
		entry + "path:":                         `:3: path has no value`,
		entry + "path: /a[":                     `:3: "/a[" is not a valid glob`,
		entry + "path: **/a":                    `:3: YAML reads a leading * as an alias; put the pattern in quotes`,
		entry + "fingerprint: 0123":             `:3: "0123" is not a fingerprint`,

		entry + "path: " + strings.Repeat("/**/a", 7):                       `:3: the glob has more than 6`,
		entry + "rule: secret\n    fingerprint: " + strings.Repeat("0", 32): `:2: a fingerprint already names one finding`,
	} {
		if _, err := parseText(text); !strings.Contains(said(err), want) || fault.Hint(err) == "" {
			t.Errorf("%q gives %q, want %q", text, said(err), want)
		}
	}
}

func TestOnlyTheUserChoosesOutputsAndTrust(t *testing.T) {
	for _, key := range []string{"insecure", "force", "output", "report", "format", "dir", "ca-file", "foreign-layers", "allow-host", "env"} {
		_, err := parseText("user: a\n" + key + ": true")
		if !strings.Contains(said(err), ":2: "+key+" cannot be set here") || !strings.Contains(fault.Hint(err), "--"+key) {
			t.Errorf("%s gives %q", key, said(err))
		}
	}
}

func TestAnErrorDoesNotRepeatAnotherFile(t *testing.T) {
	for _, text := range []string{"hunter2", "hunter2: x", "- hunter2", "a: *hunter2", "[default]\nkey = hunter2", `{"auths": "hunter2"}`} {
		if _, err := parseText(text); err == nil || strings.Contains(said(err), "hunter2") {
			t.Errorf("%q gives %v", text, err)
		}
	}
	token := secrettest.Sample("github", 1)
	if f := must.Get(parseText("ignore: [{rule: secret, reason: it is " + token + "}]")); strings.Contains(f.Ignores[0].Reason, token) {
		t.Error("a reason keeps a token")
	}
}

func TestFindingTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	if f, err := Load("c.yaml", false, nil); err != nil || f.Path != "" {
		t.Errorf("no file gives %+v, %v", f, err)
	}
	must.Do(os.Mkdir("directory.yaml", 0o700))
	lab.WriteFile(t, "other.yml", "deny: web")
	lab.WriteFile(t, "huge.yaml", strings.Repeat("\n", maxConfigSize+1))
	lab.WriteFile(t, "stalls.yaml", "baseline: directory.yaml")
	for path, want := range map[string]string{
		"directory.yaml": "not a regular file", "stalls.yaml": ":1: directory.yaml is not a regular file",
		"other.yaml": "other.yml is not read; rename it", "huge.yaml": "larger than 1MiB",
	} {
		if _, err := Load(path, false, nil); !strings.Contains(said(err), want) {
			t.Errorf("%s gives %q", path, said(err))
		}
	}
	if _, err := Load("c.yaml", true, nil); !strings.Contains(said(err), "cannot read the configuration") {
		t.Errorf("a missing file that was named gives %v", err)
	}
}

func TestAPolicyLiesInTheProject(t *testing.T) {
	home := t.TempDir()
	project := filepath.Join(home, "project")
	must.Do(os.MkdirAll(filepath.Join(project, "ci"), 0o700))
	lab.WriteFile(t, filepath.Join(home, "private.json"), "{}")
	t.Chdir(project)
	if os.Symlink("../private.json", "link.json") != nil || os.Symlink("..", "up") != nil {
		t.Skip("this account cannot make links")
	}
	for _, c := range []struct {
		config, policy string
		allowed        bool
	}{
		{"c.yaml", "p.json", true},
		{"c.yaml", filepath.Join(project, "p.json"), true},
		{"ci/c.yaml", "../p.json", true},
		{"../c.yaml", "private.json", true},
		{"c.yaml", "../private.json", false},
		{"c.yaml", filepath.Join(home, "private.json"), false},
		{"c.yaml", "link.json", false},
		{"c.yaml", "up/private.json", false},
	} {
		_, err := parse(c.config, []byte("policy:\n  claude: "+c.policy), nil)
		if c.allowed != (err == nil) || err != nil && !strings.Contains(err.Error(), ":2: the policy") {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}

func TestWhatAYAMLLibraryWritesReadsBack(t *testing.T) {
	word := rapid.OneOf(rapid.StringMatching(`[!-~é]{1,8}`), rapid.SampledFrom([]string{"no", "null", "010", "1e3", "2030-01-01", "~"}))
	seeded.Check(t, func(t *rapid.T) {
		want := &File{
			Path: "c.yaml", User: word.Draw(t, "user"), Services: rapid.SliceOf(word).Draw(t, "services"),
			FailOn: lint.Severity(rapid.IntRange(1, 4).Draw(t, "gate")), NoCache: rapid.Bool().Draw(t, "no-cache"),
		}
		var entries []map[string]string
		for _, fingerprint := range rapid.SliceOf(rapid.StringMatching(`[0-9]{32}|[0-9]e[0-9]{30}|[0-9a-f]{32}`)).Draw(t, "fingerprints") {
			expires := in2030(1, rapid.IntRange(1, 1000).Draw(t, "day"))
			want.Ignores = append(want.Ignores, Ignore{Fingerprint: fingerprint, Reason: "why", Expires: expires})
			entries = append(entries, map[string]string{"fingerprint": fingerprint, "reason": "why", "expires": expires.Format(time.DateOnly)})
		}
		text := string(must.Get(yaml.Marshal(map[string]any{
			"user": want.User, "service": want.Services, "fail-on": want.FailOn, "no-cache": want.NoCache, "ignore": entries,
		})))
		got, err := parseText(text)
		if diff := cmp.Diff(want, got, withoutLine, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("%s%v\n%s", text, err, diff)
		}
	})
}

func FuzzConfig(f *testing.F) {
	f.Add(read(storedConfig))
	f.Add("deny: &a [web]\nservice: *a\nignore: [&b {rule: secret, path: '**/{a,b}[c]', reason: r}, *b]")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parseText(text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "c.yaml") || fault.Hint(err) == "" {
				t.Fatalf("no place or no hint: %s", said(err))
			}
			return
		}
		a := must.Get(NewAcceptor(file, "", in2030(1, 1)))
		if ignored := a.Ignore(finding("secret", "/opt/tools/a/b")); ignored != nil && ignored.Reason == "" {
			t.Fatal("a finding is ignored without a reason")
		}
		if a.Ignore(finding("unnamed", "/a")) != nil {
			t.Fatal("a finding is ignored that no entry can name")
		}
	})
}

func TestTheDocsCoverEveryKeyAndTheirExamplesRead(t *testing.T) {
	page := read("../../../docs/configuration.md")
	for key := range (parser{file: &File{}}).readers() {
		if !strings.Contains(page, "`"+key+"`") {
			t.Errorf("%s is not documented", key)
		}
	}
	for key := range refused {
		if !strings.Contains(page, "`"+key+"`") {
			t.Errorf("%s is not listed as refused", key)
		}
	}
	for _, example := range strings.Split(page, "```yaml\n")[1:] {
		example, _, _ = strings.Cut(example, "```")
		if _, err := parseText(example); err != nil {
			t.Error(err)
		}
	}
}
