package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport/archive"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/internal/image/transport/registry"
)

// A Destination is a place to write an image to.
type Destination struct {
	transport transport
	// tag names the image in an engine or a registry; path and ref do so in a file.
	tag       name.Tag
	path, ref string
	source    *Source
	options   Options
	client    *registry.Client
	early     *archive.EarlyCopies
}

var errOverwrite = fault.WithHint(errors.New("the output would overwrite the source"), "choose another --output: the source is never changed")

// ParseDestination reads the name of an output. The empty name is the source's NAME:TAG-hardened in
// the local engine. It refuses the source itself, and a path that cannot be written.
func ParseDestination(name string, source *Source, o Options) (*Destination, error) {
	source = cmp.Or(source, &Source{})
	if name == "" {
		name = source.hardenedTag()
		if name == "" {
			return nil, fault.WithHint(errors.New("the source has no tag to name the result after"),
				"pass --output, such as --output agent:hardened or --output oci:hardened")
		}
		name = string(inEngine) + name
	}
	transport, rest, err := splitTransport(name)
	if err != nil {
		return nil, err
	}
	if rest == "-" {
		return nil, fault.WithHint(errors.New("standard output carries the report, and cannot take the image"), "write a file with --output docker-archive:FILE")
	}
	d := &Destination{transport: cmp.Or(transport, inEngine), source: source, options: o}
	switch {
	case transport == bare && pathLike.MatchString(rest):
		err = fault.WithHint(fmt.Errorf("the output %q looks like a path, but a bare name means the local engine", rest),
			"write docker-archive:%s, oci-archive:%[1]s or oci:%[1]s", rest)
	case d.isFile():
		err = d.parsePath(rest)
	default:
		err = d.parseTag(rest)
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (s *Source) hardenedTag() string {
	if tag, err := parseTag(s.tag + "-hardened"); err == nil && s.tag != "" {
		return tag.String()
	}
	return ""
}

// MayDropAnnotations reports whether the destination may keep an image in Docker's older format, which has none.
func (d *Destination) MayDropAnnotations() bool {
	return d.transport == inEngine || d.transport == dockerArchive
}

func (d *Destination) isFile() bool { return d.transport != inEngine && d.transport != inRegistry }

func (d *Destination) parseTag(text string) (err error) {
	d.tag, err = parseTag(text)
	if err != nil {
		return err
	}
	samePlace := d.transport == inEngine && d.source.Origin == fromEngine || d.transport == inRegistry && d.source.Origin == fromRegistry
	if samePlace && slices.ContainsFunc(d.source.refs, d.isNamed) {
		return errOverwrite
	}
	return nil
}

func (d *Destination) isNamed(ref name.Reference) bool {
	return registry.SameRegistry(ref.Context().Registry, d.tag.Registry) &&
		ref.Context().RepositoryStr() == d.tag.RepositoryStr() && ref.Identifier() == d.tag.TagStr()
}

func (d *Destination) parsePath(text string) error {
	d.path, d.ref = splitPath(text)
	switch {
	case d.path == "":
		return fault.WithHint(fmt.Errorf("%q names no file", text), nameHint)
	case d.ref == "":
	case d.transport == dockerArchive:
		tag, err := parseTag(d.ref)
		if err != nil {
			return err
		}
		d.ref = tag.String()
	case !layoutRef.MatchString(d.ref):
		return fault.WithHint(fmt.Errorf("%q is not a valid tag", d.ref), "use letters, digits, dots and dashes")
	}
	if d.touchesSource() {
		return errOverwrite
	}
	if d.transport == ociLayout {
		return archive.CheckLayout(d.path, d.ref, d.options.Limits)
	}
	return archive.CheckFile(d.path)
}

// touchesSource compares files, not names, so that no link or spelling gets past it.
func (d *Destination) touchesSource() bool {
	isSource := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && d.source.file != nil && os.SameFile(info, d.source.file)
	}
	path := archive.Resolve(d.path)
	if isSource(path) {
		return d.transport != ociLayout || !d.source.chosen.IsLayout || d.source.chosen.Replaces(d.ref)
	}
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if isSource(parent) {
			// A new neighbour of index.json does no harm, as when the layout is the working directory.
			return slices.Contains([]string{"blobs", "index.json", "oci-layout", "manifest.json"}, filepath.Base(path)) ||
				!d.source.chosen.IsLayout && exists(path)
		}
	}
	return false
}

// String returns the name under which the output can be opened.
func (d *Destination) String() string {
	switch {
	case d.transport == inEngine:
		return d.tag.String()
	case d.transport == inRegistry:
		return string(inRegistry) + d.tag.String()
	case d.ref == "":
		return string(d.transport) + d.path
	default:
		return string(d.transport) + d.path + ":" + d.ref
	}
}

// Platform returns the one platform that the destination takes, or nil if it takes them all.
// An engine takes its own, unless the user or a source with a single image names another.
// An engine or a registry that is out of reach, or refuses the login, fails here, before any work.
func (d *Destination) Platform(ctx context.Context) (*v1.Platform, error) {
	if d.isFile() {
		return nil, nil
	}
	if d.transport == inRegistry {
		client, err := d.connect(ctx)
		if err != nil {
			return nil, err
		}
		defer client.Close()
		return nil, client.CheckLogin(ctx)
	}
	client, err := engine.Connect(ctx)
	if err != nil {
		return nil, needsEngine(err)
	}
	defer client.Close()
	return d.enginePlatform(ctx, client, d.source.Artifact)
}

// connect keeps its client, so that a credential helper is asked once.
func (d *Destination) connect(ctx context.Context) (_ *registry.Client, err error) {
	if d.client == nil {
		d.client, err = registry.Connect(ctx, d.tag.Context(), d.options.registry())
	}
	return d.client, err
}

func (d *Destination) enginePlatform(ctx context.Context, client *engine.Client, a oci.Artifact) (*v1.Platform, error) {
	if d.options.Platform != nil {
		return d.options.Platform, nil
	}
	own, err := client.Platform(ctx)
	if err != nil || a == nil {
		return own, err
	}
	if _, err := oci.Walk(a, own, d.options.Limits); err != nil {
		if all, err := oci.Walk(a, nil, d.options.Limits); err == nil && len(all.Images) == 1 {
			return &all.Images[0].Platform, nil
		}
	}
	return own, nil
}

// needsEngine replaces the hint for a reader with one for a writer.
func needsEngine(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return fault.WithHint(errors.New(err.Error()), "start the engine or set DOCKER_HOST, or write elsewhere with --output oci:DIR, docker-archive:FILE or docker://NAME")
}
