package targets

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/launch/kube"
)

// A kind is what an argument names.
type kind int

const (
	otherFile kind = iota
	image
	dockerfile
	composeFile
	devContainerFile
	manifests
	liveContainer
	directory
	// These cannot stand alone: each is a template, or only adds to another file.
	template
	composePart
	manifestPart
)

const livePrefix = "container:"

var (
	dockerfileName  = regexp.MustCompile(`(?i)(^|[._-])(docker|container)file($|[._-])`)
	dockerfileStart = regexp.MustCompile(`^(\s*(#.*|(?i:ARG)\s(.*\\\s*\n)*.*)\n)*\s*FROM\s+\S`)
	composeKey      = regexp.MustCompile(`(?m)^(\{\s*)?\s*["']?(services|include)["']?\s*:`)
	devContainerKey = regexp.MustCompile(`"(image|build|dockerFile|dockerComposeFile)"\s*:`)
	// isPath keeps "check agent" about the image, also beside a directory of that name.
	isPath    = regexp.MustCompile(`^\.|[/\\]`)
	jsonStart = regexp.MustCompile(`^\s*(\{|//|/\*)`)
)

// kindOf takes whatever is no text file for an image, so that the error for it says where it was sought.
func kindOf(name string) kind {
	switch info, err := os.Stat(name); {
	case err != nil && strings.HasPrefix(name, livePrefix):
		return liveContainer
	case err == nil && info.IsDir() && isPath.MatchString(name) && !transport.IsImage(name):
		return directory
	case err != nil, name == "-", !info.Mode().IsRegular(), transport.IsImage(name):
		return image
	}
	content, _ := userfile.ReadRegular(name, nil) // If the name tells the kind, its reader reports the fault.
	return kindOfFile(strings.ToLower(filepath.Base(name)), userfile.Text(content))
}

// kindOfFile goes by the name if that is a usual one, and else by the content.
func kindOfFile(name string, content []byte) kind {
	extension, isJSON := filepath.Ext(name), jsonStart.Match(content)
	mayBeDockerfile := extension != ".json" && extension != ".dockerignore"
	switch {
	case kube.IsManifest(content) && !quotesManifest(name, content):
		return manifests
	case extension == ".yaml" || extension == ".yml":
		return composeFile
	case mayBeDockerfile && (dockerfileName.MatchString(name) || dockerfileStart.Match(content)):
		return dockerfile
	case strings.Contains(name, "devcontainer") && strings.HasPrefix(extension, ".json"):
		return devContainerFile
	case composeKey.Match(content), isJSON && bytes.Contains(content, []byte(`"services":`)):
		return composeFile
	case isJSON && devContainerKey.Match(content):
		return devContainerFile
	}
	return otherFile
}

var topLevelServices = regexp.MustCompile(`(?m)^["']?services["']?\s*:`)

// quotesManifest reports whether a file is of another kind, and so only has a manifest in a heredoc or a value.
func quotesManifest(name string, content []byte) bool {
	return usualDockerfile.MatchString(name) || dockerfileStart.Match(content) ||
		topLevelServices.Match(content) || strings.HasSuffix(name, "devcontainer.json")
}
