package targets

import (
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
	kitFile
	liveContainer
	repositoryDir
	rootFS
)

const livePrefix = "container:"

// isPath keeps "check agent" about the image, also beside a directory of that name.
var isPath = regexp.MustCompile(`^\.|[/\\]`)

// kindOf takes whatever is no text file for an image, so that the error for it says where it was sought.
func kindOf(name string) kind {
	switch info, err := os.Stat(name); {
	case err != nil && strings.HasPrefix(name, livePrefix):
		return liveContainer
	case err != nil && strings.HasPrefix(name, rootfsPrefix):
		return rootFS
	case err == nil && info.IsDir() && isPath.MatchString(name) && !transport.IsImage(name):
		return repositoryDir
	case err != nil, name == "-", !info.Mode().IsRegular(), transport.IsImage(name):
		return image
	}
	content, _ := userfile.ReadRegular(name, nil) // If the name tells the kind, its reader reports the fault.
	return kindOfNamed(name, content)
}

// kindOfNamed is more lenient than [kindOfContent], since the user has said that the file is a target.
func kindOfNamed(file string, content []byte) kind {
	if k := kindOfContent(file, content); k != otherFile {
		return k
	}
	switch name := strings.ToLower(filepath.Base(file)); {
	case kube.IsManifest(content):
		return manifests
	case isYAML(name):
		return composeFile
	case dockerfileName.MatchString(name) && !isOtherFormat(name):
		return dockerfile
	case strings.Contains(name, "devcontainer"), namesImage(parseJSON(content)):
		return devContainerFile
	}
	return otherFile
}
