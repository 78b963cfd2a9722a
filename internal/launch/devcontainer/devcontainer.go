// Package devcontainer reads a devcontainer.json, and the label in which an image carries the same
// settings, into a launch.
//
// A dev container tool merges the label, the features and the file, and then calls docker run or
// compose. This package merges them in the same order, and leaves the rest to packages run and compose.
package devcontainer

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/compose"
	"github.com/imgharden/imgharden/internal/launch/run"
	"github.com/imgharden/imgharden/lint/edit"
)

// A devContainer is a devcontainer.json that is being read.
type devContainer struct {
	root   node
	file   string
	limits limit.Set
	drafts userfile.Drafts
	launch.Workspace
}

// Read returns the container that a devcontainer.json starts, marked as the agent.
// If the file names a compose file, the other services are its neighbours.
func Read(ctx context.Context, file string, limits limit.Set) (*launch.Container, error) {
	return ReadDrafts(ctx, file, nil, limits)
}

// ReadDrafts is [Read] for the files as some drafts would leave them.
func ReadDrafts(ctx context.Context, file string, drafts userfile.Drafts, limits limit.Set) (*launch.Container, error) {
	d := &devContainer{file: file, limits: limits, drafts: drafts, Workspace: launch.Workspace{Local: workspaceOf(file)}}
	var err error
	d.root, err = d.parse(file)
	if err != nil {
		return nil, err
	}
	d.Remote = path.Join("/workspaces", path.Base(d.Local))
	d.Remote = cmp.Or(d.root.get("workspaceFolder").text(), d.Remote)

	c, err := d.read(ctx)
	if d.root.err != nil { // A value of the wrong type reads as empty, which may be the cause of err.
		return nil, d.root.err
	}
	if err != nil {
		return nil, err
	}
	c.LookAtHost(d.Local, limits)
	return c, nil
}

func (d *devContainer) read(ctx context.Context) (c *launch.Container, err error) {
	composed := d.root.get("dockerComposeFile").present()
	if composed {
		c, err = d.readService(ctx)
	} else {
		c, err = d.readSingle()
	}
	if err != nil {
		return nil, err
	}
	d.Entrypoint = c.Entrypoint
	d.Command = c.Command
	c.Workspace = &d.Workspace
	service := c.Resolved
	c.Resolved = func() any {
		definition := map[string]any{"file": d.root.Value()}
		if service != nil {
			definition["service"] = service()
		}
		return definition
	}
	c.Files = append(c.Files, d.file)
	c.HostScripts = d.hostScripts()
	switch {
	case c.OverrideCommand != nil:
		overrideCommand(c, *c.OverrideCommand)
	case !composed:
		overrideCommand(c, launch.Setting[bool]{Value: true})
	}
	putRemoteEnvLast(c)
	return c, nil
}

// build leaves a context that is not set to the Dockerfile's directory.
func (d *devContainer) build() launch.Build {
	settings := d.root.get("build")
	build := launch.Build{Target: settings.get("target").text(), Args: map[string]string{}}
	if dir := cmp.Or(settings.get("context").text(), d.root.get("context").text()); dir != "" {
		build.Context = launch.Under(filepath.Dir(d.file), dir)
	}
	for _, arg := range settings.get("args").Children() {
		build.Args[arg.Key] = d.expand(arg.Text)
	}
	return build
}

// hostScripts returns each word of initializeCommand that is a path, or names a file in the workspace.
func (d *devContainer) hostScripts() (paths []string) {
	var commands launch.Container
	readHook(&commands, "initializeCommand", d.root.get("initializeCommand"))
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\n;&|()<>\"'`", r) }
	for _, hook := range commands.Hooks {
		for _, word := range strings.FieldsFunc(hook.Script+" "+strings.Join(hook.Argv, " "), isSeparator) {
			name := launch.HostPath(d.Local, word)
			info, err := os.Stat(name)
			if err == nil && !info.IsDir() || err != nil && strings.Contains(word, "/") {
				paths = append(paths, name)
			}
		}
	}
	return paths
}

// workspaceOf returns the directory that holds the .devcontainer directory, or else the file.
func workspaceOf(file string) string {
	dir := path.Dir(launch.HostPath(".", file))
	for _, candidate := range []string{dir, path.Dir(dir)} {
		if path.Base(candidate) == ".devcontainer" {
			return path.Dir(candidate)
		}
	}
	return dir
}

// FileSyntax is the JSON that the tools take.
var FileSyntax = document.Syntax{Comments: true, TrailingCommas: true, BOM: true, UTF16: true, UTF16BE: true}

func (d *devContainer) parse(file string) (node, error) {
	content, err := d.drafts.ReadRegular(file, d.limits)
	if err != nil {
		return node{}, err
	}
	root, invalid := document.ParseValue(content, FileSyntax)
	if invalid != nil { // Its reason may quote a secret.
		return node{}, fault.WithHint(fmt.Errorf("%s is not valid JSON at line %d", file, invalid.Line),
			"look for a missing comma, quote or bracket there; comments and trailing commas are fine")
	}
	if !root.Is(document.Object) {
		return node{}, fmt.Errorf("%s does not hold a JSON object", file)
	}
	locate := func(n *document.Node) launch.Position {
		return launch.Position{Location: edit.Location{Path: file, Line: n.ValueLine}, Node: n}
	}
	return node{&source{locate: locate, expand: d.expand}, root.Node}, nil
}

// readCommon reads what applies with and without a compose file.
func (d *devContainer) readCommon(c *launch.Container) error {
	d.noteUnset(c)
	features, err := d.readFeatures(c)
	if err != nil {
		return err
	}
	readMetadata(c, append(features, d.root)...)
	for _, feature := range features {
		if feature.err != nil {
			return feature.err
		}
	}
	return nil
}

// readSingle reads a container that is started with docker run.
func (d *devContainer) readSingle() (*launch.Container, error) {
	c := &launch.Container{At: d.root.at(), Image: d.root.get("image").setting(), WorkingDir: d.Remote, Agent: true}
	if name := cmp.Or(d.root.get("build").get("dockerfile").text(), d.root.get("dockerFile").text()); name != "" {
		c.Dockerfile = launch.Under(filepath.Dir(d.file), name)
		c.Build = d.build()
	}
	if c.Image.Value == "" && c.Dockerfile == "" {
		return nil, fault.WithHint(fmt.Errorf("%s names no image", d.file), `it needs "image", "build" or "dockerComposeFile"`)
	}
	if n := d.root.get("workspaceMount"); !n.present() {
		repository := repositoryOf(d.Local)
		target := path.Join("/workspaces", path.Base(repository))
		c.Mount(launch.Mount{Type: launch.Bind, Source: repository, Target: target, At: c.At.Near()})
	} else if n.text() != "" {
		readMount(c, n)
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
	return c, nil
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

// readRunArgs reads the flags that the tools pass to docker run.
func (d *devContainer) readRunArgs(c *launch.Container) error {
	var args []launch.Setting[string]
	for _, n := range d.root.get("appPort").oneOrMany() {
		if n.Is(document.String) { // A number is published on loopback.
			args = append(args, launch.Set("--publish="+n.text(), n.at()))
		}
	}
	for _, n := range d.root.get("runArgs").elements() {
		args = append(args, n.setting())
	}
	return run.ApplyArgs(c, args, d.Local, d.limits)
}

// readService reads a container that is a service of a compose file.
func (d *devContainer) readService(ctx context.Context) (*launch.Container, error) {
	project := compose.Project{Caller: launch.OwnAccount(), Drafts: d.drafts}
	for _, n := range d.root.get("dockerComposeFile").oneOrMany() {
		project.Files = append(project.Files, launch.Under(filepath.Dir(d.file), n.text()))
	}
	if len(project.Files) == 0 {
		project.Dir = d.Local
	}
	services, err := project.Read(ctx, d.limits)
	if err != nil {
		return nil, err
	}
	name := d.root.get("service").setting()
	i := slices.IndexFunc(services, func(c *launch.Container) bool { return c.Name == name.Value })
	if i < 0 {
		err := launch.ErrorAt(launch.InFile(d.file, 0), fmt.Errorf("the compose file has no service %q", name.Value))
		return nil, fault.WithHint(err, `set "service" to one of: %s`, strings.Join(launch.Names(services), ", "))
	}
	for _, service := range services {
		service.Agent = service.Name == name.Value || service.Labels[launch.RoleLabel] == launch.RoleAgent
	}
	c := services[i]
	if err := d.readCommon(c); err != nil {
		return nil, err
	}
	if n := d.root.get("runArgs"); len(n.elements()) > 0 {
		c.Doubts.Add(n.at().Location, `"runArgs" has no effect beside a compose file`)
	}
	return c, nil
}
