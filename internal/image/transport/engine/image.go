package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	moby "github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/oci"
)

// An Image is what the engine says of one. Its config is not among that, since the engine's
// account of it is lossy.
type Image struct {
	ID       string
	RepoTags []string
	// Revision changes when the engine gains or loses a platform of the index that ID names.
	Revision string
	// Likeness tells the image from most others by its layers and its time, and says nothing of its settings.
	Likeness string
}

// Image looks up a valid image name or ID.
func (c *Client) Image(ctx context.Context, name string) (Image, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	image, err := c.api.ImageInspect(ctx, name)
	err = explain(err)
	if errors.Is(err, ErrNotFound) {
		err = fault.WithHint(fmt.Errorf("image %s is %w", name, err), "see docker image ls, or name a registry's image with docker://")
	}
	return Image{
		ID: image.ID, RepoTags: image.RepoTags, Revision: fmt.Sprint(image.Size, image.Metadata.LastTagTime.UnixNano()),
		Likeness: fmt.Sprint(image.RootFS.Layers, image.Created),
	}, err
}

// Texts returns each string of an image's settings and history, always in the same order.
func (c *Client) Texts(ctx context.Context, id string) ([]string, error) {
	var record struct{ Config, ContainerConfig any }
	var history []struct{ CreatedBy, Comment string }
	read := func(suffix string, into any) error {
		raw, err := c.get(ctx, "/images/"+url.PathEscape(id)+suffix)
		if err != nil {
			return err
		}
		return json.Unmarshal(raw, into)
	}
	if err := read("/json", &record); err != nil {
		return nil, err
	}
	_ = read("/history", &history) // Podman has none for an image whose steps have no time.
	texts := appendTexts(nil, []any{record.Config, record.ContainerConfig})
	for _, step := range history {
		texts = append(texts, step.CreatedBy, step.Comment)
	}
	return texts, nil
}

func appendTexts(texts []string, value any) []string {
	switch value := value.(type) {
	case string:
		return append(texts, value)
	case []any:
		for _, item := range value {
			texts = appendTexts(texts, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			texts = appendTexts(texts, value[key])
		}
	}
	return texts
}

// Save streams the archive of one image.
func (c *Client) Save(ctx context.Context, id string) (io.ReadCloser, error) {
	archive, err := c.api.ImageSave(ctx, []string{id})
	return archive, explain(err)
}

// Load feeds the engine the archive that write produces. An engine that has all of it sets the tag
// whatever the client does, so from then on the outcome is awaited even if ctx ends.
func (c *Client) Load(ctx context.Context, write func(io.Writer) error) error {
	sending, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	commit := context.AfterFunc(ctx, abort)
	defer commit()
	r, w := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(w)
		if err == nil {
			commit()
		}
		w.CloseWithError(err)
		written <- err
	}()
	progress, err := c.api.ImageLoad(sending, r, moby.ImageLoadWithQuiet(true))
	err = explain(err)
	if err == nil {
		err = readProgress(progress)
		progress.Close()
	}
	r.Close()
	if failed := <-written; failed != nil && (err == nil || !errors.Is(failed, io.ErrClosedPipe)) {
		return failed
	}
	return err
}

// readProgress finds the errors that an engine reports after it has answered 200.
func readProgress(r io.Reader) error {
	for decoder := json.NewDecoder(io.LimitReader(r, maxAnswer)); ; {
		var message struct {
			Stream, Error string
			ErrorDetail   struct{ Message string }
		}
		switch err := decoder.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fault.WithHint(fmt.Errorf("the engine's answer broke off: %w", err), "see the engine's log")
		case message.ErrorDetail.Message != "":
			return refused(message.ErrorDetail.Message)
		case message.Error != "":
			return refused(message.Error)
		case strings.HasPrefix(message.Stream, "Error unpacking image"): // From the containerd store.
			return refused(message.Stream)
		}
	}
}

// Platform returns the platform that the engine runs.
func (c *Client) Platform(ctx context.Context) (*v1.Platform, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	version, err := c.api.ServerVersion(ctx, moby.ServerVersionOptions{})
	if err != nil {
		return nil, explain(err)
	}
	return oci.ParsePlatform(version.Os + "/" + version.Arch)
}

// ReadsZstd says whether the engine is known to load zstd layers, as Docker does from 23.0.
func (c *Client) ReadsZstd() bool { return versions.GreaterThan(c.api.ClientVersion(), "1.41") }

// ReusesLayers says whether the engine is known to load an archive without looking in it for the
// layers that it has. The drivers are those of Docker, of its containerd store, and of podman.
func (c *Client) ReusesLayers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	system, err := c.api.Info(ctx, moby.InfoOptions{})
	return err == nil && slices.Contains([]string{"overlay2", "overlayfs", "overlay"}, system.Info.Driver)
}
