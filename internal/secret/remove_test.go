package secret_test

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/internal/secret/secrettest"
	"github.com/imgharden/imgharden/internal/secret/shape"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
)

var (
	overwritten = regexp.MustCompile(`REDACTEDx*`)
	spaces      = regexp.MustCompile(`  +`)
)

func TestRemoval(t *testing.T) {
	// In want, # stands for an overwritten value, and two spaces for any longer run.
	for _, c := range []struct{ path, text, want string }{
		{"/.bashrc", "export GH_TOKEN=<<github>>\nexport EDITOR=vi\n", "\nexport EDITOR=vi\n"},
		{"/.bashrc", "export A=1 B=\"<<github>>\" C=3\n", "export A=1  C=3\n"},
		{"/.bashrc", "declare -x A=<<github>> B=<<npm>>\nb\n", "\nb\n"},
		{"/.bashrc", "if a; then\n  export A=<<github>>\nfi\n", "if a; then\n  :\nfi\n"},
		{"/.bashrc", "a && A=<<github>> || b; f() { local B=<<npm>>; }\n", "a && : || b; f() { :; }\n"},
		{"/.bashrc", "A=<<github>> gh api; env B=<<npm>> npm ci\n", " gh api; env  npm ci\n"},
		{"/.bashrc", "A=<<github>>; export A\n", ":; export A\n"},
		{"/.bashrc", "export A=${A:-<<github>>}\nb\n", "\nb\n"},
		{"/.bashrc", "export KEY='<<private-key>>\n'\nb\n", "\nb\n"},
		{"/.bashrc", "A=$(curl -H 'Authorization: Bearer <<github>>' h)\n", "A=$(curl -H 'Authorization: Bearer #' h)\n"},
		{"/.bashrc", "export DB=pg://a:<<password>>@h/d\nR=https://<<github>>@h/r\n", "\nR=https://h/r\n"},
		{"/.bashrc", "cat <<EOF\nA=<<github>>\nEOF\n", "cat <<EOF\nA=#\nEOF\n"},
		{"/.bashrc", "if broken\nexport A=<<github>>\nb\n", "if broken\n:\nb\n"},
		{"/config.fish", "if a\n  set -gx A <<github>>\nend\n", "if a\n  :\nend\n"},
		{"/bin/start", "#!/bin/sh\nexport A=<<github>>\nexec a\n", "#!/bin/sh\n\nexec a\n"},
		{"/secrets", "a\nexport A=<<github>>\nb\n", "a\n:\nb\n"},
		{"/.env", "A=1\nB=<<github>> # mine\nC=3\n", "A=1\n\nC=3\n"},
		{"/.env", "B=<<github>>\nC=3\n", "\nC=3\n"},
		{"/.env", "KEY=\"<<private-key>>\n\"\nC=3\n", "\nC=3\n"},
		{"/.env", "# was <<password>>\nA_TOKEN=<<password>>\nC=3\n", "# was #\n\nC=3\n"},
		{"/.env", "A=<<github>>,<<stripe-test>>\nC=3\n", "\nC=3\n"},
		{"/.npmrc", "//r/:_authToken=<<npm>>\nregistry=https://a:<<password>>@r/\n", "\nregistry=https://r/\n"},
		{"/.netrc", "machine a\n login b\n password <<password>>\nmachine c login d\n", "\nmachine c login d\n"},
		{"/.git/config", "url = https://me:<<github>>@h/a.git\n", "url = https://h/a.git\n"},
		{"/a.yaml", "token: <<github>>\n", "token: #\n"},
		{"/.mcp.json", `{"headers":{"Authorization":"Bearer <<authorization>>"}}`, `{"headers":{"Authorization":"Bearer #"}}`},
		{"/settings.json", `{"env":{"A":"<<github>>","B":"b","C":"<<npm>>"},"d":1}`, `{"env":{  "B":"b"  },"d":1}`},
		{"/.claude.json", `{"a":1,"primaryApiKey":"<<anthropic>>"}`, `{"a":1  }`},
		{"/.docker/config.json", `{"auths":{"r":{"auth":"<<password>>"}},"proxies":{}}`, `{"auths":{  },"proxies":{}}`},
	} {
		text := expand(c.text)
		got := string(cleaned(t, c.path, []byte(text)))
		if short := spaces.ReplaceAllString(overwritten.ReplaceAllString(got, "#"), "  "); short != c.want {
			t.Errorf("%s %q:\n got %q\nwant %q", c.path, c.text, short, c.want)
		}
		if remedy := scan(t, c.path, []byte(text)).Hits[0].Remedy; remedy != secret.PatchFile {
			t.Errorf("%s %q: remedy %d", c.path, c.text, remedy)
		}
		for name, save := range savings {
			if saved := cleaned(t, c.path, save(text)); name != "chomp" && !bytes.Equal(saved, save(got)) {
				t.Errorf("%s %q as %s: got %q", c.path, c.text, name, saved)
			}
		}
	}
}

func TestFilesThatAreOnlyACredential(t *testing.T) {
	for _, c := range []struct {
		path, text string
		want       secret.Remedy
	}{
		{"/token", "<<github>>\n", secret.DropFile},
		{"/id", "<<private-key>>\n<<private-key1>>\n", secret.DropFile},
		{"/.claude/.credentials.json", `{"accessToken":"<<anthropic-oauth>>","scopes":[]}`, secret.DropFile},
		{"/.git-credentials", "https://a:<<password>>@h\n", secret.DropFile},
		{"/.docker/config.json", `{"auths":{"r":{"auth":"<<password>>"}}}`, secret.DropFile},
		{"/sa.json", `{"type":"service_account","private_key":` + string(must.Get(json.Marshal(sample("private-key")))) + `}`, secret.DropFile},
		{"/notes", "key: <<github>>\n", secret.PatchFile},
		{"/.env", "A=<<github>>\n", secret.PatchFile},
	} {
		for name, save := range savings {
			if hits := scan(t, c.path, save(expand(c.text))).Hits; len(hits) == 0 || hits[0].Remedy != c.want {
				t.Errorf("%s as %s: got %+v, want remedy %d", c.path, name, hits, c.want)
			}
		}
	}
}

func TestCertificatesBesideAKeySurvive(t *testing.T) {
	certificate := &pem.Block{Type: "CERTIFICATE", Bytes: noise(7, 600)}
	data := append([]byte(sample("private-key")+"\n"), pem.EncodeToMemory(certificate)...)
	if remedy := scan(t, "/server.pem", data).Hits[0].Remedy; remedy != secret.PatchFile {
		t.Fatalf("remedy %d", remedy)
	}
	if first, _ := pem.Decode(cleaned(t, "/server.pem", data)); first == nil || !bytes.Equal(first.Bytes, certificate.Bytes) {
		t.Errorf("the first block is %v", first)
	}
}

func liveToken(t *rapid.T) string {
	live := slices.DeleteFunc(slices.Clone(shape.All), func(s *shape.Shape) bool { return s.Standing == shape.Sandbox })
	return secrettest.Sample(live[rapid.IntRange(0, len(live)-1).Draw(t, "shape")].ID, rapid.Uint64Range(0, 50).Draw(t, "seed"))
}

func TestPatchedFilesAreCleanAndValid(t *testing.T) {
	formats := map[string]struct {
		open, close string
		lines       []string
		parse       func([]byte) error
	}{
		"/a.sh": {"", "", []string{
			"export A=@\n", "A='@' B=@ run\n", "if a; then B=@; fi\n", "a | A=@\n", "while A=@; do :; done\n", "echo hi\n", "# @\n",
			"export A=@ \\\n B=2\n", "case a in a) export A=@ ;; esac\n", "(A=@)\n", "x=$(A=@)\n", "f() {\nlocal -r a=@ b=@\n}\n", "A=@ > f &\n",
		}, func(data []byte) error {
			_, err := syntax.NewParser().Parse(bytes.NewReader(data), "")
			return err
		}},
		"/a.json": {"[", "0]", []string{
			`"@",`, `{"env":{"A":"@"}},`, `{"env":{"A":"@" , "B":1,"C":["@"]}},`, "{\"env\":{\"A\":1,\n\"B\":\"@\",\n\"C\":\"@\"\n}},", `{"@":1},`,
		}, func(data []byte) error { return json.Unmarshal(data, new(any)) }},
		"/a.yaml": {"", "", []string{"- a: @\n", "- '@'\n", "- [@, b]\n", "- |\n  @\n"}, func(data []byte) error { return yaml.Unmarshal(data, new(any)) }},
	}
	seeded.Check(t, func(t *rapid.T) {
		path := rapid.SampledFrom(slices.Sorted(maps.Keys(formats))).Draw(t, "path")
		format := formats[path]
		text := format.open + strings.Join(rapid.SliceOfN(rapid.SampledFrom(format.lines), 1, 8).Draw(t, "lines"), "") + format.close
		var planted []string
		for strings.Contains(text, "@") {
			planted = append(planted, liveToken(t))
			text = strings.Replace(text, "@", planted[len(planted)-1], 1)
		}
		clean := cleaned(t, path, []byte(text))
		if err := format.parse(clean); err != nil {
			t.Fatalf("%v in\n%s", err, clean)
		}
		for _, value := range planted {
			if bytes.Contains(clean, []byte(value[len(value)-14:])) {
				t.Fatalf("%s is left in\n%s", value, clean)
			}
		}
	})
}

func TestPatchedBase64StillDecodes(t *testing.T) {
	for shift := range 3 {
		text := strings.Repeat(" ", shift) + expand(`{"a":"<<github>>","b":"<<npm>>"}`)
		want := b64(cleaned(t, "/a", []byte(text)))
		if got := cleaned(t, "/a", b64([]byte(text))); !bytes.Equal(got, want) {
			t.Errorf("shift %d: got %s, want %s", shift, got, want)
		}
	}
}
