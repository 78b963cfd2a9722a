package dockerfile

import (
	"context"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint/edit"
)

// RepairOptions hold what the command brings to the repair of a Dockerfile, and the library lacks.
type RepairOptions struct {
	// Launches are all that build the Dockerfile. No repair may break the start-up of one.
	Launches []*launch.Container
	// Spell returns the instructions that make edits to an image. Without it, the base is not repaired.
	Spell func(ctx context.Context, image v1.Image, edits []edit.Edit) (string, error)
	// Single stops at the first finding that has a repair. Each changes what the next must weigh.
	Single bool
	// Withheld, if set, says why no line may change.
	Withheld string
}

// A Handle lets a public type carry [RepairOptions] without showing them: embed it under an unexported alias.
type Handle struct{ options RepairOptions }

func (h *Handle) handle() *Handle { return h }

// RepairOptionsOf returns those in a value that embeds a [Handle], such as a *lint.Dockerfile.
func RepairOptionsOf(holder interface{ handle() *Handle }) *RepairOptions {
	return &holder.handle().options
}
