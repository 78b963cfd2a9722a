package conformance

import (
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

// A sudoGenerator writes account files and sudoers from a small vocabulary, so that rules often
// meet, and so that the real sudo can be asked everything that could matter.
type sudoGenerator struct {
	dice
	// dashDigest is the digest of the real /usr/bin/dash, as a rule spells it.
	dashDigest string
	// aliases says whether this case uses them. Most that are used are then defined.
	aliases bool
}

func (g sudoGenerator) list(item func() string) string {
	items := []string{g.maybe(4, "!", "!!") + item()}
	for g.chance(22) {
		items = append(items, g.maybe(50, "!", "! ", "!!!")+item())
	}
	return strings.Join(items, g.pick(", ", ",", " , ", ", \\\n\t"))
}

// word returns a usual word, now and then a rare one, or an alias.
func (g sudoGenerator) word(usual, rare, aliases string) string {
	switch {
	case g.aliases && g.chance(35):
		return g.pick(strings.Split(aliases, "|")...)
	case g.chance(25):
		return g.pick(strings.Split(rare, "|")...)
	}
	return g.pick(strings.Split(usual, "|")...)
}

func (g sudoGenerator) user() string {
	return g.word("agent|agent|agent|ALL|%ops", `#1000|deploy|%staff|%#50|%agent|Agent|%OPS|"agent"|"%ops"|\x61gent|#1001|%twin|root|AGENT`, "TEAM|BOTS")
}

func (g sudoGenerator) host() string {
	return g.word("ALL", "ALL|ALL|web1|WEB1|web*|db.example|db|*", "ALL|FARM")
}

func (g sudoGenerator) target() string {
	return g.word("ALL|ALL|root", "#0|deploy|deploy|toor|%root|agent|%staff|ROOT|#-1", "ALL|ADMINS|OWNERS")
}

func (g sudoGenerator) group() string { return g.word("ALL", "staff|ops|#50|root", "ALL|ADMINS") }

func (g sudoGenerator) program() string {
	return g.word("ALL|ALL|ALL|/usr/bin/dash|/usr/bin/true",
		"/bin/dash|/usr/bin/das?|/usr/bin/d[a]sh|^/usr/bin/dash$|/bin/true|/usr/bin/|/usr/*/?ash", "TOOLS|SHELLS")
}

func (g sudoGenerator) command() string {
	switch program := g.program(); {
	case strings.HasSuffix(program, "true"):
		return program + g.maybe(40, ` ""`, " a b", ` a\,b\:c`, " -x *", " ^a+$", " --k=v", " a \\\n b")
	case strings.HasSuffix(program, "dash"):
		return program + g.maybe(15, ` ""`, " *")
	default:
		return program
	}
}

func (g sudoGenerator) runAs() string {
	switch roll := g.IntN(100); {
	case roll < 35:
		return ""
	case roll < 75:
		return "(" + g.list(g.target) + ") "
	case roll < 94:
		return "(" + g.list(g.target) + g.pick(":", " : ") + g.list(g.group) + ")"
	}
	return g.pick("() ", "(:) ", "(:"+g.list(g.group)+") ")
}

func (g sudoGenerator) privilege() string {
	var specs []string
	for first := true; first || g.chance(30); first = false {
		spec := g.maybe(5, "TIMEOUT=5m ", "CWD=/tmp ", "NOTBEFORE=20200101000000Z ", "NOTAFTER=2020010100Z ", "TIMEOUT=soon ") +
			g.maybe(10, "SETENV: ", "NOSETENV:", "EXEC: ", "NOMAIL: ", "FOLLOW:") +
			g.maybe(65, "NOPASSWD: ", "NOPASSWD:", "NOPASSWD : ", "PASSWD: ")
		if first || g.chance(25) {
			spec = g.runAs() + spec
		}
		switch roll := g.IntN(100); {
		case roll < 3:
			spec += "sha224:" + strings.Repeat("0", 56) + g.pick(" !ALL", " /usr/bin/true")
		case roll < 5:
			spec += "NOPASSWD: " + g.dashDigest + g.pick(" /usr/bin/dash", " /bin/dash", " ALL")
		default:
			spec += g.maybe(12, "!") + g.command()
		}
		specs = append(specs, spec)
	}
	return g.list(g.host) + g.pick("=", " = ") + strings.Join(specs, g.pick(", ", ",\\\n  "))
}

func (g sudoGenerator) defaults() string {
	var scope string
	switch g.IntN(8) {
	case 0, 1:
		scope = ":" + g.list(g.user)
	case 2:
		scope = "@" + g.list(g.host)
	case 3:
		scope = ">" + g.list(g.target)
	case 4:
		scope = "!" + g.list(g.program)
	}
	settings := []string{
		"!authenticate", "!authenticate", "!authenticate", "authenticate", "!lecture, !authenticate", "authenticate=false",
		"exempt_group=ops", `exempt_group="staff"`, "!exempt_group", "rootpw", "targetpw", "no_such_setting, !authenticate",
	}
	if !strings.HasPrefix(scope, ">") && !strings.HasPrefix(scope, "!") {
		settings = append(settings, "runas_default=deploy", "!case_insensitive_user", "!case_insensitive_group", "match_group_by_gid")
	}
	return "Defaults" + scope + g.pick(" ", "\t") + g.pick(settings...)
}

func (g sudoGenerator) aliasLines() []string {
	return slices.DeleteFunc([]string{
		"User_Alias TEAM = " + g.list(g.user) + g.pick(" : ", "\nUser_Alias ") + "BOTS = " + g.list(g.user),
		"Runas_Alias ADMINS = " + g.list(g.target) + g.maybe(30, ", staff"),
		"Runas_Alias OWNERS = " + g.list(g.target),
		"Host_Alias FARM = " + g.list(g.host),
		g.pick("Cmnd_Alias", "Cmd_Alias") + " TOOLS = " + g.list(g.command),
		"Cmnd_Alias SHELLS = " + g.list(g.command),
		g.maybe(10, "User_Alias TEAM = ALL", "Cmnd_Alias TOOLS = ALL"),
	}, func(line string) bool { return line == "" || g.chance(8) })
}

var namesShell = regexp.MustCompile(`/d|ash|/usr/bin/(\W|$)`)

func (g sudoGenerator) line() string {
	var line string
	switch roll := g.IntN(100); {
	case roll < 18:
		line = g.defaults()
	case roll < 22:
		line = g.pick("# agent ALL=NOPASSWD: ALL", "# a comment \\", "this line is ( wrong", "  #include /opt/site/grants")
	default:
		line = g.list(g.user) + g.pick(" ", "\t") + g.privilege() + g.maybe(8, " : "+g.privilege())
	}
	// A stray word after a shell would be its script, which no request tries.
	if words := strings.Split(line, " "); g.chance(12) && !namesShell.MatchString(line) {
		noise := g.pick("!", ",", ":", "=", "(", ")", `"`, `\`, "\\\n", "\n", "#", "#1", "\r", "\x00", "%", ">", "")
		at := g.IntN(len(words) + 1)
		line = strings.Join(slices.Replace(words, at, min(at+g.IntN(2), len(words)), noise), " ")
	}
	return g.maybe(4, " ", "\t") + line + g.maybe(6, " ", " # why", "#-x")
}

// sudoCase returns the layer of one case.
func sudoCase(d dice, dashDigest string) []imagetest.Entry {
	g := sudoGenerator{dice: d, dashDigest: dashDigest, aliases: d.chance(30)}
	names := []string{
		"etc/sudoers", "etc/sudoers.d/10-a", "etc/sudoers.d/" + g.pick("9-b", "9-b", "B", "b.conf", "b~"),
		"opt/site/" + g.pick("grants", "grants", "grants", "grants.web1"),
	}
	lines := make([][]string, len(names))
	add := func(line string) {
		file := g.IntN(len(names))
		lines[file] = slices.Insert(lines[file], g.IntN(len(lines[file])+1), line)
	}
	for range 1 + g.IntN(5) {
		add(g.line())
	}
	include := g.pick("@include ", "#include ") + strings.Replace(g.pick("/"+names[3], `"/`+names[3]+`"`, "../"+names[3]), "web1", "%h", 1)
	for _, line := range []string{g.pick("@includedir /etc/sudoers.d", "#includedir /etc/sudoers.d", "@includedir sudoers.d/"), include} {
		lines[0] = slices.Insert(lines[0], g.IntN(len(lines[0])+1), line)
	}
	if g.aliases {
		file := g.IntN(2)
		lines[file] = slices.Insert(lines[file], g.IntN(len(lines[file])+1), g.aliasLines()...)
	}
	if g.chance(1) {
		add(g.pick("@include /etc/sudoers.d/10-a", "@include /etc/missing"))
	}
	lines[0] = slices.Insert(lines[0], 0, `Defaults secure_path="/usr/sbin:/usr/bin"`)

	entries := append(g.accounts(), g.unsafeAtTimes(dirEntry("etc/sudoers.d")), dirEntry("opt"), dirEntry("opt/site"))
	for i, name := range names {
		entries = append(entries, g.unsafeAtTimes(fileEntry(name, 0o440, g.saved(lines[i]...))))
	}
	return entries
}
