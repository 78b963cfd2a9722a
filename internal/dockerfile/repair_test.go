package dockerfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func repaired(t *testing.T, text string, fault Fault) string {
	t.Helper()
	file, err := parse("Dockerfile", []byte(text), Build{})
	if err != nil {
		t.Fatal(err)
	}
	repairs := file.Repairs(fault)
	if len(repairs) == 0 {
		return text
	}
	return string(repairs[0].Content)
}

func TestRepairs(t *testing.T) {
	const group, grant = "/etc/group", "/etc/sudoers.d/a"
	for _, c := range []struct{ path, before, after string }{
		{group, "RUN useradd -G a,sudo,b x\n", "RUN useradd -G a,b x\n"},
		{group, "RUN useradd --groups=\"sudo,sudoers\" x\n", "RUN useradd --groups=\"sudoers\" x\n"},
		{group, "RUN useradd -G sudo -m x\n", "RUN useradd -m x\n"},
		{group, "RUN useradd -mG sudo x\n", "RUN useradd -m x\n"},
		{group, "RUN useradd -mGsudo x\n", "RUN useradd -m x\n"},
		{group, "RUN useradd -Gsudo,a -c sudo x\n", "RUN useradd -Ga -c sudo x\n"},
		{group, "RUN useradd --groups=sudo x\n", "RUN useradd x\n"},
		{group, "RUN usermod -aG sudo x\nCMD a\n", "CMD a\n"},
		{group, "RUN usermod -aG sudo -s /bin/sh x\n", "RUN usermod -aG \"\" -s /bin/sh x\n"},
		{group, "RUN adduser --quiet x sudo && mkdir b\n", "RUN mkdir b\n"},
		{group, "RUN gpasswd -d x sudo\n", "RUN gpasswd -d x sudo\n"},
		{group, "RUN a; adduser x sudo; mkdir b\n", "RUN a; mkdir b\n"},
		{group, "RUN if a; then gpasswd -a x sudo; fi\n", "RUN if a; then true; fi\n"},
		{group, "RUN usermod -aG sudo x || mkdir b\n", "RUN true || mkdir b\n"},
		{group, "RUN a \\\n # why\n && usermod -aG sudo x\n", "RUN a \\\n # why\n && true\n"},
		{grant, "RUN echo r | tee /etc/sudoers.d/a && mkdir b\nRUN chmod 440 /etc/sudoers.d/a\n", "RUN mkdir b\n"},
		{grant, "RUN cat <<E >/etc/sudoers.d/a\nr\nE\nCMD a\n", "CMD a\n"},
		{grant, "RUN echo r | sudo tee -a /etc/sudoers.d/a && mkdir b\n", "RUN mkdir b\n"},
		{"/etc/codex/r.toml", "RUN chown -R x /home/x /etc/codex\n", "RUN chown -R x /home/x\n"},
		{"/etc/codex/r.toml", "COPY --chmod=666 --chown=x r.toml /etc/codex/\n", "COPY --chmod=644 r.toml /etc/codex/\n"},
		{"/etc/codex/r.toml", "COPY --chmod=0660 r.toml /etc/codex/\n", "COPY --chmod=0640 r.toml /etc/codex/\n"},
		{"/start.sh", "RUN chmod 777 /start.sh\n", "RUN chmod 755 /start.sh\n"},
		{"/start.sh", "RUN chmod 4770 /start.sh\n", "RUN chmod 0750 /start.sh\n"},
	} {
		if got := repaired(t, "FROM a\n"+c.before, Fault{Line: 2, Path: c.path, Key: "sudo", Mode: 0o755}); got != "FROM a\n"+c.after {
			t.Errorf("%q became %q, want %q", c.before, got, c.after)
		}
	}
}

func TestALineThatMayBeNeededStays(t *testing.T) {
	const grant, rule = "/etc/sudoers.d/a", "RUN echo r > /etc/sudoers.d/a"
	for _, c := range []struct{ path, text string }{
		{grant, rule + " && chmod 440 /etc/sudoers.d/*\n"},
		{grant, rule + " && chmod 440 /etc/sudoers.d/$U\n"},
		{grant, rule + " && cd /etc/sudoers.d && chmod 440 a\n"},
		{grant, rule + " && su x -c make\n"},
		{grant, rule + " && echo $(./setup)\n"},
		{grant, rule + "\nUSER x\nRUN mkdir b\n"},
		{grant, rule + "\nRUN [\"make\"]\n"},
		{grant, rule + "\nONBUILD RUN sudo make\n"},
		{grant, "RUN for u in a b; do make; echo r >> /etc/sudoers.d/a; done\n"},
		{grant, rule + "\nFROM a\nCOPY --from=0 /etc/sudoers.d/a /b\n"},
		{grant, rule + "\nFROM b AS person\nFROM b AS agent\n"},
		{grant, "COPY etc /etc\n"},
		{"/etc/group", "RUN useradd -G sudo x\nUSER x\nRUN npm install\n"},
		{"/start.sh", "RUN chmod a+rwx /start.sh\n"},
		{"/start.sh", "RUN chmod 777 /start.sh /other\n"},
		{"/usr/local/bin/a", "RUN chown -R x /usr/local\n"},
	} {
		text := "FROM a AS b\n" + c.text
		if got := repaired(t, text, Fault{Line: 2, Path: c.path, Key: "sudo"}); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

// Dropping a command gives the very file that would have been written without it.
func TestRepairChangesOnlyItsCommand(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	for range 500 {
		var commands []string
		for i := range 1 + r.IntN(4) {
			commands = append(commands, fmt.Sprintf(pick("mkdir /é%d", "echo 'a && %d' | tee", "(cd /%d; touch a)"), i))
		}
		start, joint, end := "RUN ", pick(" && ", " \\\n && ", " && \\\n\t", "; \\\n  "), "\n"
		if r.IntN(4) == 0 {
			start, joint, end = "RUN <<EOT\n", "\n", "\nEOT\n"
		}
		mark, newline := pick("", "\ufeff"), pick("\n", "\r\n")
		file := func(commands []string) string {
			return strings.ReplaceAll(mark+"FROM a\n"+start+strings.Join(commands, joint)+end+"# the end\nCMD a", "\n", newline)
		}
		before := file(slices.Insert(slices.Clone(commands), r.IntN(len(commands)+1), "echo r >> /etc/sudoers"))
		if got := repaired(t, before, Fault{Line: 2, Path: "/etc/sudoers"}); got != file(commands) {
			t.Fatalf("%q became %q", before, got)
		}
	}
}

func FuzzRepairs(f *testing.F) {
	f.Add("RUN useradd -G sudo,a x && echo r > /etc/sudoers.d/a \\\n && chmod 440 /etc/sudoers.d/a\n")
	f.Add("RUN cat <<E | tee /etc/sudoers.d/a && usermod -aG sudo x\nr\nE\n")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse("Dockerfile", []byte("FROM a\n"+text), Build{})
		if err != nil {
			return
		}
		var repairs []Repair
		for _, path := range []string{"/etc/group", "/etc/sudoers.d/a", "/etc/shadow"} {
			repairs = append(repairs, file.Repairs(Fault{Line: 2, Path: path, Key: "sudo", Rules: []string{"r"}})...)
		}
		for _, r := range repairs {
			if !bytes.HasPrefix(r.Content, []byte("FROM a\n")) {
				t.Errorf("another instruction was changed: %q", r.Content)
			}
		}
	})
}
