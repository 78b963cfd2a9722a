package secret_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/secret"
)

func TestDocuments(t *testing.T) {
	// In clean, # stands for a redacted value. An empty one means that nothing changes.
	for _, c := range []struct{ raw, fields, clean, commands string }{
		{raw: `{ "config":{"Env":["A_KEY=proxy-managed","GPG_KEY=<<password>>","B_PASSWORD_FILE=/run/b"]}, "x":"\u003c", "n":1.0e2 }`},
		{raw: `{"history":[{"created_by":"RUN echo root:hunter2 | chpasswd"}]}`},
		{raw: `{"config":{"Env":["A=<<stripe-test>>"]}}`, fields: "Env A: stripe-test low"},
		{
			`{"config":{"Env":["A=<<anthropic>>", "B=1", "C_TOKEN=<<password>>"]},"history":[{},{"created_by":"ENV A=<<anthropic>> B=1 \u0026"}]}`,
			"Env A: anthropic; Env C_TOKEN: named-secret; history[1]: anthropic",
			`{"config":{"Env":[ "B=1" ]},"history":[{},{"created_by":"ENV A=# B=1 &"}]}`, "",
		},
		{
			`{"container_config":{"env":["A=<<npm>>"],"Cmd":["<<npm>>"]},"config":{"Labels":{"a":"b","build.token":"<<password>>","<<github>>":""}}}`,
			"container_config.env A: npm; container_config.Cmd[0]: npm; Labels build.token: named-secret; Labels [redacted]: github",
			`{"container_config":{"env":[],"Cmd":["#"]},"config":{"Labels":{"a":"b"}}}`, "",
		},
		{
			`{"config":{"Entrypoint":["run","--token","<<password>>"],"Healthcheck":{"Test":["CMD","a <<stripe>>"]},"Cmd":["a"]}}`,
			"Entrypoint[2]: named-secret; Healthcheck.Test[1]: stripe",
			`{"config":{"Entrypoint":["run","--token","#"],"Healthcheck":{"Test":["CMD","a #"]},"Cmd":["a"]}}`, "Entrypoint Healthcheck",
		},
		{
			`{"history":[{"created_by":"RUN login <<password>>"},{"created_by":"RUN |1 PW=<<password>> sh"}],"author":"<<password>>"}`,
			"history[0]: password; history[1]: password; author: password",
			`{"history":[{"created_by":"RUN login #"},{"created_by":"RUN |1 PW=# sh"}],"author":"#"}`, "",
		},
		{
			`{"os":"linux","config":{"Env":["U=a://b:linux@c","PATH=/linux"]},"history":[{"created_by":"set linux"}]}`,
			"Env U: url-password; history[0]: url-password",
			`{"os":"linux","config":{"Env":["PATH=/linux"]},"history":[{"created_by":"set #"}]}`, "",
		},
		{
			`{"config":{"Env":["A_PASSWORD=r7;Kq'9z&Wx2","B=` + string(b64([]byte(expand(`{"k":"<<github>>"}`)))) + `"]}}`,
			"Env A_PASSWORD: password; Env B: github", `{"config":{"Env":[]}}`, "",
		},
		{`{"a":"\u0067` + sample("github")[1:] + `","a":""}`, "a: github", `{"a":"#","a":""}`, ""},
		{
			`{"config":{"Env":["DB_PASSWORD=sunflower","ALLOW_EMPTY_PASSWORD=okay","A_PASSWORD=/srv/a","B_PASS=$C","AUTH=basic","PWD=app"]},` +
				`"history":[{"created_by":"ARG PW=tulip"},{"created_by":"RUN |2 A=b PW=tulip /bin/sh -c plant tulip"}]}`,
			"Env DB_PASSWORD: password; history[0]: password; history[1]: password",
			`{"config":{"Env":["ALLOW_EMPTY_PASSWORD=okay","A_PASSWORD=/srv/a","B_PASS=$C","AUTH=basic","PWD=app"]},` +
				`"history":[{"created_by":"ARG PW=#"},{"created_by":"RUN |2 A=b PW=# /bin/sh -c plant tulip"}]}`, "",
		},
		// Stored fingerprints name this token by its context.
		{`{"config":{"Env":["A_TOKEN=` + sample("vercel") + `"]}}`, "Env A_TOKEN: named-secret", `{"config":{"Env":[]}}`, ""},
		{`{"manifests":[{"annotations":{"a":"<<npm>>"}}]}`, "manifests[0].annotations a: npm", `{"manifests":[{"annotations":{}}]}`, ""},
		{`{"args":{"build-arg:MY_TOKEN":"<<password>>"}}`, "args.build-arg:MY_TOKEN: named-secret", `{"args":{"build-arg:MY_TOKEN":"#"}}`, ""},
		{
			`{"config":{"Labels":{"devcontainer.metadata":"[{\"remoteUser\":\"a\",\"remoteEnv\":{\"A\":\"<<gitlab>>\"}}]"}}}`,
			"Labels devcontainer.metadata: gitlab",
			`{"config":{"Labels":{"devcontainer.metadata":"[{\"remoteUser\":\"a\",\"remoteEnv\":{` + strings.Repeat(" ", len(sample("gitlab"))+6) + `}}]"}}}`, "",
		},
	} {
		raw := []byte(expand(c.raw))
		var fields []string
		for _, field := range secret.ScanJSON(raw) {
			fields = append(fields, field.Name+": "+verdicts([]secret.Hit{field.Hit}))
		}
		if got := strings.Join(fields, "; "); got != c.fields {
			t.Errorf("%s:\n got %s\nwant %s", c.raw, got, c.fields)
		}
		want := strings.ReplaceAll(c.clean, "#", "[redacted]")
		if want == "" {
			want = string(raw)
		}
		clean, commands, err := secret.RedactJSON(raw, every)
		if err != nil || string(clean) != want || strings.Join(commands, " ") != c.commands {
			t.Errorf("%s:\n got %s, %q, %v\nwant %s", c.raw, clean, commands, err, want)
		}
	}
}

func TestDocumentThatIsNotJSON(t *testing.T) {
	for _, start := range []string{`{"a": `, strings.Repeat("[", 1<<20)} {
		raw := []byte(start + sample("github"))
		if fields := secret.ScanJSON(raw); len(fields) != 1 || fields[0].Name != "document" {
			t.Errorf("got %+v", fields)
		}
		if _, _, err := secret.RedactJSON(raw, every); err == nil {
			t.Error("it was redacted")
		}
	}
}

func TestDocumentWithInvalidUTF8(t *testing.T) {
	clean, _, err := secret.RedactJSON([]byte(expand("{\"a\":\"\xff\",\"config\":{\"Env\":[\"A=<<npm>>\"]}}")), every)
	if want := "{\"a\":\"\xff\",\"config\":{\"Env\":[]}}"; err != nil || string(clean) != want {
		t.Errorf("got %q, %v", clean, err)
	}
}

func FuzzRedactJSON(f *testing.F) {
	f.Add([]byte(expand(`{"config":{"Env":["A_TOKEN=<<password>>","B=1"],"Labels":{"a":"<<npm>>"}},"history":[{"created_by":"a://b:c1d@e <<password>>"}]}`)))
	f.Fuzz(func(t *testing.T, raw []byte) {
		before := secret.ScanJSON(raw)
		clean, _, err := secret.RedactJSON(raw, every)
		if !json.Valid(raw) {
			return
		}
		if err != nil || !json.Valid(clean) || len(before) == 0 && !bytes.Equal(clean, raw) {
			t.Fatalf("got %s, %v", clean, err)
		}
		for _, field := range secret.ScanJSON(clean) {
			if field.Hit.Low == "" {
				t.Fatalf("%+v is left in %s", field, clean)
			}
		}
	})
}

func every(string) bool { return true }

func TestOnlyAnEnvEntryHasAVariable(t *testing.T) {
	fields := secret.ScanJSON([]byte(expand(`{"config":{"Env":["A_1=<<github>>"],"Labels":{"b":"<<npm>>"}}}`)))
	if len(fields) != 2 || fields[0].Variable != "A_1" || fields[1].Variable != "" {
		t.Errorf("got %+v", fields)
	}
}
