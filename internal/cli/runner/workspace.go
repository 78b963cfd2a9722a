package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/cli/sandbox"
)

// The git that reads an agent's repository, and so obeys its config, runs in a container with no
// network. The user's git only receives objects, as from any remote.

// An Agent is what one agent has left in a checkout's volumes.
type Agent struct {
	Name    string
	Volumes []sandbox.Volume
	// Image has the git that reads them. It is empty if it is not known.
	Image string

	engine   *Engine
	checkout Checkout
}

// Agents returns the named agents of a checkout, or all of them.
func (e *Engine) Agents(ctx context.Context, checkout Checkout, names ...string) ([]*Agent, error) {
	volumes, err := e.Volumes(ctx, checkout)
	if err != nil {
		return nil, err
	}
	var known []string
	for _, v := range volumes {
		known = append(known, v.Agent)
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if len(names) == 0 {
		names = known
	}
	var agents []*Agent
	for _, name := range names {
		own := slices.DeleteFunc(slices.Clone(volumes), func(v sandbox.Volume) bool { return v.Agent != name })
		if len(own) == 0 {
			hint := "start one here with imgharden run"
			if len(known) > 0 {
				hint = suggest.Hint(name, known)
			}
			return nil, fault.WithHint(fmt.Errorf("%s has no agent %q", checkout.Dir, name), "%s", hint)
		}
		agents = append(agents, &Agent{Name: name, Volumes: own, Image: e.imageOf(ctx, checkout, own), engine: e, checkout: checkout})
	}
	return agents, nil
}

// imageOf falls back on a container, which compose leaves in a clone where imgharden never ran.
func (e *Engine) imageOf(ctx context.Context, checkout Checkout, volumes []sandbox.Volume) string {
	if image := checkout.rememberedImage(volumes[0].Agent); image != "" {
		return image
	}
	users, _ := e.users(ctx, volumes, true) // The image is then not known.
	if len(users) == 0 {
		return ""
	}
	image, _ := e.do(ctx, nil, "container", "inspect", "--format", "{{.Config.Image}}", users[0])
	return strings.TrimSpace(image)
}

// ofKind returns the agent's volumes of one kind. There are several if its uid has changed, or if
// both a compose file and the run command have started it.
func (a *Agent) ofKind(kind string) []sandbox.Volume {
	return slices.DeleteFunc(slices.Clone(a.Volumes), func(v sandbox.Volume) bool { return v.Kind != kind })
}

// HasWorkspace reports whether the agent has more than a home.
func (a *Agent) HasWorkspace() bool { return len(a.ofKind(sandbox.WorkspaceKind)) > 0 }

func (a *Agent) needsImage(ctx context.Context) error {
	if a.Image == "" || !a.engine.has(ctx, "image", a.Image) {
		return fault.WithHint(fmt.Errorf("the image of %s is gone or not known", a.Name),
			"name one that has git with --image")
	}
	return nil
}

// Fetch brings the agent's branches into the checkout as remote ones, and returns git's account of it.
func (a *Agent) Fetch(ctx context.Context) (lines []string, err error) {
	remotes, err := a.checkout.git(ctx, "remote")
	if err != nil {
		return nil, err
	}
	if err := a.needsImage(ctx); err != nil {
		return nil, err
	}
	prefix := a.Name
	if slices.Contains(strings.Fields(remotes), prefix) { // Its branches must not pass for those of a real remote.
		prefix += ".agent"
	}
	for i, v := range a.ofKind(sandbox.WorkspaceKind) {
		name := prefix
		if i > 0 {
			name += "." + strconv.Itoa(i+1)
		}
		said, err := a.fetchInto(ctx, v, name)
		if err != nil {
			return nil, err
		}
		lines = append(lines, said...)
	}
	return lines, nil
}

func (a *Agent) fetchInto(ctx context.Context, workspace sandbox.Volume, name string) (lines []string, err error) {
	refs := "refs/remotes/" + name + "/"
	before, err := a.checkout.git(ctx, "for-each-ref", "--format=%(objectname)", refs)
	if err != nil {
		return nil, err
	}
	url := a.engine.remoteURL(sandbox.Reader(a.Image, workspace, "exec git upload-pack ."))
	said, err := a.checkout.command(ctx, "-c", "fetch.fsckObjects=true", "fetch", "--no-tags", "--no-prune",
		"--no-recurse-submodules", "--no-write-fetch-head", url, "+refs/heads/*:"+refs+"*").CombinedOutput()
	for line := range strings.Lines(string(said)) {
		if !strings.HasPrefix(line, "From ") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("git fetch from %s: %s", a.Name, cmp.Or(strings.Join(lines, " "), err.Error()))
	}
	// The workspace that a commit came from may be gone, and this was then its last copy.
	for commit := range strings.FieldsSeq(before) {
		if a.checkout.reaches(ctx, commit) {
			continue
		}
		keeper := fmt.Sprintf("refs/imgharden/%s/%.12s", name, commit)
		if _, err := a.checkout.git(ctx, "update-ref", keeper, commit); err != nil {
			return nil, err
		}
		lines = append(lines, "what that replaces is kept as "+keeper)
	}
	return lines, nil
}

// Push puts the checkout's current branch where the agent pulls from.
func (a *Agent) Push(ctx context.Context) error {
	sources := a.ofKind(sandbox.SourceKind)
	if len(sources) == 0 {
		return fault.WithHint(fmt.Errorf("%s has no place for your commits yet", a.Name), "start it once with imgharden run")
	}
	if err := a.needsImage(ctx); err != nil {
		return err
	}
	for _, source := range sources {
		if err := a.engine.push(ctx, a.checkout, a.Image, source); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) push(ctx context.Context, checkout Checkout, image string, source sandbox.Volume) error {
	branch, err := checkout.git(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil {
		branch = "refs/heads/" + sandbox.DetachedBranch
	}
	head, err := checkout.git(ctx, "rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--")
	if err != nil {
		return err
	}
	if head == "" { // There is no commit yet.
		_, err = e.do(ctx, nil, e.oneOff(sandbox.Receiver(image, source, branch, false))...)
		return err
	}
	url := e.remoteURL(sandbox.Receiver(image, source, branch, true))
	_, err = checkout.git(ctx, append(sandbox.PushArguments(), url, "+HEAD:"+branch)...)
	return err
}

// surveyScript prints a line for each commit that a branch, a tag or a HEAD names, each stash and each
// changed file. Agents make further worktrees, often in a directory that git ignores.
const surveyScript = `[ -n "$(ls -A)" ] || exit 0
test -e .git
git rev-list --no-walk --branches --tags
git stash list --format=stash
worktrees=$(git worktree list --porcelain)
printf '%s\n' "$worktrees" | while read -r key value; do
	case $key:$value in
	HEAD:*[!0]*) echo "$value" ;;
	worktree:*) [ ! -e "$value/.git" ] || git -C "$value" --no-optional-locks status --porcelain --untracked-files=normal ;;
	esac
done`

var commitID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// Unfetched describes the work that only the agent's volumes hold. It is empty if there is none.
func (a *Agent) Unfetched(ctx context.Context) ([]string, error) {
	var work []string
	for _, v := range a.ofKind(sandbox.WorkspaceKind) {
		if err := a.needsImage(ctx); err != nil {
			return nil, err
		}
		text, err := a.engine.do(ctx, nil, a.engine.oneOff(sandbox.Reader(a.Image, v, surveyScript))...)
		if err != nil {
			return nil, fmt.Errorf("git cannot read the workspace of %s: %w", a.Name, err)
		}
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			switch {
			case line == "stash":
				work = append(work, "a stash")
			case !commitID.MatchString(line):
				work = append(work, "changes that are not committed")
			case !a.checkout.reaches(ctx, line):
				work = append(work, "commits that you have not fetched")
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(work))), nil
}

// Runs reports whether a container is using the agent's volumes.
func (a *Agent) Runs(ctx context.Context) (bool, error) {
	users, err := a.engine.users(ctx, a.Volumes, false)
	return len(users) > 0, err
}

// Remove deletes the agent's volumes. Unless force is set, it refuses if that could lose work.
func (a *Agent) Remove(ctx context.Context, force bool) error {
	lock, err := a.checkout.lock(a.Name)
	if err != nil {
		return err
	}
	defer lock.Close()
	if runs, err := a.Runs(ctx); err != nil {
		return err
	} else if runs {
		return fault.WithHint(fmt.Errorf("%s is running", a.Name), "end it first")
	}
	if !force {
		work, err := a.Unfetched(ctx)
		if err != nil {
			return fault.WithHint(err, "%s", cmp.Or(fault.Hint(err), "--force removes it unread"))
		}
		if len(work) > 0 {
			return fault.WithHint(fmt.Errorf("%s has %s", a.Name, strings.Join(work, " and ")),
				"have it commit to a branch and run imgharden fetch %s, or lose that with --force", a.Name)
		}
	}
	// Compose leaves containers that have ended, and those keep a volume from going.
	stopped, err := a.engine.users(ctx, a.Volumes, true)
	if err == nil && len(stopped) > 0 {
		_, err = a.engine.do(ctx, nil, append([]string{"rm", "--volumes"}, stopped...)...)
	}
	if err != nil {
		return err
	}
	args := []string{"volume", "rm"}
	for _, v := range a.Volumes {
		args = append(args, v.Name)
	}
	if _, err := a.engine.do(ctx, nil, args...); err != nil {
		return err
	}
	name, _ := a.checkout.stateFile(a.Name, ".image") // The lock has the same directory.
	if err := os.Remove(name); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
