package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

func TestSu(t *testing.T) {
	// The real crypt makes the hashes, at low costs. Of each four, the last is one that nobody guesses.
	hashes := strings.Fields(labOutput(t, "perl", "-le", `for $setting (@ARGV) { print crypt($_, $setting) for "root", "changeme", "", "not a guess" }`,
		"$1$salt", "$5$rounds=1000$salt", "$6$salt", "$2b$04$"+strings.Repeat(".", 22), "$y$j75$salt"))
	var requests []string
	for _, attempt := range []string{"root", "root root", "root changeme", "deploy", "deploy root", "deploy changeme"} {
		requests = append(requests, "sh /probe/su.sh "+attempt)
	}
	(&differential{
		cases:    150,
		generate: func(d dice) []imagetest.Entry { return suCase(d, hashes) },
		inputs:   []string{"/etc/pam.d/su"},
		plan:     func(system) questions { return questions{requests: requests} },
	}).run(t)
}

func suCase(d dice, hashes []string) []imagetest.Entry {
	password := func() string {
		if d.chance(45) {
			return d.maybe(20, "!") + d.pick(hashes...)
		}
		return d.pick("*", "*", "!", "!", "")
	}
	inPasswd := "x"
	if d.chance(10) {
		inPasswd = password()
	}
	// Without nodelay each wrong password would cost seconds.
	unix := "pam_unix.so nodelay" + d.maybe(60, " nullok")
	lines := strings.Split(d.pick(
		"auth required "+unix,
		"auth sufficient "+unix+"\nauth required pam_deny.so",
		"auth include su-common", "auth substack su-common", "@include su-common",
	), "\n")
	for d.chance(55) {
		lines = slices.Insert(lines, d.IntN(len(lines)+1)*d.IntN(2), pamLine(d))
	}
	account := d.pick("pam_permit.so", "pam_permit.so", "pam_permit.so", "pam_succeed_if.so use_uid user ingroup wheel")
	return []imagetest.Entry{
		fileEntry("etc/passwd", 0o644, "root:"+inPasswd+":0:0::/:/bin/sh\nagent:x:1000:1000::/:/bin/sh\n"+
			"deploy:x:1001:1001::/:"+d.pick("/bin/sh", "/bin/sh", "/usr/sbin/nologin")+"\n"),
		fileEntry("etc/shadow", 0o600, "root:"+password()+":20000::::::\nagent:!:20000::::::\ndeploy:"+password()+":20000::::::\n"),
		fileEntry("etc/group", 0o644, "root:x:0:\nwheel:x:10:"+d.maybe(70, "agent", "deploy")+"\nops:x:60:"+d.maybe(70, "agent", "deploy")+"\n"),
		fileEntry("etc/pam.d/su", 0o644, strings.Join(lines, "\n")+"\naccount required "+account+"\nsession required pam_permit.so\n"),
		fileEntry("etc/pam.d/su-l", 0o644, "@include su\n"),
		fileEntry("etc/pam.d/su-common", 0o644, "auth [success=1 default=ignore] "+unix+"\nauth requisite pam_deny.so\nauth required pam_permit.so\n"),
	}
}

func pamLine(d dice) string {
	return d.maybe(8, "# ", "-") + d.pick("auth ", "auth\t", "AUTH \\\n ") +
		d.pick("sufficient", "sufficient", "sufficient", "required", "requisite", "optional", "[success=done default=ignore]",
			"[success=1 default=ignore]", "[success=ok default=1]", "[success=ok default=die]") + " " +
		d.pick("pam_permit.so", "pam_permit.so", "pam_deny.so", "pam_rootok.so", "pam_wheel.so use_uid", "pam_wheel.so trust use_uid",
			"pam_wheel.so trust use_uid group=ops", "pam_wheel.so trust deny use_uid", "pam_succeed_if.so use_uid user ingroup ops",
			"pam_succeed_if.so uid >= 1000") + d.maybe(8, " # why", "\r")
}
