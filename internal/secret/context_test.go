package secret_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"maps"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

// savings are the ways in which editors save one text.
var savings = map[string]func(string) []byte{
	"plain":    func(text string) []byte { return []byte(text) },
	"bom+crlf": func(text string) []byte { return []byte("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")) },
	"chomp":    func(text string) []byte { return []byte(strings.TrimRight(text, "\n")) },
	"utf-16le": func(text string) []byte { return wide(binary.LittleEndian, "\ufeff"+text) },
	"utf-16be": func(text string) []byte { return wide(binary.BigEndian, "\ufeff"+text) },
}

func TestPlaceAndContext(t *testing.T) {
	auth := string(b64([]byte("builder:" + sample("password"))))
	for _, c := range []struct{ path, text, want string }{
		// Logins
		{"/h/.codex/auth.json", `{"OPENAI_API_KEY": null, "tokens": {"refresh_token": "<<password>>", "account_id": "<<password1>>"}}`, "login"},
		{"/h/.claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"<<anthropic-oauth>>","expiresAt":1798000000000}}`, "anthropic-oauth"},
		{"/h/.claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"sk-ant-oat01-proxy-managed"}}`, ""},
		{"/h/.local/share/opencode/auth.json", `{"a":{"type":"api","key":"<<password>>"},"b":{"key":"opencode-oauth-dummy-key"}}`, "login"},
		{"/h/.gemini/gemini-credentials.json", "<<password>>:<<password1>>:<<password2>>\n", "login"},
		{"/h/.gemini/oauth_creds.json", `{"token_type": "Bearer", "access_token": "<<password>>"}`, "login"},
		{"/h/.config/gh/hosts.yml", "github.com:\n    oauth_token: <<password>>\n    user: me\n", "login"},
		{"/h/.docker/config.json", `{"auths": {"r.example.com": {"auth": "` + auth + `"}}}`, "password"},
		{"/h/.docker/config.json", `{"auths": {"r": {"auth": "` + string(b64([]byte("me:hunter2"))) + `"}}}`, "password"},
		{"/h/.docker/config.json", `{"auths": {"r": {"auth": "` + string(b64([]byte("username:password"))) + `"}}, "credsStore": "pass"}`, ""},
		{"/h/.kube/config", "users:\n- user:\n    token: <<password>>\n    client-key-data: " + string(b64([]byte(sample("private-key")))) + "\n", "login, private-key"},
		{"/h/.aws/credentials", "[default]\naws_access_key_id = <<aws-key-id>>\naws_secret_access_key = <<aws-secret-key>>\n", "aws-key-id, aws-secret-key"},
		{"/h/.netrc", "machine a login b password hunter2\nmachine c\n  login d\n  password \"two words\"\n", "password, password"},
		{"/h/.netrc", "# password hunter2\nmachine a login password password $TOKEN\n", ""},
		{"/h/.git-credentials", "https://me:hunter2@git.example.com\n", "url-password"},
		{"/h/.npmrc", "always-auth=true\n//r/:_authToken=0f8e1c52-7b3a-4d96-a1c4-e97d25b6083f\n", "login"},
		{"/h/.npmrc", "//r/:_authToken=${NPM_TOKEN}\nauth-type=legacy\n", ""},
		{"/h/.pypirc", "[pypi]\nusername = me\npassword = hunter2\n", "password"},
		{"/h/.pgpass", "# host:port:db:user:pw\ndb:5432:*:app:hunter2\n", "password"},
		{"/h/.m2/settings.xml", "<server><password>hunter2</password><password>${env.PW}</password></server>\n", "password"},
		{"/etc/pip.conf", "[global]\nindex-url = https://ci:hunter2@pkg.example.com/simple\n", "url-password"},

		// Toolchains
		{"/app/config/master.key", "5f1c9e7ab3d24086" + "c7e1a95b30f8d462", "login"},
		{"/app/config/credentials/production.key", "5f1c9e7ab3d24086" + "c7e1a95b30f8d462\n", "login"},
		{"/h/.bundle/config", "---\nBUNDLE_GEMS__EXAMPLE__COM: \"ci:<<password>>\"\n", "password"},
		{"/h/.bundle/config", "BUNDLE_GEM__CI: \"false\"\nBUNDLE_BUILD__PG: \"--with-pg-config=/usr/bin\"\nBUNDLE_GEM__CI: github\n", ""},
		{"/p/.env", "BUNDLE_ENTERPRISE__EXAMPLE__COM=<<password>>\n", "password"},
		{"/h/.m2/settings.xml", "<password>\n  hunter2\n</password>\n", "password"},
		{"/h/.m2/settings-security.xml", "<settingsSecurity><master><<password>></master></settingsSecurity>\n", "password"},
		{"/usr/share/maven/conf/settings.xml", "<!-- <password>repopwd</password> -->\n<password><<password>></password>\n", "password"},
		{"/h/.gradle/gradle.properties", "org.gradle.daemon=true\nnexusPassword=hunter2\n", "password"},
		{"/h/.sbt/.credentials", "realm=Nexus\nhost=r\nuser=ci\npassword=hunter2\n", "password"},
		{"/h/.lein/credentials.clj", `{#"r" {:username "ci" :password "hunter2"}}`, "password"},
		{"/h/.hex/hex.config", `{api_key,<<"<<password>>">>}.`, "password"},
		{"/h/.config/pypoetry/auth.toml", "[http-basic.r]\nusername = \"ci\"\npassword = \"hunter2\"\n", "password"},
		{"/h/.config/dart/pub-tokens.json", `{"hosted": [{"url": "https://r", "token": "<<password>>"}]}`, "login"},
		{"/h/.cabal/config", "username: ci\npassword: hunter2\n-- password-command:\n", "password"},
		{"/h/.config/helm/repositories.yaml", "repositories:\n- name: r\n  password: hunter2\n  pass_credentials_all: false\n", "password"},
		{"/p/.vault_pass.txt", "<<password>>\n", "login"},

		// Names
		{"/p/.mcp.json", `{"headers": {"Authorization": "Bearer <<authorization>>", "X-API-Key": "<<password>>"}}`, "authorization, named-secret"},
		{"/p/.mcp.json", `{"headers": {"Authorization": "Bearer ${TOKEN}"}}`, ""},
		{"/p/.env", "DEEPSEEK_API_KEY=<<password>>\nexport DB_PASS='r7#Kq!9z$Wx2'\n", "named-secret, password"},
		{"/p/.env.production", "SECRET_KEY_BASE=<<password>>\nGITHUB_TOKEN_WORK=<<password1>>\n", "named-secret, named-secret"},
		{"/p/node_modules/x/.env", "APP_SECRET=<<password>>\n", "named-secret"},
		{"/p/.env", "GPG_KEY=<<password>>\nPUBLIC_KEY=<<password>>\nTOKEN_FILE=<<password>>\nBUILD_ID=<<password>>\nPWD=<<password>>\n", ""},
		{"/p/.env", "A_KEY=your-key-here\nB_TOKEN=\nC_SECRET=${C}\nD_PASSWORD=/run/secrets/db_password\nE_KEY=gpt-4o-mini-2024-07-18\n", ""},
		{"/p/.env", "API_KEY=sk-ant-api03-xxxxxxxxxxxxxxxxxxxxxxxx\nJWT_SECRET=super-secret-value-for-development\n", ""},
		{"/p/.env.example", "API_KEY=<<password>>\nURL=postgres://app:hunter2@db/app\n", "named-secret low"},
		{"/p/config.yaml", "db:\n  password: <<password>>\n  key: <<password1>>\n", "password"},
		{"/p/run.sh", "tool --api-key <<password>> && echo me:<<password1>> | chpasswd\n", "named-secret, password"},
		{"/p/build.log", "> Authorization: Bearer <<authorization>>\nGET /?access_token=<<password>>&a=b\n", "authorization, named-secret"},
		{"/p/settings.py", "API_KEY = '<<password>>'\ntoken = <<password1>>\n", "named-secret low"},
		{"/p/node_modules/x/a.json", `{"apiKey": "<<password>>"}`, ""},
		{"/p/node_modules/x/a.js", `{secretAccessKey: "<<aws-secret-key>>"}`, "aws-secret-key"},
		{"/p/iam.json", `{"AccessKeyId": "AKIAIOSFODNN7` + `EXAMPLE", "SecretAccessKey": "wJalrXUtnFEMI/K7MDENG/bPxRfiCY` + `EXAMPLEKEY"}`, ""},

		{"/home/test/demo/.env.test", "API_KEY=<<password>>\n", "named-secret"},
		{"/p/tests/config.yaml", "api_key: <<password>>\n", "named-secret low"},
		{"/p/RECORD", "a.py,sha256=<<huggingface>>Kq7x-2,120\n", ""},

		// URLs
		{"/p/tests/a.py", "'postgres://app:<<password>>@db/app'\n", "url-password"},
		{"/p/a.md", "https://h/a?X-Amz-Credential=<<aws-key-id>>%2F2026\n", "aws-key-id low"},
		{"/p/.git/config", "url = https://x-access-token:<<github-fine-grained>>@h/a.git\n", "github-fine-grained"},
		{"/p/.git/config", "url = https://<<password>>@h/a.git\nurl = ssh://git@h/a.git\n", "url-password"},
		{"/p/a.json", `{"u": "redis:\/\/:<<password>>@h"}`, "url-password"},
		{"/p/a.py", "'postgres://app:hunter2@db/app'\n", "url-password low"},
		{"/p/node_modules/x/package.json", `{"_resolved": "https://ci:<<password>>@h/x.tgz"}`, "url-password"},
		{"/p/.env", "A=postgres://user:password@db/a\nB=amqp://guest:guest@mq\nC=http://a:$PW@h\nD=mysql://app:hunter2@localhost\nE=http://h:80?a=b@c\n", ""},

		// Keys
		{"/etc/ssl/private/ssl-cert-snakeoil.key", "<<private-key>>\n", "private-key low"},
		{"/p/node_modules/x/test/key.pem", "<<private-key>>\n", "private-key low"},
		{"/usr/local/go/src/crypto/tls/a_test.go", "var k = `<<private-key>>`\n", "private-key low"},
		{"/usr/local/lib/python3.12/test/certdata/key.pem", "<<private-key>>\n", "private-key low"},
		{"/p/node_modules/x/key.pem", "<<private-key>>\n", "private-key"},
		{"/p/test/key.pem", "<<private-key>>\n", "private-key"},
		{"/home/test/node_modules/key.pem", "<<private-key>>\n", "private-key"},
		{"/usr/share/go/src/crypto/tls/testdata/key.pem", "<<private-key>>\n", "private-key"},
		{"/p/pem.js", `const header = "-----BEGIN RSA PRIVATE KEY-----", footer = "-----END RSA PRIVATE KEY-----";`, ""},
		{"/p/a.txt", "-----BEGIN PRIVATE KEY-----\nPaste the whole content of your private key between these two lines and then restart the server\n-----END PRIVATE KEY-----\n", ""},
	} {
		for name, save := range savings {
			data := save(expand(c.text))
			if got := verdicts(scan(t, c.path, data).Hits); got != c.want {
				t.Errorf("%s (%s) %q: got %q, want %q", c.path, name, c.text, got, c.want)
			}
			cleaned(t, c.path, data)
		}
	}
}

func TestOnlyRandomTokensAreTagged(t *testing.T) {
	text := expand("A_TOKEN=<<password>>\nA_PASSWORD=<<password1>>\nURL=a://b:<<password2>>@c\n")
	hits := scan(t, "/.env", []byte(text)).Hits
	if len(hits) != 3 || hits[0].Tag == "" || hits[1].Tag != "" || hits[2].Tag != "" {
		t.Errorf("got %+v", hits)
	}
}

func TestPrivateKeyInEveryForm(t *testing.T) {
	key := must.Get(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
	der := must.Get(x509.MarshalECPrivateKey(key))
	blocks := map[string]*pem.Block{
		"ec":        {Type: "EC PRIVATE KEY", Bytes: der},
		"openssh":   must.Get(ssh.MarshalPrivateKey(key, "")),
		"encrypted": {Type: "RSA PRIVATE KEY", Headers: map[string]string{"Proc-Type": "4,ENCRYPTED", "DEK-Info": "AES-128-CBC,0F1E"}, Bytes: noise(5, 2400)},
		"pgp":       {Type: "PGP PRIVATE KEY BLOCK", Headers: map[string]string{"Comment": "Some One"}, Bytes: noise(6, 7000)},
	}
	forms := map[string]func([]byte) []byte{}
	for _, lineBreak := range []string{"", " ", "\r\n", `\n`, `\\n`, `\r\n`, "\n      ", "\n# ", "\n// ", "\\n\" +\n\t\"", "\\n'\n  b'", "&#10;"} {
		forms[lineBreak] = func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte(lineBreak)) }
	}
	forms["escaped slashes"] = func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("/"), []byte(`\/`)) }
	maps.Copy(forms, encodings)
	for kind, block := range blocks {
		text := pem.EncodeToMemory(block)
		for name, form := range forms {
			if name == "" && block.Headers != nil || name == " " && kind == "pgp" {
				continue // nothing would end the header
			}
			data := form(text)
			if got := verdicts(scan(t, "/a", data).Hits); got != "private-key" {
				t.Errorf("%s as %q: got %q", kind, name, got)
			}
			clean := cleaned(t, "/a", data)
			for line := range bytes.Lines(text) {
				if len(line) == 65 && bytes.Contains(clean, line[40:60]) {
					t.Errorf("%s as %q: a line is left", kind, name)
				}
			}
		}
	}
	text := pem.EncodeToMemory(blocks["openssh"])
	for name, data := range map[string][]byte{
		"der":       der,
		"putty":     []byte("PuTTY-User-Key-File-3: ssh-ed25519\nPrivate-Lines: 1\n" + sample("password")),
		"truncated": text[:len(text)/2],
	} {
		if hits := scan(t, "/a", data).Hits; verdicts(hits) != "private-key" || name != "truncated" && hits[0].Remedy != secret.DropFile {
			t.Errorf("%s: got %+v", name, hits)
		}
	}
}
