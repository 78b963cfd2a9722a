//go:build unix

package transport

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestInterruptEndsTheWaitForAPipesWriter(t *testing.T) {
	workIn(t)
	must.Do(syscall.Mkfifo("pipe", 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Open(ctx, "./pipe", Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	must.Get(os.OpenFile("pipe", os.O_RDWR, 0)).Close() // Lets the waiting call go.
}
