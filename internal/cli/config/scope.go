package config

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/imgharden/imgharden/lint"
)

// A scope is where an acceptance holds: one of the user's files, or one image under any tag.
// A fingerprint cannot say that, since the same fault has the same one everywhere.
type scope struct{ file, image string }

func fileScope(path string) scope { return scope{file: realPath(filepath.FromSlash(path))} }

var (
	transportPrefix = regexp.MustCompile(`^(run )?(docker://|docker-daemon:|docker-archive:|oci:|oci-archive:)?`)
	tagAndDigest    = regexp.MustCompile(`(:[\w][\w.-]*)?(@\w+:\w+)?$`)
	launchFile      = regexp.MustCompile(`(?i)#|\.(ya?ml|jsonc?)$`)
)

// untagged returns the name of a target without its transport, tag and digest.
func untagged(target string) string {
	if strings.HasPrefix(target, "container:") || strings.HasPrefix(target, "rootfs:") || strings.HasPrefix(target, "sha256:") {
		return target
	}
	return tagAndDigest.ReplaceAllString(transportPrefix.ReplaceAllString(target, ""), "")
}

func imageScope(target string) scope {
	bare := untagged(target)
	if repository, err := name.NewRepository(bare); err == nil && !strings.HasPrefix(bare, ".") {
		return scope{image: repository.Name()}
	}
	return scope{image: filepath.Clean(bare)}
}

// scopesOf returns those that a finding lies in, the narrowest first.
func scopesOf(f lint.Finding) []scope {
	if f.Local {
		return []scope{fileScope(f.Path)}
	}
	return []scope{imageScope(cmp.Or(f.Image, f.Target)), imageScope(f.Target)}
}

// targetNames returns all that the target of an ignore is held against.
func targetNames(f lint.Finding, dir string) []string {
	file, service, named := strings.Cut(f.Target, "#")
	names := []string{f.Target, untagged(f.Target)}
	for _, spelling := range spellings(file, dir) {
		names = append(names, spelling)
		if named {
			names = append(names, spelling+"#"+service)
		}
	}
	if f.Local {
		return append(names, spellings(f.Path, dir)...)
	}
	return append(names, f.Image, untagged(f.Image))
}
