package dockerfile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/dockerfile/machine"
	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
)

// A Sketch is the image that a Dockerfile would give, as far as that can be told.
type Sketch struct {
	Image *inspect.Image
	// Artifact is what Image was loaded from.
	Artifact v1.Image
	// Documents holds the secrets in the instructions themselves.
	Documents []inspect.Document
	// Notes say what the sketch lacks.
	Notes []string

	final *stage
	// layers lie on those of the opened base.
	layers  []sketchLayer
	history []v1.History
}

// A sketchLayer holds the changes of the instruction from one line to another.
type sketchLayer struct {
	content     []byte
	first, last int
}

// A builder holds what all stages share.
type builder struct {
	*File
	// base is nil unless it was opened.
	base    *inspect.Image
	context *buildContext
	// started holds the stages that files are taken from. One that is still being played is nil.
	started map[int]*stage
}

// Options say how a sketch is read.
type Options struct {
	// Base is the image that [File.Base] names. If it is nil, a stock system stands in.
	Base *inspect.Image
	// User is an account that the image must have.
	User string
	// Launch, if set, starts the image, which must so have the accounts and groups that it names.
	Launch *launch.Container
	Store  *layer.Store
	Limits limit.Set
}

// OpenBase returns the options with the one platform of an image that a build would take.
func (f *File) OpenBase(
	ctx context.Context, artifact oci.Artifact, wanted *v1.Platform, o Options, progress layer.Progress,
) (_ Options, platform string, err error) {
	wanted = cmp.Or(wanted, f.Platform)
	contents, err := oci.Walk(artifact, wanted, o.Limits)
	if err == nil && wanted == nil && len(contents.Images) > 1 {
		contents, err = oci.Walk(artifact, HostPlatform(), o.Limits)
	}
	if err != nil {
		return o, "", err
	}
	o.Base, err = inspect.Load(ctx, contents.Images[0].Image, o.Store, o.Limits, progress)
	return o, contents.Images[0].Platform.String(), err
}

// Sketch plays the final stage.
func (f *File) Sketch(ctx context.Context, o Options) (*Sketch, error) {
	files, err := f.openContext()
	if err != nil {
		return nil, err
	}
	defer files.root.Close()
	var s *Sketch
	err = o.Base.RunUntilLoaded(ctx, func() error {
		s = &Sketch{}
		return s.play(ctx, &builder{File: f, base: o.Base, context: files, started: map[int]*stage{f.final: nil}}, o)
	})
	if err != nil {
		return nil, err
	}
	s.Artifact, err = s.assemble()
	if err != nil {
		return nil, err
	}
	s.Image, err = inspect.Load(ctx, s.Artifact, o.Store, o.Limits, nil)
	if err != nil {
		return nil, err
	}
	// What the instructions add to the config is in Documents, with its line.
	s.Image.RawConfig = []byte("{}")
	s.Image.RawManifest = []byte("{}")
	if o.Base != nil {
		s.Image.RawConfig = o.Base.RawConfig
		s.Image.RawManifest = o.Base.RawManifest
	}
	s.noteGaps()
	return s, nil
}

// rootImage matches Docker's official images and the distributions' own, which set no user.
var rootImage = regexp.MustCompile(`^((docker\.io/)?library/|docker\.io/)?` +
	`(almalinux|alpine|amazonlinux|archlinux|bash|buildpack-deps|` +
	`busybox|centos|debian|docker|eclipse-temurin|fedora|gcc|golang|maven|node|` +
	`openjdk|oraclelinux|php|python|rockylinux|ruby|rust|ubuntu)([:@]|$)|` +
	`^registry\.(access\.)?redhat\.(com|io)/ubi\d+(/ubi)?(-minimal|-micro|-init)?([:@]|$)`)

func (b *builder) newStage(index int) *stage {
	chain := b.ancestry(index)
	s := &stage{builder: b, vars: variables{}, labelLines: map[string]int{}, startsAsRoot: true}
	switch name := chain[0].BaseName; {
	case name == "scratch":
		s.Machine = machine.New(nil)
	case name == b.Base && b.base != nil:
		s.Machine = machine.New(b.base.Tree)
		s.config = *b.base.Config.DeepCopy()
	default:
		var commands strings.Builder
		for _, st := range chain {
			for _, c := range st.Commands {
				if run, ok := c.(*instructions.RunCommand); ok {
					commands.WriteString(scriptOf(run) + "\n")
				}
			}
		}
		s.Machine = machine.StandIn(name, commands.String())
		s.startsAsRoot = rootImage.MatchString(name)
	}
	if s.config.Labels == nil {
		s.config.Labels = map[string]string{}
	}
	for _, dir := range slices.Sorted(maps.Keys(s.config.Volumes)) {
		s.volumes = append(s.volumes, volume{dir: dir})
	}
	for _, pair := range s.config.Env {
		name, value, _ := strings.Cut(pair, "=")
		s.vars[name] = value
	}
	return s
}

func (s *Sketch) play(ctx context.Context, b *builder, o Options) error {
	final := b.newStage(b.final)
	s.final = final
	final.played = func(c instructions.Command) error {
		s.record(c)
		return s.commit(lineOf(c), lastLineOf(c))
	}
	if err := s.commit(0, 0); err != nil {
		return err
	}
	if err := final.playAll(ctx, b.ancestry(b.final)); err != nil {
		return err
	}
	final.AssumeGrantedPrograms()
	// An account that is named but never made comes from the base or from a script.
	final.Now = memfs.Origin{Line: final.userLine}
	final.config.User = final.UserSpec(final.config.User)
	if label, err := devcontainer.ParseLabel(final.config.Labels[devcontainer.LabelName]); err == nil {
		final.UserSpec(label.RemoteUser.Value)
		final.UserSpec(label.User.Value)
	}
	if b.base == nil {
		final.UserSpec(o.User)
	}
	if c := o.Launch; c != nil {
		final.UserSpec(c.RemoteUser.Value)
		final.UserSpec(c.StartsAs().Value)
		for _, group := range c.GroupAdd {
			final.AssumeGroup(group.Value)
		}
	}
	return s.commit(0, 0)
}

func (s *Sketch) commit(first, last int) error {
	content, err := s.final.Commit()
	if err != nil {
		return invalid(first, err)
	}
	if content != nil {
		s.layers = append(s.layers, sketchLayer{content, first, last})
		s.history = append(s.history, v1.History{})
	}
	return nil
}

// assemble returns the base with the sketched layers and config.
func (s *Sketch) assemble() (v1.Image, error) {
	config := v1.ConfigFile{OS: "linux", Config: s.final.config}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1}
	var layers []v1.Layer
	add := func(blob layer.Blob) {
		layers = append(layers, blob.Source)
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, blob.DiffID)
		desc := v1.Descriptor{MediaType: types.OCILayer, Digest: blob.Digest, Size: blob.Size}
		manifest.Layers = append(manifest.Layers, desc)
	}
	if base := s.final.base; base != nil {
		config.History = base.History
		for _, l := range base.Layers {
			add(l.Blob)
		}
	}
	config.History = slices.Concat(config.History, s.history)
	for _, l := range s.layers {
		desc := v1.Descriptor{MediaType: types.OCIUncompressedLayer, Digest: oci.Digest(l.content), Size: int64(len(l.content))}
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(l.content)), nil }
		add(layer.Blob{Source: oci.NewLayer(desc, desc.Digest, open), Digest: desc.Digest, DiffID: desc.Digest, Size: desc.Size})
	}
	rawConfig, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	manifest.Config = v1.Descriptor{MediaType: types.OCIConfigJSON, Digest: oci.Digest(rawConfig), Size: int64(len(rawConfig))}
	rawManifest, err := json.Marshal(manifest)
	if err != nil {
		return nil, err
	}
	return oci.NewImage(rawManifest, rawConfig, layers)
}

func (s *Sketch) noteGaps() {
	final := s.final
	if final.base == nil && final.Base != "" {
		s.note("the base image %s was not opened", final.Base)
	}
	var unfollowed []int
	for _, d := range final.Doubts {
		unfollowed = append(unfollowed, d.At.Line)
	}
	if len(unfollowed) > 0 {
		s.note("not followed: some of what %s", doing(unfollowed, "does", "do"))
	}
	if lines := final.context.missing; len(lines) > 0 {
		s.note("not in the build context %s: what %s; name another with --context", final.Context, doing(lines, "copies", "copy"))
	}
	if final.context.partial {
		s.note("some files of the build context were not read: they are unreadable, too large or too many")
	}
}

func (s *Sketch) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// doing returns a clause such as "lines 3, 7 copy".
func doing(lines []int, one, many string) string {
	numbers := strings.ReplaceAll(strings.Trim(fmt.Sprint(slices.Sorted(slices.Values(lines))), "[]"), " ", ", ")
	if len(lines) == 1 {
		return "line " + numbers + " " + one
	}
	return "lines " + numbers + " " + many
}
