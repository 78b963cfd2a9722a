package engine

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// An Identity says what an engine is, and where.
type Identity struct {
	Podman bool
	// Remote is set unless it listens on a socket or pipe of this machine.
	Remote bool
}

// pingTime is short, since a launch is judged whether or not its engine runs.
const pingTime = 5 * time.Second

// Identify describes the engine that docker would call. A remote one is asked only if askRemote is set,
// and one that gives no answer is known by its address. A context that cannot be read counts as remote.
func Identify(ctx context.Context, choice Choice, askRemote bool) Identity {
	chosen, err := configured(choice)
	if err != nil {
		return Identity{Remote: true}
	}
	candidates := existing(usualSockets())
	if chosen != nil {
		candidates = []endpoint{*chosen}
	}
	for _, e := range candidates {
		if e.isRemote() && !askRemote {
			break
		}
		if header, err := e.ping(ctx); err == nil {
			return Identity{Podman: header.Get("Libpod-API-Version") != "", Remote: e.isRemote()}
		}
	}
	if len(candidates) == 0 {
		return Identity{}
	}
	return Identity{Podman: strings.Contains(candidates[0].host, "podman"), Remote: candidates[0].isRemote()}
}

func (e endpoint) isRemote() bool {
	return !strings.HasPrefix(e.host, "unix:") && !strings.HasPrefix(e.host, "npipe:")
}

// ping returns the headers of the engine's answer, which Moby's client keeps to itself.
func (e endpoint) ping(ctx context.Context) (http.Header, error) {
	c, err := e.client(newestAPI)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, pingTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(c.base, "/v"+newestAPI)+"/_ping", nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	return response.Header, response.Body.Close()
}
