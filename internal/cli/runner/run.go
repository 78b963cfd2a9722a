package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/cli/sandbox"
	"github.com/imgharden/imgharden/internal/launch"
)

// runLabel marks all that is made for one run alone.
const runLabel = "imgharden.run"

// A Run is one start of an agent.
type Run struct {
	sandbox.Plan
	Engine *Engine
	// Progress shows what the engine says while it pulls or builds, and Warn one line to the user.
	Progress io.Writer
	Warn     func(text string)
}

// Start runs the agent on this process's standard streams, and returns its exit code. Only its
// volumes outlast it.
func (r Run) Start(ctx context.Context) (code int, err error) {
	checkout := CheckoutOf(r.Checkout)
	lock, err := checkout.lock(r.Name)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	if err := r.refuseSecondStart(ctx); err != nil {
		return 0, err
	}
	// An earlier run may have been killed.
	if err := r.clear(ctx); err != nil {
		return 0, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		r.nameRefusedHosts(ctx)
		if err := r.clear(ctx); err != nil {
			r.Warn("the next run clears up what this one left: " + err.Error())
		}
	}()
	if err := r.provideImages(ctx); err != nil {
		return 0, err
	}
	if err := r.fillVolumes(ctx, checkout); err != nil {
		return 0, err
	}
	flags, err := r.startProxy(ctx)
	if err != nil {
		return 0, err
	}
	return r.attach(ctx, flags)
}

func (r Run) label() string { return "--label=" + runLabel + "=" + r.ID }

func (r Run) filter() string { return "--filter=label=" + runLabel + "=" + r.ID }

// refuseSecondStart finds an agent that compose started, or whose run command was killed.
func (r Run) refuseSecondStart(ctx context.Context) error {
	users, err := r.Engine.users(ctx, r.Volumes, false)
	if err != nil || len(users) == 0 {
		return err
	}
	return fault.WithHint(alreadyRuns(r.Name), "end it with %s stop %s", r.Engine.program, strings.Join(users, " "))
}

func (r Run) clear(ctx context.Context) error {
	for _, kind := range []struct{ list, remove string }{
		{"ps --all", "rm --force --volumes"}, {"network ls", "network rm"}, {"volume ls", "volume rm"},
	} {
		if err := r.removeAll(ctx, strings.Fields(kind.list), strings.Fields(kind.remove)); err != nil {
			return err
		}
	}
	return nil
}

// removeAll asks what is left after a failure, since podman reports some although it did the work.
func (r Run) removeAll(ctx context.Context, list, remove []string) error {
	const attempts = 2
	var failure error
	for attempt := 0; ; attempt++ {
		ids, err := r.Engine.list(ctx, append(list, "--quiet", r.filter())...)
		if err != nil || len(ids) == 0 {
			return err
		}
		if attempt == attempts {
			return failure
		}
		_, failure = r.Engine.do(ctx, nil, append(remove, ids...)...)
		if failure == nil {
			return nil
		}
	}
}

func (r Run) provideImages(ctx context.Context) error {
	show := func(stdin string, args ...string) error {
		cmd := exec.CommandContext(ctx, r.Engine.program, args...)
		cmd.Stdin = strings.NewReader(stdin)
		cmd.Stdout = r.Progress
		cmd.Stderr = r.Progress
		return cmd.Run()
	}
	for _, c := range []*launch.Container{r.Agent, r.Proxy} {
		switch {
		case c == nil || r.Engine.has(ctx, "image", c.Image.Value):
		case c.Image.Value == sandbox.RunProxyImage:
			if err := show(sandbox.ProxyDockerfile, "build", "--tag", sandbox.RunProxyImage, "-"); err != nil {
				return fault.WithHint(errors.New("the proxy could not be built"),
					"name an image that has tinyproxy with --proxy-image, or give the agent no network with --deny egress")
			}
		case strings.HasPrefix(c.Image.Value, "sha256:"):
			return fault.WithHint(errors.New("the engine does not have the image"), "load it with %s load", r.Engine.program)
		default:
			args := []string{"pull", c.Image.Value}
			if c.Platform != "" {
				args = append(args, "--platform", c.Platform)
			}
			if err := show("", args...); err != nil {
				return fmt.Errorf("%s could not be pulled", c.Image.Value)
			}
		}
	}
	return nil
}

// startProxy returns the flags with which the agent finds it. Not every engine resolves names on an internal network.
func (r Run) startProxy(ctx context.Context) (flags []string, err error) {
	if r.Proxy == nil {
		return nil, nil
	}
	e := r.Engine
	name := r.ID + "-proxy"
	inside := r.Proxy.Networks[0].Name
	outside := r.Proxy.Networks[1].Name
	if !e.has(ctx, "network", outside) {
		// Another run may have made it meanwhile.
		if _, err := e.do(ctx, nil, "network", "create", outside); err != nil && !e.has(ctx, "network", outside) {
			return nil, err
		}
	}
	create := []string{"network", "create", "--internal", r.label(), inside}
	if e.program == "podman" {
		create = append(create, "--disable-dns")
	}
	if e.Podman {
		r.Warn("under podman the agent can still reach the host's own services, at its network's gateway")
	} else {
		create = append(create, "--opt", launch.HideHostOption+"=true")
	}
	if _, err := e.do(ctx, nil, create...); err != nil {
		return nil, err
	}
	// It takes its resolver and its route from the network that it is created on.
	onOutside := *r.Proxy
	onOutside.Networks = r.Proxy.Networks[1:]
	if err := e.create(ctx, name, &onOutside, r.label(), "--stop-signal=KILL"); err != nil {
		return nil, err
	}
	for _, args := range [][]string{{"network", "connect", inside, name}, {"start", name}} {
		if _, err := e.do(ctx, nil, args...); err != nil {
			return nil, err
		}
	}
	format := fmt.Sprintf("{{(index .NetworkSettings.Networks %q).IPAddress}}", inside)
	address, err := e.list(ctx, "container", "inspect", "--format", format, name)
	if err == nil && len(address) != 1 {
		err = fault.WithHint(errors.New("the proxy ended at once"), "name an image that has tinyproxy with --proxy-image")
	}
	if err != nil {
		return nil, err
	}
	return []string{"--add-host", r.Proxy.Name + ":" + address[0]}, nil
}

var refusal = regexp.MustCompile(`refused on filtered domain "([a-zA-Z0-9_.-]{1,253})"`)

func (r Run) nameRefusedHosts(ctx context.Context) {
	const most = 10
	if r.Proxy == nil {
		return
	}
	log, _ := r.Engine.do(ctx, nil, "logs", "--tail=10000", r.ID+"-proxy") // It may never have started.
	var hosts []string
	for _, match := range refusal.FindAllStringSubmatch(log, -1) {
		if !slices.Contains(hosts, match[1]) && len(hosts) < most {
			hosts = append(hosts, match[1])
		}
	}
	if len(hosts) > 0 {
		r.Warn("the proxy refused " + strings.Join(hosts, ", ") + "; --allow-host lets a host through")
	}
}
