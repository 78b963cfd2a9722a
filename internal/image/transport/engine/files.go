package engine

import (
	"context"
	"io"

	"github.com/moby/moby/api/types/container"
	moby "github.com/moby/moby/client"
)

// Changes lists the paths in a container that were added, changed or deleted, in no order.
func (c *Client) Changes(ctx context.Context, id string) (changed, deleted []string, err error) {
	diff, err := c.api.ContainerDiff(ctx, id, moby.ContainerDiffOptions{})
	for _, change := range diff.Changes {
		if change.Kind == container.ChangeDelete {
			deleted = append(deleted, change.Path)
		} else {
			changed = append(changed, change.Path)
		}
	}
	return changed, deleted, explain(err)
}

// Archive streams a tar of a path in a container, with all that is below it. The names start with
// the path's last element. Podman gives every entry to the container's user.
func (c *Client) Archive(ctx context.Context, id, path string) (io.ReadCloser, error) {
	archive, err := c.api.CopyFromContainer(ctx, id, moby.CopyFromContainerOptions{SourcePath: path})
	return archive.Content, explain(err)
}

// Export streams a tar of a container's root file system, without its mounts.
func (c *Client) Export(ctx context.Context, id string) (io.ReadCloser, error) {
	archive, err := c.api.ContainerExport(ctx, id, moby.ContainerExportOptions{})
	return archive, explain(err)
}
