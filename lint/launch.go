package lint

import "github.com/imgharden/imgharden/internal/inspect"

// A Launch is one way to start an image.
type Launch struct{ launch *inspect.Launch }

func (l *Launch) facts() *inspect.Launch {
	if l == nil {
		return nil
	}
	return l.launch
}
