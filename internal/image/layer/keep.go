package layer

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/secret"
)

// A keepReason says why a file stays in memory before any rule asked for it. A wrong guess costs
// only time: the file is then read later.
type keepReason int

const (
	unwanted keepReason = iota
	// sometimesRead files are cached only once a rule has read them, since they could hold a
	// secret of a kind that no detector knows.
	sometimesRead
	usuallyRead
)

const smallFileSize = 256 << 10

var (
	usualPrefixes = []string{
		"/etc/sudo", "/etc/doas", "/etc/pam.", "/usr/lib/pam.d/", "/etc/nsswitch.conf", "/etc/login.defs", "/etc/ld.so.",
		"/lib/apk/db/installed", "/usr/lib/apk/db/installed", "/var/lib/dpkg/diversions",
	}
	occasionalPrefixes = []string{"/etc/", "/usr/etc/", "/var/spool/cron/", "/lib/systemd/system/", "/usr/lib/systemd/system/", "/root/.", "/var/lib/dpkg/status"}
	neverPrefixes      = []string{"/etc/ssl/", "/etc/pki/", "/var/lib/dpkg/info/", "/usr/share/", "/root/.cache/", "/root/.npm/"}
	accountFiles       = []string{"passwd", "shadow", "group", "gshadow"}
)

func reasonToKeep(name string, content []byte) keepReason {
	under := func(prefixes []string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}
	switch {
	case under(usualPrefixes), strings.HasPrefix(name, "/var/lib/dpkg/") && strings.HasSuffix(name, ".md5sums"):
		return usuallyRead
	case name == "/var/lib/dpkg/status":
		return sometimesRead
	case len(content) > smallFileSize, under(neverPrefixes):
		return unwanted
	case under(occasionalPrefixes), isShellScript(content), isAgentSetting(name):
		return sometimesRead
	}
	return unwanted
}

func isShellScript(content []byte) bool {
	return bytes.HasPrefix(content, []byte("#!")) && strings.Contains(HeadOf(content), "sh")
}

// isAgentSetting matches the manifests of globally installed npm packages, and the small files
// directly in a hidden directory of a home.
func isAgentSetting(name string) bool {
	if strings.HasSuffix(name, "/package.json") {
		_, inside, global := strings.Cut(name, "/lib/node_modules/")
		return global && strings.Count(inside, "/") <= 2
	}
	return strings.HasPrefix(name, "/home/") && strings.Count(name, "/") <= 4 && strings.Contains(name, "/.")
}

// HeadOf returns a script's interpreter line, or the magic number of anything else.
func HeadOf(content []byte) string {
	const magicSize, interpreterLineSize = 4, 256
	if !bytes.HasPrefix(content, []byte("#!")) {
		return string(content[:min(len(content), magicSize)])
	}
	line := content[:min(len(content), interpreterLineSize)]
	if end := bytes.IndexByte(line, '\n'); end >= 0 {
		line = line[:end+1]
	}
	return string(line)
}

// confidential reports whether a file must stay out of the cache although it has no hit.
func confidential(name string, content []byte) bool {
	if strings.HasSuffix(name, ".md5sums") {
		return false
	}
	return IsAccountFile(name) && !withoutPasswords.Match(content) ||
		secret.HasPasswordHash(content) || secret.Mask(string(content)) != string(content)
}

// withoutPasswords matches an account file whose every line has only a placeholder in its second field.
var withoutPasswords = regexp.MustCompile(`^([\w.$-]+:(x|[!*]*):.*\n)*$`)

// IsAccountFile reports whether a file lists accounts or groups, whose passwords must not be shown or cached.
func IsAccountFile(name string) bool {
	return slices.Contains(accountFiles, strings.TrimSuffix(path.Base(name), "-")) && !strings.Contains(name, "/pam.d/")
}
