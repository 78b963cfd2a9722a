package userfile

import (
	"context"
	"io"
)

// Await returns what read does, or leaves it behind on an interrupt: a pipe blocks in calls that no context ends.
// The process may then exit at any point of read, so read must make nothing that has to be cleaned up.
func Await[T any](ctx context.Context, read func() (T, error)) (none T, err error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := read()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// Interruptible returns the bytes of stream, and fails when ctx ends even if stream is blocked. Only the
// blocked read is left behind, so the caller can clean up. Close does not close stream.
func Interruptible(ctx context.Context, stream io.Reader) io.ReadCloser {
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		// In large pieces, as each costs a switch of goroutine. The wrapper hides a WriteTo with small ones.
		_, err := io.CopyBuffer(w, struct{ io.Reader }{stream}, make([]byte, 1<<20))
		w.CloseWithError(err)
	}()
	return r
}
