package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/term"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/image/transport/archive"
	"github.com/imgharden/imgharden/internal/image/transport/blob"
	"github.com/imgharden/imgharden/internal/image/transport/engine"
	"github.com/imgharden/imgharden/internal/image/transport/registry"
)

const (
	fromEngine   = "local engine"
	fromRegistry = "registry"
)

// A Source is an image or index that was opened by name.
type Source struct {
	Artifact oci.Artifact
	// Origin says where it was found: "local engine", "registry", "OCI layout", "OCI archive" or "docker archive".
	Origin string
	// EngineID is its ID in the local engine, if it was found there.
	EngineID string

	// tag is NAME:TAG, if the source has one.
	tag string
	// refs are its names in the engine or the registry, and file is its directory or archive.
	refs    []name.Reference
	file    fs.FileInfo
	chosen  archive.Image
	closers []io.Closer
}

// Close frees what the source holds. Its layers cannot be read after that.
func (s *Source) Close() error {
	var errs []error
	for _, c := range slices.Backward(s.closers) {
		errs = append(errs, c.Close())
	}
	s.closers = nil
	return errors.Join(errs...)
}

// NeedsOutput reports whether the source has no tag to name a hardened image after.
func (s *Source) NeedsOutput() bool { return s.hardenedTag() == "" }

// Runnable reports whether an engine finds the image by its name, with no need to load it first.
func (s *Source) Runnable() bool { return s.Origin == fromEngine || s.Origin == fromRegistry }

// Open finds the image or index with this name. ctx also governs later reads of its parts.
func Open(ctx context.Context, name string, o Options) (*Source, error) {
	op := opener{Source: &Source{}, Options: o}
	var err error
	if o.ForeignLayers {
		op.foreign, err = registry.Foreign(ctx, o.registry())
		if err != nil {
			return nil, err
		}
	}
	err = op.open(ctx, name)
	if err != nil {
		op.Close()
		return nil, interruptedOr(ctx, err)
	}
	return op.Source, nil
}

// An opener fills in a Source.
type opener struct {
	*Source
	Options
	foreign blob.Opener
}

func (op opener) open(ctx context.Context, text string) error {
	transport, rest, err := splitTransport(text)
	if err != nil {
		return err
	}
	switch transport {
	case inRegistry:
		return op.pull(ctx, rest)
	case inEngine:
		return op.save(ctx, rest)
	case bare:
		return op.guess(ctx, rest)
	default:
		path, ref := splitPath(rest)
		return op.openPath(ctx, path, ref)
	}
}

// guess opens a name without a transport: as a path, else in the engine, else in a registry.
func (op opener) guess(ctx context.Context, text string) error {
	if text == "-" || IsImage(text) || pathLike.MatchString(text) {
		return op.openPath(ctx, text, "")
	}
	if imageID.MatchString(text) {
		return op.save(ctx, text)
	}
	info, statErr := os.Stat(text)
	if _, err := parseReference(text); err != nil {
		if statErr == nil {
			return op.openPath(ctx, text, "")
		}
		return err
	}
	client, err := engine.Connect(ctx)
	if err == nil {
		defer client.Close()
		// An engine that has the image and fails must not be covered by another image of that name.
		err = op.saveFrom(ctx, client, text)
		if !errors.Is(err, engine.ErrNotFound) {
			return err
		}
	}
	switch {
	case statErr == nil && !info.IsDir():
		return op.openPath(ctx, text, "")
	case statErr == nil:
		op.warn(fmt.Sprintf("the directory %s holds no image; looking for that name in the registry", text))
	case client == nil && !errors.Is(err, engine.ErrNoEngine) && ctx.Err() == nil:
		op.warn(fmt.Sprintf("%v; looking in the registry", err))
	}
	err = op.pull(ctx, text)
	if err != nil && client != nil {
		return fmt.Errorf("the local engine has no such image, and %w", err)
	}
	return err
}

func (op opener) pull(ctx context.Context, text string) error {
	ref, err := parseReference(text)
	if err != nil {
		return err
	}
	client, err := registry.Connect(ctx, ref.Context(), op.registry())
	if err != nil {
		return err
	}
	op.closers = append(op.closers, client)
	op.Origin = fromRegistry
	op.knownAs(text)
	op.Artifact, err = client.Pull(ctx, ref, op.foreign)
	return err
}

func (op opener) knownAs(text string) {
	op.tag = tagOf(text)
	if tag, err := name.NewTag(op.tag); err == nil {
		op.refs = append(op.refs, tag)
	}
}

func (op opener) save(ctx context.Context, text string) error {
	if _, err := parseReference(text); err != nil && !imageID.MatchString(text) {
		return err
	}
	client, err := engine.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	return op.saveFrom(ctx, client, text)
}

func (op opener) saveFrom(ctx context.Context, client *engine.Client, text string) error {
	image, err := client.Image(ctx, text)
	if err != nil {
		return err
	}
	// By its ID, since a name without a tag would save every tag, and a tag may move meanwhile.
	held := image
	held.ID = cmp.Or(image.ID, withTag(text))
	if err := op.load(ctx, client, held); err != nil {
		return err
	}
	op.Origin = fromEngine
	op.EngineID = image.ID
	isID := strings.HasPrefix(strings.TrimPrefix(image.ID, "sha256:"), strings.TrimPrefix(text, "sha256:"))
	if !slices.Contains(image.RepoTags, withTag(text)) && (isID || tagOf(text) == "") {
		for _, tag := range image.RepoTags {
			op.knownAs(tag)
		}
		op.tag = ""
		return nil
	}
	op.knownAs(text)
	return nil
}

func (op opener) openPath(ctx context.Context, path, ref string) error {
	opened, err := op.openArchive(ctx, path)
	if failed, ok := err.(*fs.PathError); ok { //nolint:errorlint // Only a failure on path itself.
		return fault.WithHint(fmt.Errorf("cannot open %s: %w", path, failed.Err), "check the path and its permissions")
	}
	if err != nil {
		return err
	}
	op.closers = append(op.closers, opened)
	op.chosen, err = opened.Image(ref, op.foreign)
	if err != nil {
		return err
	}
	op.Artifact = op.chosen.Artifact
	switch {
	case !op.chosen.IsLayout:
		op.Origin = "docker archive"
	case op.file != nil && op.file.IsDir():
		op.Origin = "OCI layout"
	default:
		op.Origin = "OCI archive"
	}
	// A layout's lone tag, such as v1, names no image that an engine could hold.
	for _, candidate := range slices.Concat([]string{ref}, op.chosen.Names) {
		if tag, err := parseTag(candidate); err == nil && hasTag(candidate) {
			op.tag = tag.String()
			break
		}
	}
	return nil
}

func (op opener) openArchive(ctx context.Context, path string) (_ *archive.Archive, err error) {
	if path == "-" {
		file, isFile := op.Stdin.(*os.File)
		if op.Stdin == nil || isFile && term.IsTerminal(int(file.Fd())) {
			return nil, fault.WithHint(errors.New("no archive is piped to standard input"), "run it like docker save IMAGE | imgharden check -")
		}
		if !isFile {
			return archive.OpenStream(ctx, op.Stdin, op.Limits)
		}
		op.file, _ = file.Stat()
		return archive.OpenFile(ctx, file, op.Limits)
	}
	op.file, err = os.Stat(path)
	if err != nil {
		return nil, err
	}
	if op.file.IsDir() {
		return archive.OpenDir(path, op.Limits)
	}
	file, err := userfile.Await(ctx, func() (*os.File, error) { return os.Open(path) }) // A named pipe waits for a writer.
	if err != nil {
		return nil, err
	}
	op.closers = append(op.closers, file)
	return archive.OpenFile(ctx, file, op.Limits)
}
