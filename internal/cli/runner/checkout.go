package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/sandbox"
	hostfiles "github.com/imgharden/imgharden/internal/inspect/host"
	"github.com/imgharden/imgharden/internal/launch"
)

// A Checkout is the directory to which agents' volumes belong.
type Checkout struct {
	Dir string
	// IsRepository is set if Dir is the top of a git repository.
	IsRepository bool
}

// CheckoutOf returns the repository that dir lies in, or else dir itself.
func CheckoutOf(dir string) Checkout {
	dir = launch.Resolve(dir)
	for top := dir; ; top = path.Dir(top) {
		if _, ok := hostfiles.RepositoryAt(top, nil); ok {
			return Checkout{top, true}
		}
		if top == path.Dir(top) {
			return Checkout{Dir: dir}
		}
	}
}

func (c Checkout) holds(dir string) bool { return filepath.IsAbs(dir) && CheckoutOf(dir).Dir == c.Dir }

func (c Checkout) command(ctx context.Context, args ...string) *exec.Cmd {
	// Only a URL that is spelt here may run a command.
	return exec.CommandContext(ctx, "git", append([]string{"-C", c.Dir, "-c", "protocol.ext.allow=user"}, args...)...)
}

func (c Checkout) git(ctx context.Context, args ...string) (string, error) {
	text, err := output(c.command(ctx, args...), "git "+args[0])
	return strings.TrimSuffix(text, "\n"), err
}

// reaches reports whether one of the checkout's refs leads to a commit.
func (c Checkout) reaches(ctx context.Context, commit string) bool {
	beyond, err := c.git(ctx, "rev-list", "--max-count=1", commit, "--not", "--all")
	return err == nil && beyond == ""
}

// stateFile returns the name of a file about one of the checkout's agents, and makes its directory.
func (c Checkout) stateFile(agent, extension string) (string, error) {
	dir, err := sandbox.DefaultDir()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "agents")
	sum := sha256.Sum256([]byte(c.Dir))
	// The directory above also holds what sandboxes mount, which their accounts must reach.
	return filepath.Join(dir, fmt.Sprintf("%x-%s%s", sum[:8], agent, extension)), os.MkdirAll(dir, 0o755)
}

// lock keeps two commands from starting or removing one agent at once, until the file is closed.
func (c Checkout) lock(agent string) (*os.File, error) {
	name, err := c.stateFile(agent, ".lock")
	if err != nil {
		return nil, err
	}
	lock, err := userfile.Lock(name)
	if errors.Is(err, userfile.ErrLocked) {
		return nil, alreadyRuns(agent)
	}
	return lock, err
}

func alreadyRuns(agent string) error {
	return fault.WithHint(fmt.Errorf("%s is running in this checkout", agent),
		"end it first; a second agent needs a name of its own, in the file of --agents")
}

// Remember notes an agent's image, whose git later reads its workspace.
func (c Checkout) Remember(agent, image string) error {
	name, err := c.stateFile(agent, ".image")
	if err != nil {
		return err
	}
	return userfile.Replace(name, []byte(image+"\n"))
}

func (c Checkout) rememberedImage(agent string) string {
	name, _ := c.stateFile(agent, ".image")
	content, _ := userfile.ReadRegular(name, nil) // Without it, a container tells the image.
	return strings.TrimSpace(string(content))
}

// remoteURL returns the URL under which git talks to a container.
func (e *Engine) remoteURL(c *launch.Container) string {
	escape := strings.NewReplacer("%", "%%", " ", "% ")
	words := append([]string{e.program}, e.oneOff(c)...)
	for i, word := range words {
		words[i] = escape.Replace(word)
	}
	return "ext::" + strings.Join(words, " ")
}
