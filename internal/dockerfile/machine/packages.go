package machine

import (
	"crypto/md5"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
)

const sudoersPath = "/etc/sudoers"

var installers = map[string]program{
	"apt-get apt aptitude apk dnf dnf5 microdnf tdnf yum zypper": asRoot(managePackages),
	"dpkg rpm pacman":   asRoot(managePackagesByOption),
	"npm pnpm yarn bun": installGlobally,
	"curl wget":         download,
	"tar":               unpack,
}

// packagePrograms lists the packages that bear on privilege, with their programs.
var packagePrograms = map[string][]string{}

func init() {
	for names, programs := range map[string]string{
		"sudo sudo-ldap sudo-rs": "sudo", "doas opendoas": "doas", "podman podman-docker": "podman", "buildah": "buildah",
		"docker.io docker-ce docker-ee docker-engine moby-engine docker": "dockerd",
		"containerd containerd.io moby-containerd":                       "containerd",
	} {
		for name := range strings.FieldsSeq(names) {
			packagePrograms[name] = []string{"/usr/bin/" + programs, "/usr/sbin/" + programs, "/bin/" + programs}
		}
	}
}

// packageVersion matches what follows a name, as in sudo=1.9, sudo/bookworm or docker-ce-3:27.1.
var packageVersion = regexp.MustCompile(`([=<>~/:@_]|-\d).*`)

func managePackages(p *process, _ string, args []string) status {
	_, operands := getopt(args, "o t virtual X repository target-release")
	for len(operands) > 0 && unknown.Is(operands[0]) { // options in a variable
		operands = operands[1:]
	}
	if len(operands) > 0 {
		p.changePackages(operands[0], operands[1:])
	}
	return p.unknownProgram()
}

func managePackagesByOption(p *process, program string, args []string) status {
	switch o, operands := getopt(args, ""); {
	case program == "dpkg" && o.Has("r P remove purge"), program == "rpm" && o.Has("e erase"), program == "pacman" && o.Has("R"):
		p.changePackages("remove", operands)
	case o.Has("i U S install upgrade") && !o.Has("q"):
		p.changePackages("install", operands)
	}
	return p.unknownProgram()
}

func (p *process) changePackages(verb string, words []string) {
	var names []string
	for _, word := range words {
		if strings.HasSuffix(word, ".deb") || strings.HasSuffix(word, ".rpm") {
			word = path.Base(word)
		}
		names = append(names, packageVersion.ReplaceAllString(word, ""))
	}
	switch verb {
	case "install", "reinstall", "add", "in":
		p.install(names...)
	case "remove", "purge", "autoremove", "autopurge", "del", "erase", "rm":
		p.uninstall(names)
	}
}

func (m *Machine) install(names ...string) {
	for _, name := range names {
		if packagePrograms[name] == nil || name == "docker" && m.family == debian { // there it is a tray icon
			continue
		}
		switch file := packagePrograms[name][0]; path.Base(file) {
		case "sudo":
			m.installSudo(file)
		case "doas":
			m.ship(file, fs.ModeSetuid|0o755)
			if m.family == alpine {
				m.provide("/etc/doas.conf", 0o640, "# permit persist :wheel\n")
				m.MakeDir("/etc/doas.d", memfs.Owner{})
			}
		case "dockerd":
			m.ship(file, 0o755)
			m.addGroup("docker", "", firstSystemID)
		default:
			m.ship(file, 0o755)
		}
	}
}

func (m *Machine) installSudo(file string) {
	m.ship(file, fs.ModeSetuid|0o755)
	m.provide(sudoersPath, 0o440, stockSudoers[m.family])
	m.MakeDir(sudoersPath+".d", memfs.Owner{})
	if m.Stat("/etc/pam.d/common-auth") != nil {
		m.provide("/etc/pam.d/sudo", 0o644, commonStacks)
	} else if m.Stat("/etc/pam.d/system-auth") != nil {
		m.provide("/etc/pam.d/sudo", 0o644, "auth include system-auth\naccount include system-auth\n")
	}
}

func (m *Machine) uninstall(names []string) {
	for _, name := range names {
		for _, file := range packagePrograms[name] {
			m.remove(file)
		}
	}
}

// ExpectTool installs sudo or doas once the build writes its rules, if a step that is not known may have installed it.
func (m *Machine) ExpectTool(file string) {
	if match := grantFile.FindStringSubmatch(file); match != nil && !m.exact {
		tool := strings.TrimSuffix(match[2], "ers")
		if programs := packagePrograms[tool]; !slices.ContainsFunc(programs, m.WasRemoved) && m.Stat(programs[0]) == nil {
			m.install(tool)
		}
	}
}

// ship adds a program as a package would, with the checksum by which rules know a stock one.
func (m *Machine) ship(name string, mode fs.FileMode) {
	if m.Stat(name) != nil {
		return
	}
	content := memfs.Program(name)
	m.provide(name, mode, content)
	// On a real RPM image the path vouches for it, but only as long as dpkg has no record.
	if m.standIn || m.family != redHat {
		record := fmt.Sprintf("%x  %s\n", md5.Sum([]byte(content)), name[1:])
		m.provide("/var/lib/dpkg/info/"+path.Base(name)+"-sketch.md5sums", 0o644, record)
	}
}

var npmPackage = regexp.MustCompile(`^(@[\w.-]+/[\w.-]+)(?:@(\d+\.\d+\.\d+)$|@.*)?$`)

// installGlobally leaves the manifests of scoped packages, by which a coding agent is recognised.
func installGlobally(p *process, _ string, args []string) status {
	o, operands := getopt(args, "prefix registry")
	verbs := []string{"install", "i", "add", "global"}
	if len(operands) == 0 || !slices.Contains(verbs, operands[0]) || !o.Has("g global") && operands[0] != "global" {
		return p.unknownProgram()
	}
	prefix := "/usr/local"
	for _, other := range []string{p.vars["npm_config_prefix"], p.vars["NPM_CONFIG_PREFIX"], o.Value("prefix")} {
		if other != "" {
			prefix = other
		}
	}
	for _, operand := range operands[1:] {
		if match := npmPackage.FindStringSubmatch(operand); match != nil {
			manifest := p.abs(path.Join(prefix, "lib/node_modules", match[1], "package.json"))
			p.write(manifest, fmt.Sprintf("{\"version\":%q}\n", match[2]), false)
		}
	}
	return p.unknownProgram()
}
