package secret_test

import (
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/secret"
)

func TestMask(t *testing.T) {
	// Each # is hidden, whether it stands for a weak password or for a random one.
	for _, text := range []string{
		`RUN echo 'root:#' | chpasswd && echo done`,
		`/bin/sh -c echo "agent:#"|/usr/sbin/chpasswd -c SHA512`,
		`RUN echo ${USER}:# | sudo chpasswd`,
		`RUN echo "root:#" > /tmp/list && chpasswd < /tmp/list`,
		`RUN chpasswd <<< "root:#"`,
		"RUN chpasswd <<EOF\nroot:#\nEOF\nls",
		`RUN echo # | passwd --stdin root`,
		`RUN yes # | passwd root`,
		`RUN echo '#' | sudo -S true`,
		`RUN echo # | docker login -u me --password-stdin`,
		`RUN usermod -p # root && mkdir -p /a`,
		`RUN useradd -m -s /bin/sh -p '#' agent`,
		`RUN tool --password # --verbose`,
		`RUN tool --password=# --verbose`,
		`RUN sshpass -p # ssh h`,
		`RUN mysql -u root -p'#' db`,
		`RUN curl -fsSL -u me:# https://h`,
		`RUN psql -c "ALTER USER a PASSWORD '#'"`,
		`RUN |2 ROOT_PASSWORD=# V=1 /bin/sh -c make`,
		`ENV API_TOKEN=# EDITOR=vi`,
		`git clone https://me:#@h/r.git`,
		`{"password": "#"}`,
	} {
		for _, value := range []string{"hunter2", "root", sample("password")} {
			if got, want := secret.Mask(strings.ReplaceAll(text, "#", value)), strings.ReplaceAll(text, "#", "[redacted]"); got != want {
				t.Errorf("%s:\n got %s\nwant %s", value, got, want)
			}
		}
	}
}

func TestMaskHidesWholeArguments(t *testing.T) {
	for _, text := range []string{
		`RUN echo -e "hunter2\nhunter2" | passwd root`,
		`RUN (echo hunter2; echo hunter2) | passwd root`,
		`RUN printf '%s:%s\n' root 'a;hunter2' | chpasswd`,
		`RUN echo "a:b\nc:hunter2" | chpasswd`,
		`RUN useradd -p $(openssl passwd -1 hunter2) agent`,
		`RUN usermod --password "$(echo hunter2 | openssl passwd -6 -stdin)" root`,
		"RUN cat <<EOF | chpasswd\nroot:hunter2\nEOF",
		"RUN echo root:hunter2 \\\n  | chpasswd",
		`RUN htpasswd -bc file me hunter2`,
		`ARG PASSWORD="two hunter2"`,
	} {
		if got := secret.Mask(text); strings.Contains(got, "hunter2") {
			t.Errorf("got %s", got)
		}
	}
}

func TestMaskLeavesOrdinaryText(t *testing.T) {
	for _, text := range []string{
		"", "agent ALL=(ALL) NOPASSWD:ALL", "%sudo ALL=(root) NOPASSWD: /usr/bin/passwd, PASSWD: /bin/ls", "Defaults passwd_tries=3, !rootpw",
		"/etc/passwd:12: token: unexpected end", "auth sufficient pam_permit.so", "root:x:0:0:root:/root:/bin/bash", "agent:!:20000:0:99999:7:::",
		`RUN echo "agent:x:1000:1000::/home/agent:/bin/sh" | tee -a /etc/passwd`, `RUN echo "$USER:$PASSWORD" | chpasswd`,
		"RUN usermod -p '*' a", "RUN passwd -d root && mkdir -p /a && useradd -m agent", "RUN --mount=type=secret,id=npm_token npm ci", "ENV TOKENIZERS_PARALLELISM=false",
		"ADD file:4b1d7f0e9c2a58d36e7b90c1f4a2d85e3c6b79f01d2e4a5c8b7f6e3d9a0c1b24 in /", "/app/.next/static/" + sample("password") + "/a.js",
		"https://h:8080/a?b=c", "ssh://git@h/r.git", `awk '{print $1$2}'`,
	} {
		if got := secret.Mask(text); got != text {
			t.Errorf("got %s", got)
		}
		if secret.HasPasswordHash([]byte(text)) {
			t.Errorf("a hash in %s", text)
		}
	}
}

func TestPasswordHashes(t *testing.T) {
	random := sample("aws-secret-key")
	for _, hash := range []string{
		"$1$salt$" + random[:22], "$2b$10$" + random, "$6$rounds=5000$salt$" + random, "$y$j9T$salt$" + random, "$6$$" + random,
		`$6\$salt\$` + random, "$argon2id$v=19$m=65536,t=3,p=4$salt$" + random, "$md5,rounds=9$salt$$" + random[:22], random[:13],
	} {
		line := "root:" + hash + ":20000:0:99999:7:::"
		if got := secret.Mask(line); !secret.HasPasswordHash([]byte("bin:*:1::::::\n"+line)) || got != "root:[redacted]:20000:0:99999:7:::" {
			t.Errorf("%s: got %s", hash, got)
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add("RUN echo 'a:b' | chpasswd && useradd -p x a; A_TOKEN=\"")
	f.Add("chpasswd <<EOF\na:$6$b$cdefghijk:1:")
	token := sample("github")
	f.Fuzz(func(t *testing.T, text string) {
		if got := secret.Mask(text + " " + token + " " + text); strings.Contains(got, token[10:30]) && !strings.Contains(text, token[10:30]) {
			t.Errorf("got %q", got)
		}
	})
}
