package secret_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/internal/secret/secrettest"
	"github.com/imgharden/imgharden/internal/secret/shape"
)

// TestEveryShape is the suite that each detector passes.
func TestEveryShape(t *testing.T) {
	if len(shape.All) < 250 {
		t.Errorf("only %d shapes", len(shape.All))
	}
	for _, s := range shape.All {
		t.Run(s.ID, func(t *testing.T) {
			want := s.ID
			if s.Standing == shape.Sandbox {
				want += " low"
			}
			for name, encode := range encodings {
				data := encode([]byte(sample(s.ID)))
				result := scan(t, "/opt/file", data)
				if got := verdicts(result.Hits); got != want {
					t.Fatalf("%s: got %q", name, got)
				}
				if clean := cleaned(t, "/opt/file", data); len(clean) != len(data) {
					t.Errorf("%s: the length went from %d to %d", name, len(data), len(clean))
				}
			}
			tags := map[string]bool{}
			for seed := range uint64(200) {
				tags[checkSample(t, s, secrettest.Sample(s.ID, seed)).Tag] = true
			}
			if len(tags) != 200 {
				t.Errorf("200 values have %d tags", len(tags))
			}
			checkLookAlikes(t, s)
		})
	}
}

func checkSample(t *testing.T, s *shape.Shape, value string) secret.Hit {
	t.Helper()
	const path = "/app/node_modules/lib/test/fixtures/a.js"
	data := []byte("\n\nx = '" + value + "', '" + value + "'")
	result := scan(t, path, data)
	if len(result.Hits) != 1 {
		t.Fatalf("%s: got %q", value, verdicts(result.Hits))
	}
	hit := result.Hits[0]
	live := s.Standing == shape.Live
	if hit.Kind != s.ID || hit.Line != 3 || hit.Provider != live || (hit.Low == "") != live || len(hit.Patches) != 2 {
		t.Fatalf("%s: got %+v", value, hit)
	}
	if patch := hit.Patches[0]; string(data[patch.Start:patch.End]) != value {
		t.Fatalf("%s: the patch covers %s", value, data[patch.Start:patch.End])
	}
	if strings.Contains(fmt.Sprint(result), value[len(value)-12:]) {
		t.Fatalf("the result holds the value")
	}
	if got := secret.Mask("RUN a " + value + " b"); got != "RUN a [redacted] b" {
		t.Fatalf("masked as %q", got)
	}
	return hit
}

func checkLookAlikes(t *testing.T, s *shape.Shape) {
	t.Helper()
	value := sample(s.ID)
	for _, prefix := range s.Prefixes {
		for _, filler := range []string{"x", "X", "0", "a", "your-key-here", "getTheAccessTokenFromStorage", "0123456789"} {
			lookAlike := strings.Repeat(filler, s.Lead)[:s.Lead] + prefix + strings.Repeat(filler, len(value))[:len(value)-s.Lead-min(len(prefix), 20)]
			if hits := scan(t, "/opt/file", []byte(lookAlike)).Hits; len(hits) > 0 {
				t.Errorf("%s: got %q", lookAlike, verdicts(hits))
			}
		}
	}
	if hits := scan(t, "/opt/file", []byte(value[:18])).Hits; len(hits) > 0 {
		t.Errorf("the start of a token: got %q", verdicts(hits))
	}
}

// The samples come from the table, so these spell the main shapes a second time.
func TestDocumentedShapes(t *testing.T) {
	var samples strings.Builder
	for seed := range uint64(10) {
		samples.WriteString(secrettest.Sample("password", seed))
	}
	pool := samples.String()
	number := "4739105826143"
	for value, want := range map[string]string{
		"sk-ant-api03-" + pool[:93] + "AA":                         "anthropic",
		"sk-ant-admin01-" + pool[:93] + "AA":                       "anthropic-admin",
		"sk-ant-oat01-" + pool[:99]:                                "anthropic-oauth",
		"sk-ant-ort01-" + pool[:93] + "AA":                         "anthropic-refresh",
		"sk-svcacct-" + pool[:58] + "T3Blb" + "kFJ" + pool[60:118]: "openai",
		"sk-" + pool[:20] + "T3Blb" + "kFJ" + pool[60:80]:          "openai-legacy",
		"AIzaSy" + pool[:33]:                                       "google",
		"1//0g" + pool[:98]:                                        "google-refresh",
		"ya29.a0" + pool[:180]:                                     "google-access",
		"ghp_" + pool[:36]:                                         "github",
		"ghs_" + pool[:50]:                                         "github-app",
		"github_pat_11" + pool[:20] + "_" + pool[20:79]:            "github-fine-grained",
		"glpat-" + pool[:20]:                                       "gitlab",
		"xoxb-" + number + "-" + number + "-" + pool[:24]:          "slack",
		"sk_live_" + pool[:24]:                                     "stripe",
		"AKIA" + "QZ3X7WJ2" + "KV5HB6YF":                           "aws-key-id",
	} {
		data := []byte("(" + value + ")")
		if got := verdicts(scan(t, "/a", data).Hits); got != want {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
		if got := string(cleaned(t, "/a", data)); got != "(REDACTED"+strings.Repeat("x", len(value)-8)+")" {
			t.Errorf("%s: left as %s", want, got)
		}
	}
}

func TestStringsPackedEndToEndKeepTheirNeighbours(t *testing.T) {
	for _, kind := range []string{"anthropic", "openai", "github", "npm", "huggingface", "google", "aws-key-id", "gitlab", "stripe"} {
		const before, after = "invalid argumentconnection refusedsegment", "timeoutExceededunexpected end"
		data := inBinary([]byte(before + sample(kind) + after))
		if got := verdicts(scan(t, "/bin/tool", data).Hits); got != kind {
			t.Errorf("got %q, want %q", got, kind)
		}
		if clean := cleaned(t, "/bin/tool", data); !bytes.Contains(clean, []byte(before+"REDACTED")) || !bytes.Contains(clean, []byte("x"+after)) {
			t.Errorf("%s: a neighbour was overwritten", kind)
		}
	}
}

// A compiler sorts strings by length, so a program that knows many kinds of token holds such runs.
func TestAProgramsTableOfPrefixesIsNoToken(t *testing.T) {
	byLength := map[int][]string{}
	for _, s := range shape.All {
		for _, prefix := range s.Prefixes {
			byLength[len(prefix)] = append(byLength[len(prefix)], prefix)
		}
	}
	for length := 4; length <= 8; length++ {
		table := strings.Join(byLength[length], "")
		if hits := scan(t, "/bin/tool", inBinary([]byte(table))).Hits; len(hits) > 0 {
			t.Errorf("prefixes of %d characters: got %q", length, verdicts(hits))
		}
		if got := verdicts(scan(t, "/bin/tool", inBinary([]byte(sample("google-access")+table))).Hits); got != "google-access" {
			t.Errorf("a token before the prefixes of %d characters: got %q", length, got)
		}
	}
}

func TestTheLastOfAProgramsPrefixesIsNoToken(t *testing.T) {
	const list = "whsec_sntryu_supabasesk_live_postgres"
	const packed = "lin_" + "api_" + "nistP256X25519MLsha3B512gfniAVX2runAsUid"
	if got := verdicts(scan(t, "/bin/tool", inBinary([]byte("invalid argument"+packed))).Hits); got != "linear" {
		t.Fatalf("alone, the strings must pass for a token: got %q", got)
	}
	if hits := scan(t, "/bin/tool", inBinary([]byte(list+packed))).Hits; len(hits) > 0 {
		t.Errorf("after other prefixes: got %q", verdicts(hits))
	}
	for seed := range uint64(50) {
		tokens := secrettest.Sample("linear", seed) + "," + secrettest.Sample("github", seed) + "," + secrettest.Sample("npm", seed)
		if hits := scan(t, "/bin/tool", inBinary([]byte(list+tokens))).Hits; len(hits) != 3 {
			t.Errorf("three real tokens after the list: got %q", verdicts(hits))
		}
	}
}

func TestLookAlikesInLibrariesAreQuiet(t *testing.T) {
	body := secrettest.Sample("aws-secret-key", 1)
	for name, data := range map[string][]byte{
		"a C++ symbol":      inBinary([]byte("\x00_Z17hig" + "hs_" + body + "\x00")),
		"a type's name":     inBinary([]byte("\x00*Z17hig" + "hs_" + body + "\x00")),
		"the end of a name": []byte("cache_" + sample("cursor")),
		"a key cut short":   []byte("-----BEGIN RSA PRIVATE " + "KEY----- MIIEpQIBAAKCAQEA" + body + "Zq3u7Rk1. -----END RSA PRIVATE KEY-----"),
	} {
		if hits := scan(t, "/opt/file", data).Hits; len(hits) > 0 {
			t.Errorf("%s: got %q", name, verdicts(hits))
		}
	}
}

func TestRandomDataIsQuiet(t *testing.T) {
	data := noise(4, 12<<20)
	urlSafe := bytes.ReplaceAll(bytes.ReplaceAll(b64(data), []byte("+"), []byte("-")), []byte("/"), []byte("_"))
	for name, text := range map[string][]byte{
		"raw": data, "base64": b64(data), "wrapped": wrapped(b64(data), 64, "\n"), "url-safe": urlSafe, "hex": fmt.Appendf(nil, "%x", data),
	} {
		if result, err := scanner.ScanBytes("/opt/file", text); err != nil || len(result.Hits)+len(result.Gaps) > 0 {
			t.Errorf("%s: got %+v, %v", name, result, err)
		}
	}
}
