package devcontainer

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/launch"
)

const (
	debugger = `{"capAdd": ["SYS_PTRACE"], "securityOpt": ["seccomp=unconfined"]}`
	hostsOwn = `{"securityOpt": ["label=disable"], "mounts": ["type=bind,src=/var/run/docker.sock,dst=/var/run/docker-host.sock"]}`
)

// officialFeatures holds what the features of ghcr.io/devcontainers/features add to a launch.
var officialFeatures = map[string]string{
	"docker-in-docker":         `{"privileged": true}`,
	"docker-outside-of-docker": hostsOwn,
	"docker-from-docker":       hostsOwn,
	"go":                       debugger,
	"golang":                   debugger,
	"rust":                     debugger,
}

// plainFeatures are the official features that add nothing to a launch but volumes of their own.
var plainFeatures = regexp.MustCompile(`^(anaconda|aws-cli|azure-cli|common-utils|conda|copilot-cli|desktop-lite|dotnet|git|` +
	`git-lfs|github-cli|hugo|java|kubectl-helm-minikube|nix|node|nvidia-cuda|oryx|php|powershell|python|ruby|sshd|terraform)$`)

// readFeatures returns the metadata of each feature that is known, or that lies beside the file.
func (d *devContainer) readFeatures(c *launch.Container) (entries []node, err error) {
	features := d.root.get("features").members()
	for _, feature := range features {
		if feature.Equals(false) {
			continue
		}
		if strings.HasPrefix(feature.Key, ".") {
			entry, err := d.parse(filepath.Join(filepath.Dir(d.file), feature.Key, "devcontainer-feature.json"))
			if err != nil {
				return nil, launch.ErrorAt(feature.at(), err)
			}
			entries = append(entries, entry)
			for _, needed := range entry.get("dependsOn").members() {
				entries = append(entries, publishedFeature(c, needed)...)
			}
			continue
		}
		entries = append(entries, publishedFeature(c, feature)...)
	}
	if len(features) > 0 {
		c.Extended = launch.Set(true, d.root.get("features").at())
	}
	return entries, nil
}

// publishedFeature returns the metadata of a feature in a registry, if its name says enough.
func publishedFeature(c *launch.Container, feature node) []node {
	id, _, _ := strings.Cut(strings.ToLower(feature.Key), "@")
	collection, name := path.Split(id)
	name, _, _ = strings.Cut(name, ":")
	official := collection == "" || strings.HasSuffix(collection, "/devcontainers/features/")

	// Copies of the Docker features keep the name, and cannot work without the same access.
	metadata, ok := officialFeatures[name]
	if ok && (official || strings.HasPrefix(name, "docker-")) {
		known, _ := document.Parse([]byte(metadata), document.Syntax{})
		locate := func(*document.Node) launch.Position { return feature.at() }
		return []node{{&source{locate: locate, expand: feature.expand}, known.Node}}
	}
	if !official || !plainFeatures.MatchString(name) {
		c.Doubts.Add(feature.at().Location, "the feature %s is not known, and may add privileges or mounts", name)
	}
	return nil
}
