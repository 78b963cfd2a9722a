package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/imgharden/imgharden/internal/base/limit"
)

// attempts is how often a step is tried that gets no further.
const attempts = 5

// firstPause doubles with each attempt.
var firstPause = 500 * time.Millisecond

// isTransient says whether another attempt may go better. A host that cannot be dialled at all is
// more often mistyped than busy, and gets a quick error.
func isTransient(err error) bool {
	switch statusOf(err) {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case 0:
	default:
		return false
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Op == "read" || failed.Op == "write" || failed.Op == "readfrom"
	}
	// net/http does not export its errors for HTTP/2 and for a connection that was closed under it.
	text := err.Error()
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		strings.Contains(text, "stream error") || strings.Contains(text, "http2: ") || strings.Contains(text, "server closed")
}

// pause waits before the next attempt, for as long as the registry asks if it does.
func (w *wire) pause(ctx context.Context, attempt int, failure error) error {
	wait := firstPause << (attempt - 1)
	if r, ok := errors.AsType[*refusal](failure); ok {
		if asked, ok := retryAfter(r.header.Get("Retry-After"), time.Now()); ok {
			if err := w.limits.Check(limit.RetryAfter, asked); err != nil {
				return fmt.Errorf("the registry answered %d with a Retry-After of %d s: %w", r.status, asked, err)
			}
			wait = seconds(asked)
		}
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// retryAfter reads the header's two forms, as seconds.
func retryAfter(value string, now time.Time) (int64, bool) {
	if n, err := strconv.ParseInt(value, 10, 64); n >= 0 && (err == nil || errors.Is(err, strconv.ErrRange)) {
		return n, true
	}
	when, err := http.ParseTime(value)
	return max(0, int64(math.Ceil(when.Sub(now).Seconds()))), err == nil
}

func seconds(n int64) time.Duration { return time.Duration(min(n, math.MaxInt32)) * time.Second }
