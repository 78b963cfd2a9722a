package launch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/lint/edit"
)

// A devContainer is a devcontainer.json that is being read.
type devContainer struct {
	root   node
	file   string
	limits limit.Set
	// local is the directory that the user opens, and remote is its place in the container.
	local, remote string
}

// ReadDevContainer returns the container that a devcontainer.json starts, marked as the agent.
// If the file names a compose file, the other services are its neighbours.
func ReadDevContainer(ctx context.Context, file string, limits limit.Set) (*Container, error) {
	d := &devContainer{file: file, limits: limits, local: workspaceOf(file)}
	var err error
	d.root, err = d.parse(file)
	if err != nil {
		return nil, err
	}
	d.remote = path.Join("/workspaces", path.Base(d.local))
	d.remote = cmp.Or(d.root.get("workspaceFolder").text(), d.remote)

	read := d.readSingle
	if d.root.get("dockerComposeFile").present() {
		read = func() (*Container, error) { return d.readService(ctx) }
	}
	c, err := read()
	err = cmp.Or(d.root.err, err)
	if err != nil {
		return nil, err
	}
	c.DevContainer, c.Agent, c.workspace = true, true, d
	c.lookAtHost(d.local, limits)
	return c, nil
}

// workspaceOf returns the directory that holds the .devcontainer directory, or else the file.
func workspaceOf(file string) string {
	dir := path.Dir(hostPath(".", file))
	for _, candidate := range []string{dir, path.Dir(dir)} {
		if path.Base(candidate) == ".devcontainer" {
			return path.Dir(candidate)
		}
	}
	return dir
}

// maxBrackets bounds the depth to which the parser recurses.
const maxBrackets = 10_000

var jsonPosition = regexp.MustCompile(`line \d+, column \d+`)

func (d *devContainer) parse(file string) (node, error) {
	content, err := readFile(file, d.limits)
	if err != nil {
		return node{}, err
	}
	if bytes.Count(content, []byte("["))+bytes.Count(content, []byte("{")) > maxBrackets {
		return node{}, fmt.Errorf("%s has more than %d lists and objects", file, maxBrackets)
	}
	// The parser wants a line end after a last comment, and its errors may quote a secret.
	root, err := hujson.Parse(append(content, '\n'))
	if err != nil {
		return node{}, fault.WithHint(fmt.Errorf("%s is not valid JSON at %s", file, jsonPosition.FindString(err.Error())),
			"look for a missing comma, quote or bracket there; comments and trailing commas are fine")
	}
	if root.Value.Kind() != '{' {
		return node{}, fmt.Errorf("%s does not hold a JSON object", file)
	}
	var lineEnds []int
	for i, b := range content {
		if b == '\n' {
			lineEnds = append(lineEnds, i)
		}
	}
	locate := func(offset int) edit.Location {
		line, _ := slices.BinarySearch(lineEnds, offset)
		return edit.Location{Path: file, Line: line + 1}
	}
	return node{&document{locate: locate, expand: d.expand}, "", &root}, nil
}

// readCommon reads what applies with and without a compose file.
func (d *devContainer) readCommon(c *Container) error {
	d.noteUnset(c)
	features, err := d.readFeatures(c)
	if err != nil {
		return err
	}
	c.readMetadata(append(features, d.root)...)
	for _, feature := range features {
		err = cmp.Or(err, feature.err)
	}
	return err
}

// readRemoteEnv comes last, since the tools run the agent with these variables over the container's.
func (d *devContainer) readRemoteEnv(c *Container) {
	for _, n := range d.root.get("remoteEnv").members() {
		value := n.text()
		c.Env = append(c.Env, Variable{Name: n.name, Value: value, Inherited: strings.Contains(value, "${"), At: n.at()})
	}
}

// readSingle reads a container that is started with docker run.
func (d *devContainer) readSingle() (*Container, error) {
	c := &Container{At: d.root.at(), Image: d.root.get("image").setting(), WorkingDir: d.remote}
	if name := cmp.Or(d.root.get("build").get("dockerfile").text(), d.root.get("dockerFile").text()); name != "" {
		c.Dockerfile = under(filepath.Dir(d.file), name)
	}
	if c.Image.Value == "" && c.Dockerfile == "" {
		return nil, fault.WithHint(fmt.Errorf("%s names no image", d.file), `it needs "image", "build" or "dockerComposeFile"`)
	}
	if n := d.root.get("workspaceMount"); !n.present() {
		repository := repositoryOf(d.local)
		c.mount(Mount{Type: Bind, Source: repository, Target: path.Join("/workspaces", path.Base(repository)), At: c.At})
	} else if n.text() != "" {
		c.readMount(n)
	}
	if err := d.readCommon(c); err != nil {
		return nil, err
	}
	privileged := c.Privileged // The tools put this flag after runArgs, which so cannot undo it.
	if err := d.readRunArgs(c); err != nil {
		return nil, err
	}
	if privileged.Value {
		c.Privileged = privileged
	}
	for _, n := range d.root.get("appPort").oneOrMany() {
		if n.kind() == '"' { // A number is published on loopback.
			c.applyNetworkFlag(flag{name: "publish", value: n.text(), at: n.at()})
		}
	}
	if n := d.root.get("overrideCommand"); n.kind() != 'f' {
		c.overrideCommand(n.at())
	}
	d.readRemoteEnv(c)
	return c, nil
}

// overrideCommand clears the image's command, in whose place the tools run an idle loop.
func (c *Container) overrideCommand(at edit.Location) {
	c.Entrypoint, c.Command = Setting[[]string]{[]string{}, at}, Setting[[]string]{[]string{}, at}
}

// repositoryOf returns the root of the Git repository around dir, which the tools mount in its place.
func repositoryOf(dir string) string {
	for root := dir; root != path.Dir(root); root = path.Dir(root) {
		if _, err := os.Stat(path.Join(root, ".git")); err == nil {
			return root
		}
	}
	return dir
}

func (d *devContainer) readRunArgs(c *Container) error {
	var args []Setting[string]
	for _, n := range d.root.get("runArgs").elements() {
		args = append(args, n.setting())
	}
	var all []flag
	for len(args) > 0 {
		flags, rest, err := runFlags.scan(args)
		if err != nil {
			return err
		}
		all = append(all, flags...)
		if len(rest) == 0 {
			break
		}
		if len(flags) == 0 || !flags[len(flags)-1].open {
			return fault.WithHint(errorAt(rest[0].At, errors.New(`"runArgs" holds a word that is neither a flag nor the value of one`)),
				"docker would take it for the image; give each flag and each value a string of its own")
		}
		args = rest[1:] // Only flags belong here, so this word is the value of the unknown one.
	}
	return c.applyFlags(all, d.local, d.limits)
}

// readService reads a container that is a service of a compose file.
func (d *devContainer) readService(ctx context.Context) (*Container, error) {
	var project composeProject
	for _, n := range d.root.get("dockerComposeFile").oneOrMany() {
		project.files = append(project.files, under(filepath.Dir(d.file), n.text()))
	}
	if len(project.files) == 0 {
		project.dir = d.local
	}
	services, err := project.read(ctx, d.limits)
	if err != nil {
		return nil, err
	}
	name := d.root.get("service").setting()
	i := slices.IndexFunc(services, func(c *Container) bool { return c.Name == name.Value })
	if i < 0 {
		return nil, fault.WithHint(fmt.Errorf("%s: the compose file has no service %q", d.file, name.Value),
			`set "service" to one of: %s`, strings.Join(Names(services), ", "))
	}
	c := services[i]
	if err := d.readCommon(c); err != nil {
		return nil, err
	}
	if n := d.root.get("runArgs"); len(n.elements()) > 0 {
		c.gap(n.at(), `"runArgs" has no effect beside a compose file`)
	}
	if n := d.root.get("overrideCommand"); n.truthy() {
		c.overrideCommand(n.at())
	}
	d.readRemoteEnv(c)
	return c, nil
}

// Names returns the name of each container.
func Names(containers []*Container) []string {
	names := make([]string, len(containers))
	for i, c := range containers {
		names[i] = c.Name
	}
	return names
}
