package targets

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	recipe "github.com/imgharden/imgharden/internal/dockerfile"
	"github.com/imgharden/imgharden/internal/launch/compose"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/launch/kit"
	"github.com/imgharden/imgharden/internal/launch/kube"
)

// These names say what a file is meant to be, whatever it holds.
var (
	usualDockerfile   = regexp.MustCompile(`(^|\.)(docker|container)file$`)
	usualCompose      = regexp.MustCompile(`^((docker|podman)-)?compose(\.override)?\.ya?ml$`)
	usualDevContainer = regexp.MustCompile(`^\.?devcontainer\.json$`)

	dockerfileName = regexp.MustCompile(`(^|[._-])(docker|container)file($|[._-])`)
	suggestiveName = regexp.MustCompile(`(docker|container)file|compose.*\.ya?ml$|devcontainer|^kustomization`)
	templateSuffix = regexp.MustCompile(`\.(j2|jinja2?|tmpl|gotmpl|tpl|tftpl|template|in|erb|ejs|hbs|example|sample|dist)$`)
)

var (
	// otherFormats hold prose or media. They may quote a target, but are none.
	otherFormats = strings.Fields(`.adoc .css .diff .dockerignore .gif .html .ico .ipynb .jpeg .jpg .lock .log .md .mdx .patch
		.pdf .png .rst .scss .snap .sum .svg .toml .woff .woff2`)
	// languages end the names of source code, and also of the Dockerfile for one, as in Dockerfile.go.
	languages = strings.Fields(`.bash .bats .c .cc .cjs .cpp .cs .go .h .java .js .jsx .kt .lua .mjs .nix .php .ps1 .py .pyi
		.rb .rs .sh .sql .swift .ts .tsx .vim .vue .zsh`)
)

func isCode(name string) bool { return slices.Contains(languages, filepath.Ext(name)) }

func isOtherFormat(name string) bool {
	return slices.Contains(otherFormats, filepath.Ext(name)) || isCode(name) && !dockerfileName.MatchString(name)
}

// isInDevContainerDir also holds for the directories in it, which each have a configuration.
func isInDevContainerDir(file string) bool {
	dir := filepath.Dir(file)
	return filepath.Base(dir) == ".devcontainer" || filepath.Base(filepath.Dir(dir)) == ".devcontainer" && isJSON(file)
}

func isYAML(name string) bool { return filepath.Ext(name) == ".yaml" || filepath.Ext(name) == ".yml" }
func isJSON(name string) bool { return strings.HasPrefix(filepath.Ext(name), ".json") }

// plainName returns a file's name in lower case, as it would be once it is filled in.
func plainName(file string) string {
	return templateSuffix.ReplaceAllString(strings.ToLower(filepath.Base(file)), "")
}

func kindOfName(name string) kind {
	switch {
	case usualDockerfile.MatchString(name):
		return dockerfile
	case usualCompose.MatchString(name):
		return composeFile
	case usualDevContainer.MatchString(name):
		return devContainerFile
	}
	return otherFile
}

// kindOfFound passes over a file that cannot be read.
func (c Checker) kindOfFound(file string) kind {
	k, _ := identify(file, c.Images.Limits)
	return k
}

// identify tells the kind of a file that was found. An error says that it may be a target, and cannot be read.
func identify(file string, limits limit.Set) (kind, error) {
	name := plainName(file)
	if isOtherFormat(name) {
		return otherFile, nil
	}
	info, err := os.Stat(file)
	if err == nil && (info.Size() == 0 || !info.Mode().IsRegular()) {
		return otherFile, nil
	}
	if !suggestiveName.MatchString(name) && !isInDevContainerDir(file) {
		promising, failure := isPromising(file, isYAML(name) || isJSON(name))
		// A link that leads nowhere holds nothing, but a file that is closed to us may.
		if !promising && (failure == nil || err != nil || !isYAML(name) && !isJSON(name)) {
			return otherFile, nil
		}
	}
	content, err := userfile.ReadRegular(file, limits)
	if err != nil {
		return otherFile, err
	}
	return kindOfContent(file, content), nil
}

var (
	// A launch that its name does not give away has one of these keys.
	// A lock file or a data set that has none is never held in memory.
	launchKeys = strings.Fields(`services apiVersion schemaVersion containers dockerComposeFile runArgs remoteUser
		containerUser workspaceMount postCreateCommand postStartCommand`)
	launchKey = regexp.MustCompile(`[\s{,]["']?(` + strings.Join(launchKeys, "|") + `)["']?\s*:`)
	// firstWord matches how a target starts, after comments and the actions of a template. Those may also fill all that is read.
	firstWord = regexp.MustCompile(`^(\s*(#|---|\{[{%#]|<%).*\n)*\s*((?i:FROM|ARG)\s|(apiVersion|kind|services|version|name):|(#.*)?$)`)
)

// isPromising looks through a file in pieces, to spare the parsers what cannot be a target.
func isPromising(file string, structured bool) (bool, error) {
	f, err := os.Open(file)
	if err != nil {
		return false, err
	}
	defer f.Close()
	const piece, overlap = 16 << 10, 64
	decoded := transform.NewReader(f, unicode.BOMOverride(transform.Nop))
	text := bufio.NewReaderSize(io.MultiReader(strings.NewReader("\n"), decoded), piece)
	for {
		window, err := text.Peek(piece)
		if !structured {
			return firstWord.Match(window), nil
		}
		hasWord := slices.ContainsFunc(launchKeys, func(key string) bool { return bytes.Contains(window, []byte(key)) })
		if hasWord && launchKey.Match(window) {
			return true, nil
		}
		if err != nil {
			return false, nil //nolint:nilerr // That is the end of the file.
		}
		_, _ = text.Discard(piece - overlap) // These bytes are in the buffer.
	}
}

// kindOfContent asks the parser of each format. A file that is nearly of a kind has that kind,
// and its reader then names the fault.
func kindOfContent(file string, content []byte) kind {
	name := plainName(file)
	if isCode(name) && dockerfileName.MatchString(name) {
		if recipe.Resembles(content, false) {
			return dockerfile
		}
		return otherFile
	}
	if !isOtherFormat(name) && bytes.Contains(userfile.Text(content), []byte("schemaVersion")) && kit.Resembles(content) {
		return kitFile
	}
	if k := kindOfName(name); k != otherFile {
		return k
	}
	if !isYAML(name) && !isJSON(name) && !isOtherFormat(name) && recipe.Resembles(content, dockerfileName.MatchString(name)) {
		return dockerfile
	}
	inOwnPlace := strings.Contains(name, "devcontainer") || isInDevContainerDir(file)
	switch {
	case !isYAML(name) && devcontainer.Resembles(content, inOwnPlace && isJSON(name)):
		return devContainerFile
	case compose.Resembles(content, strings.Contains(name, "compose") && isYAML(name)):
		return composeFile
	case kube.Resembles(name, content):
		return manifests
	}
	return otherFile
}

func parseJSON(content []byte) *document.Node {
	parsed, invalid := document.ParseValue(content, devcontainer.FileSyntax)
	if invalid != nil {
		return nil
	}
	return parsed.Node
}

func namesImage(root *document.Node) bool {
	return root.Get("image") != nil || root.Get("build") != nil
}
