package agent

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/image/rootfs"
)

// An Install is one copy of an agent's program.
type Install struct {
	// Program is the path that starts it, with its links intact.
	Program string
	// Package is the directory of its npm package, if it has one.
	Package string
	// Version is empty unless the package or the path tells it.
	Version string
}

var (
	systemDirs = []string{"/usr/local/bin", "/usr/bin", "/bin", "/home/linuxbrew/.linuxbrew/bin"}
	homeDirs   = []string{
		".local/bin", "bin", ".npm-global/bin", ".bun/bin", ".yarn/bin", ".volta/bin", ".local/share/pnpm", ".nix-profile/bin",
	}

	// Native installers keep each version under its number, and pnpm puts it in the package's directory name.
	versionInPath = regexp.MustCompile(`(?:/versions/|/releases/|/\.pnpm/[^/]+@)(\d+\.\d+\.\d+)`)
)

// globalPackages finds the node_modules directories in which npm, bun, pnpm and yarn install globally.
var globalPackages = &rootfs.Query{Match: func(f *rootfs.File) bool {
	if f.Name != "node_modules" {
		return false
	}
	prefix := f.Parent()
	isGlobal := prefix.Name == "lib" || prefix.Name == "global" || prefix.Parent() != nil && prefix.Parent().Name == "global"
	return isGlobal && !strings.Contains(prefix.Path(), "/node_modules/")
}}

func (a *Agent) installs(tree *rootfs.Tree, account Account, packages []*rootfs.File) (installs []Install) {
	add := func(program string) {
		install := a.describe(tree, program)
		if !slices.ContainsFunc(installs, func(known Install) bool {
			return tree.Stat(known.Program) == tree.Stat(program) || known.Package != "" && known.Package == install.Package
		}) {
			installs = append(installs, install)
		}
	}
	dirs := slices.Concat(strings.Split(account.Getenv("PATH"), ":"), systemDirs)
	for _, dir := range slices.Concat(a.homeDirs, homeDirs) {
		dirs = append(dirs, path.Join(account.Home, dir))
	}
	for _, modules := range packages {
		dirs = append(dirs, path.Join(modules.Path(), "../../bin"))
	}
	for _, dir := range dirs {
		if program := tree.LookPath(a.Name, dir, account.Cwd); program != "" &&
			tree.Reaches(account.Credentials, tree.Stat(program)) {
			add(program)
		}
	}
	for _, modules := range packages {
		directory := path.Join(modules.Path(), a.npmPackage)
		if manifest := tree.Stat(directory + "/package.json"); a.npmPackage != "" && manifest != nil &&
			tree.Reaches(account.Credentials, manifest) {
			add(directory)
		}
	}
	return installs
}

func (a *Agent) describe(tree *rootfs.Tree, program string) Install {
	install := Install{Program: program}
	resolved := tree.Resolve(program)
	if match := versionInPath.FindStringSubmatch(resolved); match != nil {
		install.Version = match[1]
	}
	prefix, _, packaged := strings.Cut(resolved+"/", "/node_modules/"+a.npmPackage+"/")
	if !packaged {
		return install
	}
	install.Package = prefix + "/node_modules/" + a.npmPackage
	// Only such a manifest is kept from the first pass, and a version is not worth a second one.
	if strings.HasSuffix(prefix, "/lib") {
		var manifest struct{ Version string }
		if content, err := tree.ReadFile(install.Package + "/package.json"); err == nil &&
			json.Unmarshal(content, &manifest) == nil {
			install.Version = manifest.Version
		}
	}
	return install
}

// Opening returns the first way in which an account can change the program.
func (i Install) Opening(tree *rootfs.Tree, c rootfs.Credentials) (rootfs.Opening, bool) {
	openings := tree.Openings(c, i.Program)
	if len(openings) == 0 && i.Package != "" {
		var first string
		for f := range tree.Stat(i.Package).Walk() {
			if !f.IsLink() && (f.UID == c.UID || f.Permits(c, rootfs.Write)) && (first == "" || f.Path() < first) {
				first = f.Path()
			}
		}
		if first != "" {
			openings = tree.Openings(c, first)
		}
	}
	if len(openings) == 0 {
		return rootfs.Opening{}, false
	}
	return openings[0], true
}
