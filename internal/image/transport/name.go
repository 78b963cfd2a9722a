package transport

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/imgharden/imgharden/internal/base/fault"
)

// A transport is the prefix that says where an image lies.
type transport string

const (
	bare          transport = ""
	inRegistry    transport = "docker://"
	inEngine      transport = "docker-daemon:"
	dockerArchive transport = "docker-archive:"
	ociLayout     transport = "oci:"
	ociArchive    transport = "oci-archive:"
)

var transports = []transport{inRegistry, inEngine, dockerArchive, ociLayout, ociArchive}

const nameHint = "write NAME[:TAG], docker://NAME, docker-daemon:NAME, docker-archive:FILE, oci:DIR[:TAG] or oci-archive:FILE"

func splitTransport(text string) (t transport, rest string, err error) {
	rest = text
	for _, known := range transports {
		if after, ok := strings.CutPrefix(text, string(known)); ok {
			t = known
			rest = after
		}
	}
	if rest == "" {
		return t, rest, fault.WithHint(fmt.Errorf("%q names no image", text), nameHint)
	}
	if t == bare && !exists(text) {
		err = rejectMistypedTransport(text)
	}
	return t, rest, err
}

// rejectMistypedTransport catches what would else be looked up in a registry as NAME:TAG.
func rejectMistypedTransport(text string) error {
	prefix, _, ok := strings.Cut(text, ":")
	unknown := fmt.Errorf("%q is not a known transport", prefix+":")
	for _, known := range []transport{inEngine, dockerArchive, ociArchive} {
		if ok && levenshtein.ComputeDistance(prefix+":", string(known)) <= 2 {
			return fault.WithHint(unknown, "did you mean %s?", known)
		}
	}
	switch {
	case strings.HasPrefix(text, "http://"), strings.HasPrefix(text, "https://"):
		return fault.WithHint(unknown, "write docker:// in its place")
	case ok && prefix == "containers-storage":
		return fault.WithHint(unknown, "start podman's socket and use docker-daemon:, or pipe podman save to -")
	}
	return nil
}

// splitPath splits PATH[:REF]. A colon belongs to the path where the file system shows that it does.
func splitPath(text string) (path, ref string) {
	if exists(text) {
		return text, ""
	}
	start := 0
	for i := range len(text) {
		if os.IsPathSeparator(text[i]) && exists(text[:i+1]) {
			start = i + 1
		}
	}
	base, ref, _ := strings.Cut(text[start:], ":")
	return text[:start] + base, ref
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

var (
	// pathLike matches what is surely meant as a file, and must not be looked up in a registry.
	pathLike = regexp.MustCompile(`^[./~\\]|^[A-Za-z]:[\\/]|/$|^[^:@]*\.(tar|tgz|gz|zst|oci|json|ya?ml|[dD]ockerfile)$|(^|/)(Docker|Container)file[^/:]*$`)
	imageID  = regexp.MustCompile(`^(sha256:[0-9a-f]{4,64}|[0-9a-f]{64})$`)
	hasLogin = regexp.MustCompile(`^(\w+://)?[^/]*:[^/]*@[^/]*/`)
	// layoutRef is the grammar of a tag in the OCI image specification.
	layoutRef = regexp.MustCompile(`^\w[\w.:@+/-]*$`)
	// repositoryPath is the grammar of the distribution specification.
	repositoryPath = regexp.MustCompile(`^[a-z0-9]+((\.|__?|-+|/)[a-z0-9]+)*$`)
	tagSyntax      = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
)

func parseReference(text string) (name.Reference, error) {
	if hasLogin.MatchString(text) {
		return nil, fault.WithHint(errors.New("an image name cannot hold a login"), "run docker login, and name the image without it")
	}
	ref, err := name.ParseReference(text)
	if err == nil && repositoryPath.MatchString(ref.Context().RepositoryStr()) && !strings.HasSuffix(text, ":") {
		if tag, ok := ref.(name.Tag); !ok || tagSyntax.MatchString(tag.TagStr()) {
			return ref, nil
		}
	}
	return nil, fault.WithHint(fmt.Errorf("%q is not a valid image name", text), nameHint)
}

// parseTag reads the name of an output, and spells out the tag that it implies.
func parseTag(text string) (name.Tag, error) {
	ref, err := parseReference(text)
	if err != nil {
		return name.Tag{}, err
	}
	if _, ok := ref.(name.Tag); !ok || imageID.MatchString(text) {
		return name.Tag{}, fault.WithHint(fmt.Errorf("%q names a digest, which an output cannot choose", text), "name a tag")
	}
	return name.NewTag(withTag(text))
}

func hasTag(text string) bool { return strings.LastIndex(text, ":") > strings.LastIndex(text, "/") }

func withTag(text string) string {
	if hasTag(text) {
		return text
	}
	return text + ":" + name.DefaultTag
}

// tagOf returns NAME:TAG for a valid image name, or "" if it has a digest in place of a tag.
func tagOf(text string) string {
	text, _, pinned := strings.Cut(text, "@")
	if pinned && !hasTag(text) {
		return ""
	}
	return withTag(text)
}
