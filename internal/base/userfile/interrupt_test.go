package userfile

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestInterruptibleGivesTheBytesAndTheErrorOfItsStream(t *testing.T) {
	broken := errors.New("broken")
	stream := Interruptible(t.Context(), io.MultiReader(strings.NewReader("text"), iotest.ErrReader(broken)))
	defer stream.Close()
	got, err := io.ReadAll(stream)
	if string(got) != "text" || !errors.Is(err, broken) {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestInterruptibleFailsWhileItsStreamIsBlocked(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	blocked, writer := io.Pipe()
	defer writer.Close()
	stream := Interruptible(ctx, blocked)
	defer stream.Close()
	cancel()
	if _, err := io.ReadAll(stream); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
