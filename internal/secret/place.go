package secret

import (
	"bytes"
	"path"
	"slices"
	"strings"
)

// A reading says how much a secret's name counts for in a file. Shapes count everywhere.
type reading uint8

const (
	// quiet is for libraries and binaries, which are full of such names.
	quiet reading = iota
	// code is for source code and docs, where a long random value is a low hit.
	code
	// anyText takes a long random value for a secret.
	anyText
	// settings takes any random value, and any password in a URL.
	settings
	// logins takes any password.
	logins
	// masking takes whatever might be one.
	masking
)

// A syntax says how a file spells its assignments.
type syntax uint8

const (
	unknownSyntax syntax = iota
	shellSyntax
	commandSyntax // a shell command that is no file
	envSyntax
	lineSyntax // one setting on a line
	jsonSyntax
	xmlSyntax
	netrcSyntax
	pgpassSyntax
	termSyntax   // the terms of Erlang and Clojure
	opaqueSyntax // all of it is the secret
)

// A place is what a file's path and first bytes say about it.
type place struct {
	path    string
	reading reading
	syntax  syntax
	// loginOnly says that the file holds nothing but credentials.
	loginOnly bool
	// library says that a package manager or a toolchain put the file there.
	library bool
	// fixture says why a key here is only test data.
	fixture string
	// illustrative says that the file is a test, a template or a doc, the user's own included.
	illustrative bool
	binary       bool
	// whole says that the text is the entire file.
	whole bool
}

func (p place) isShell() bool { return p.syntax == shellSyntax || p.syntax == commandSyntax }

// example says why a value that only its context gives away is low here.
func (p place) example() string {
	if p.fixture == "" && p.illustrative {
		return "in a test, a template or a doc"
	}
	return p.fixture
}

// encoded is the place of text that was decoded from this one.
func (p place) encoded() place {
	p.syntax = unknownSyntax
	p.whole = false
	return p
}

// A fileType is what a name says.
type fileType struct {
	reading   reading
	syntax    syntax
	loginOnly bool
}

// byName holds the ends of paths, of at most two parts. These are read as they say in a library too.
var byName = tableOf(map[fileType]string{
	{logins, jsonSyntax, true}: `.credentials.json .codex/auth.json opencode/auth.json mcp-auth.json cursor/auth.json
		oauth_creds.json mcp-oauth-tokens.json a2a-oauth-tokens.json github-copilot/hosts.json github-copilot/apps.json
		application_default_credentials.json credentials.tfrc.json msal_token_cache.json
		pub-credentials.json pub-tokens.json .pub-cache/credentials.json .conan2/credentials.json .conan2/source_credentials.json
		.pulumi/credentials.json .azure/accesstokens.json service_principal_entries.json kaggle.json upload/credentials.json`,
	{logins, lineSyntax, true}: `.git-credentials git/credentials .aws/credentials gh/hosts.yml goose/secrets.yaml
		.cargo/credentials .cargo/credentials.toml cargo/credentials.toml .gem/credentials gem/credentials
		pypoetry/auth.toml credentials/credentials.toml .sbt/.credentials .ivy2/.credentials .sbt/sonatype_credentials`,
	{logins, envSyntax, true}: `oauth-keys.env .env.keys`,
	{logins, opaqueSyntax, true}: `gemini-credentials.json .vault-token huggingface/token .huggingface/token
		config/master.key secrets/master.key .vault_pass .vault_pass.txt .vault-pass .vault_password .mylogin.cnf`,
	{logins, pgpassSyntax, true}: `.pgpass`,
	{logins, netrcSyntax, false}: `.netrc _netrc netrc .authinfo apt/auth.conf`,
	{logins, jsonSyntax, false}: `.docker/config.json .dockercfg .dockerconfigjson containers/auth.json composer/auth.json .composer/auth.json
		registry/config.json jfrog-cli.conf.v6`,
	{logins, lineSyntax, false}: `.npmrc npmrc .yarnrc .pypirc .my.cnf .s3cfg .boto .wgetrc .curlrc .aws/config .bundle/config
		.aider.conf.yml .gradle/gradle.properties .databrickscfg .cabal/config cabal/config .hgrc .renviron`,
	{logins, unknownSyntax, false}: `.kube/config kubeconfig .yarnrc.yml rclone.conf .terraformrc glab-cli/config.yml
		bunfig.toml .bunfig.toml helm/repositories.yaml .dbt/profiles.yml upload_config.lua`,
	{logins, xmlSyntax, false}:       `.m2/settings.xml settings-security.xml nuget.config`,
	{logins, termSyntax, false}:      `hex.config .lein/credentials.clj .lein/profiles.clj`,
	{settings, xmlSyntax, false}:     `conf/settings.xml ref/settings.xml settings-docker.xml`,
	{settings, jsonSyntax, false}:    `.mcp.json mcp.json .claude.json`,
	{settings, unknownSyntax, false}: `.git/config .gitconfig .gitmodules pip.conf pip.ini .condarc`,
	{settings, envSyntax, false}:     `.env etc/environment .ssh/environment .pam_environment`,
	{settings, shellSyntax, false}: `.bashrc bashrc bash.bashrc .bash_profile .bash_login .bash_aliases .bash_logout .profile etc/profile
		.zshrc zshrc .zshenv zshenv .zprofile zprofile .zlogin .kshrc .shrc .ashrc .envrc .cshrc .tcshrc`,
	{settings, commandSyntax, false}: `.bash_history .zsh_history .ash_history .sh_history`,
})

var byExtension = tableOf(map[fileType]string{
	{settings, envSyntax, false}:     `.env`,
	{settings, shellSyntax, false}:   `.sh .bash .zsh .ksh .fish .csh`,
	{settings, jsonSyntax, false}:    `.json .jsonc`,
	{settings, xmlSyntax, false}:     `.xml .config`,
	{settings, unknownSyntax, false}: `.yaml .yml .toml .ini .cfg .cnf .conf .properties .tfvars .tfstate .service .list .sources .repo`,
	{code, unknownSyntax, false}: `.py .pyi .js .mjs .cjs .jsx .ts .mts .cts .tsx .map .go .rs .c .h .cc .cpp .hpp .java .kt .scala .cs .rb .php
		.pl .pm .lua .swift .dart .ex .exs .el .vim .r .sql .css .vue .ipynb .md .mdx .rst .adoc .html .htm .pod .po .patch .diff`,
})

var byDir = tableOf(map[fileType]string{
	{settings, shellSyntax, false}: `profile.d .bashrc.d default`,
	{settings, envSyntax, false}:   `environment.d`,
	{logins, netrcSyntax, false}:   `auth.conf.d`,
})

func tableOf[T comparable](lists map[T]string) map[string]T {
	table := map[string]T{}
	for value, list := range lists {
		for name := range strings.FieldsSeq(list) {
			table[name] = value
		}
	}
	return table
}

// A role is what the name of a directory says about the files below it.
type role uint8

const (
	// packages hold what a language's package manager installed.
	packages role = iota + 1
	tests
)

var roles = tableOf(map[role]string{
	packages: `node_modules site-packages vendor third_party gems _cacache .pnpm-store .rustup rustup .pyenv .rbenv .nvm .sdkman
		.oh-my-zsh .vscode-server google-cloud-sdk pkg/mod .cargo/registry cargo/registry .cargo/git .m2/repository .gradle/caches
		.gradle/wrapper .cache/pip .cache/uv .cache/yarn .cache/go-build .bun/install .nuget/packages local/go conda/pkgs etc/conda nix/store
		hostedtoolcache mise/installs .asdf/installs`,
	tests: `test tests testing testdata test-data test_data testsuite __tests__ spec fixtures fixture __fixtures__ mocks example
		test-files examples sample samples demo doc docs dummyserver testcerts certdata selftest`,
})

// systemTrees belong to the distribution. Keys in them are lowered only by their package's checksum.
var systemTrees = []string{
	"/usr/lib/", "/usr/lib64/", "/usr/libexec/", "/usr/share/", "/usr/include/", "/lib/", "/lib64/", "/var/lib/dpkg/", "/var/lib/apt/",
	"/usr/local/lib/", "/usr/local/share/", "/usr/local/include/",
}

// packageCaches hold the distribution's own packages.
var packageCaches = []string{"/var/cache/apt/archives/", "/var/cache/apk/", "/var/cache/dnf/", "/var/cache/yum/", "/var/cache/pacman/"}

// placeOf classifies a file. The path of an archive's member continues the archive's.
func placeOf(file string, head []byte) place {
	const binarySample = 8 << 10
	p := place{path: file, binary: bytes.IndexByte(head[:min(len(head), binarySample)], 0) >= 0}
	file = strings.ToLower(file)
	p.locate(file)
	t, byItsName := typeOf(file, bytes.TrimLeft(head[:min(len(head), 80)], "\n\ufeff"))
	p.reading = t.reading
	p.syntax = t.syntax
	p.loginOnly = t.loginOnly
	if byItsName || t.syntax == envSyntax {
		// A program reads such a file, whatever its directory is called.
		p.illustrative = isTemplateName(path.Base(file))
	}
	if t.syntax != opaqueSyntax && (p.binary || p.library && !byItsName) {
		p.reading = quiet
	}
	return p
}

func typeOf(file string, head []byte) (t fileType, byItsName bool) {
	dir, name := path.Split(file)
	parent := path.Base(dir)
	for _, backup := range []string{".bak", ".backup", ".old", ".orig", "~"} {
		name = strings.TrimSuffix(name, backup)
	}
	if t, ok := byName[parent+"/"+name]; ok {
		return t, true
	}
	if t, ok := byName[name]; ok {
		return t, true
	}
	// Rails has a key for each environment, and Symfony too.
	if strings.HasSuffix(dir, "/config/credentials/") && path.Ext(name) == ".key" || strings.HasSuffix(name, "prod.decrypt.private.php") {
		return byName["config/master.key"], true
	}
	t, known := byExtension[path.Ext(name)]
	if !known && strings.HasPrefix(name, ".env.") {
		return byName[".env"], true
	}
	if t, ok := byDir[parent]; ok && (parent != "default" || dir == "/etc/default/") {
		return t, false
	}
	switch {
	case known:
		return t, false
	case hasAt(head, 0, "#!") && isShellScript(head):
		return byExtension[".sh"], false
	case hasAt(head, 0, "#!"):
		return fileType{reading: code}, false
	}
	return fileType{reading: anyText}, false
}

func isShellScript(head []byte) bool {
	line, _, _ := bytes.Cut(head, []byte("\n"))
	for word := range bytes.FieldsSeq(line) {
		if bytes.HasSuffix(word, []byte("sh")) {
			return true
		}
	}
	return false
}

// InLibrary reports whether a path lies among the libraries of a language or of the distribution.
func InLibrary(file string) bool {
	var p place
	p.locate(strings.ToLower(file))
	return p.library
}

// locate reads the directories of a path.
func (p *place) locate(file string) {
	installed := false
	testOfPackage := false
	previous := 0
	start := 0
	for end := range len(file) {
		if file[end] != '/' {
			continue
		}
		dir := file[start:end]
		switch role := roles[dir]; {
		case role == tests && file[:start] != "/home/":
			p.illustrative = true
			testOfPackage = installed
		case installed:
		case role == packages, roles[file[previous:end]] == packages, isRuntime(file[:end], dir):
			installed = true
		}
		previous = start
		start = end + 1
	}
	if isTestName(file[start:]) {
		p.illustrative = true
		testOfPackage = installed
	}
	p.library = installed || hasAnyPrefix(file, systemTrees)
	switch {
	case testOfPackage:
		p.fixture = "among a library's tests or examples"
	case hasAnyPrefix(file, packageCaches):
		p.library = true
		p.fixture = "in a package that the distribution's installer cached"
	}
}

// isRuntime recognises a Python that the distribution did not install, and its packages.
func isRuntime(upTo, dir string) bool {
	return strings.HasPrefix(dir, "python3.") && strings.HasSuffix(upTo, "/lib/"+dir) && !strings.HasPrefix(upTo, "/usr/lib/")
}

func isTestName(name string) bool {
	return containsAny(name, "_test.", ".test.", ".spec.", "_spec.", "readme") || isTemplateName(name) ||
		strings.HasPrefix(name, "test") || strings.HasSuffix(name, ".md") || strings.HasSuffix(name, ".rst")
}

func isTemplateName(name string) bool {
	return containsAny(name, "example", "sample", "template", ".dist")
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func hasAnyPrefix(text string, prefixes []string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
