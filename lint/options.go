package lint

import (
	"cmp"
	"fmt"
	"path"
	"strconv"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/layer"
	"github.com/imgharden/imgharden/internal/inspect"
)

// Options adjust a check. The zero value is ready to use.
type Options struct {
	// FailOn is the gate. The default is [Medium].
	FailOn Severity
	// Strict also fails a target unless its verdict is [Verdict.Closed]. No ignore lifts that.
	Strict bool
	// User is the agent's account. The default comes from the launch, the devcontainer label or the config.
	User string
	// Deny lists what the agent must not have: sudo, web, mcp, bypass, hooks, override, peers, egress,
	// host, or all, which stands for each but host.
	Deny []string
	// Protect lists further paths in the image that must be as closed as a policy.
	Protect []string
	// Platform chooses one platform of an index. The default is every platform.
	Platform *v1.Platform
	// Limits overrides the bounds on hostile input, by name.
	Limits map[string]int64
	// Ignore, if set, is asked about each finding, and returns nil unless it is accepted.
	Ignore func(Finding) *Ignored
	// RepairFiles gives a finding in a launch file a Fix, where one is known. It only proposes the edit.
	RepairFiles bool
	// Launches are further ways in which the image is started. They are not judged, but their commands
	// count as start-up for a Fix, which so keeps what they need.
	Launches []*Launch
	// Cache shares the work on layers between checks.
	Cache *Cache
	// Progress, if set, is told of each layer that has to be read. It returns the function that is
	// told of the bytes as they come. Both are called from several goroutines.
	Progress func(layer v1.Hash, size int64) (advance func(bytes int))
}

func (o Options) gate() Severity { return cmp.Or(o.FailOn, Medium) }

func (o Options) settings() (inspect.Settings, error) {
	s := inspect.Settings{User: o.User, Limits: limit.Set{}}
	if !o.gate().valid() {
		return s, fmt.Errorf("%v is no gate", o.FailOn)
	}
	for text, value := range o.Limits {
		name, value, err := limit.Parse(text, strconv.FormatInt(value, 10))
		if err != nil {
			return s, err
		}
		s.Limits[name] = value
	}
	for _, name := range o.Protect {
		if !path.IsAbs(name) {
			return s, fault.WithHint(fmt.Errorf("cannot protect %q", name), "give an absolute path inside the image")
		}
		s.Protect = append(s.Protect, path.Clean(name))
	}
	var err error
	s.Deny, err = agent.ParseDenials(o.Deny...)
	return s, err
}

type storeHandle = layer.Handle

// A Cache keeps what was learnt about layers, so that each is read once. It is safe for
// concurrent use, also by several processes.
type Cache struct{ storeHandle }

// NewCache returns a cache in memory that is also kept in dir, unless dir is empty or others can
// write to it. What is kept there holds no secret and no password hash.
func NewCache(dir string) *Cache { return &Cache{layer.NewHandle(layer.NewStore(dir))} }
