package lint

import (
	"context"
	"errors"
)

// A Dockerfile is a parsed build recipe.
type Dockerfile struct{}

func (c checker) checkDockerfile(context.Context, Target) ([]Result, error) {
	return nil, errors.ErrUnsupported
}
