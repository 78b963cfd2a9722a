// Package compose reads the services of a compose project into launches.
//
// The values come from compose's own loader, so merging, "extends" and variables work as they do
// there. That loader forgets where each value was written, so the files are also indexed, only to
// find positions. Its errors may quote secrets, and are rewritten. Remote files are never fetched.
//
// The loader refuses a key that its schema lacks, and schema_test.go says what becomes of each that it has.
package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
)

// Read returns the services of the [ProjectOf] a compose file, sorted by name and whatever their profiles.
func Read(ctx context.Context, file string, limits limit.Set) ([]*launch.Container, error) {
	return ProjectOf(file).Read(ctx, limits)
}

// ErrNoService reports a project that starts nothing.
var ErrNoService = errors.New("defines no service")

// A Project is what the global flags of compose select. Each field has a default.
type Project struct {
	Files, EnvFiles []string
	Dir             string
	// Env holds the variables that a command sets.
	Env map[string]string
	// Caller is the UID:GID that runs compose. It has no default, and is empty if it is not known.
	Caller string
	// Drafts are read in place of the files.
	Drafts userfile.Drafts
}

// Read returns the services of the project, with the agents among them marked.
func (p Project) Read(ctx context.Context, limits limit.Set) ([]*launch.Container, error) {
	if len(p.Files) > 0 {
		p.Dir = cmp.Or(p.Dir, filepath.Dir(p.Files[0]))
	}
	vars, err := readVariables(p.Dir, p.EnvFiles, p.Env, limits)
	if err != nil {
		return nil, err
	}
	if len(p.Files) == 0 {
		p.Files, err = defaultFiles(p.Dir, vars.values)
		if err != nil {
			return nil, err
		}
		p.Dir = cmp.Or(p.Dir, filepath.Dir(p.Files[0]))
	}
	index, err := indexFiles(p.Files, p.Dir, vars, p.Drafts, limits)
	if err != nil {
		return nil, err
	}
	// The loader does not look at ctx while it works.
	project, err := userfile.Await(ctx, func() (*types.Project, error) { return p.load(ctx, index, vars) })
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, vars.explain(p.Files[0], err)
	}
	containers, err := convertProject(project, index)
	if err == nil && len(containers) == 0 {
		err = fmt.Errorf("%s %w", p.Files[0], ErrNoService)
	}
	for _, c := range containers {
		c.ApplyKeepID(p.Caller)
		c.Files = append(c.Files, p.definingFiles(index)...)
		c.Sources = slices.Sorted(maps.Keys(index.content))
	}
	launch.ChooseAgents(containers, nil, nil)
	return containers, err
}

// definingFiles returns the files that were read, and those that compose would read if they appeared.
func (p Project) definingFiles(index *index) []string {
	files := slices.Concat(slices.Sorted(maps.Keys(index.content)), p.EnvFiles)
	if len(p.EnvFiles) == 0 {
		files = append(files, filepath.Join(p.Dir, ".env"))
	}
	if slices.Contains(cli.DefaultFileNames, filepath.Base(p.Files[0])) {
		for _, name := range slices.Concat(cli.DefaultFileNames, cli.DefaultOverrideFileNames) {
			files = append(files, filepath.Join(filepath.Dir(p.Files[0]), name))
		}
	}
	return files
}

func (p Project) load(ctx context.Context, index *index, vars *variables) (project *types.Project, err error) {
	// The loader asserts the types of some values before it has validated them.
	defer func() {
		if recover() != nil {
			err = errors.New("a value has the wrong type")
		}
	}()
	absolute := func(name string) string { return filepath.FromSlash(launch.HostPath(".", name)) }
	details := types.ConfigDetails{WorkingDir: absolute(p.Dir), Environment: maps.Clone(vars.values)}
	for _, file := range p.Files {
		config := types.ConfigFile{Filename: absolute(file), Content: index.content[file]}
		details.ConfigFiles = append(details.ConfigFiles, config)
	}
	drafts := index.draftLoader()
	defer drafts.close()
	return loader.LoadWithContext(ctx, details, func(o *loader.Options) {
		name := cmp.Or(vars.values["COMPOSE_PROJECT_NAME"], filepath.Base(details.WorkingDir))
		o.SetProjectName(cmp.Or(loader.NormalizeProjectName(name), "project"), false)
		o.Profiles = []string{"*"}
		o.SkipResolveEnvironment = true
		o.SkipResolveLabels = true
		o.Interpolate.Substitute = vars.substitute
		o.ResourceLoaders = []loader.ResourceLoader{refuseRemote{}, drafts.included, drafts}
	})
}

var remoteReference = regexp.MustCompile(`^([a-z][a-z+]+://|[\w.-]+@[\w.-]+:|github\.com/)`)

// refuseRemote stands where compose would fetch a file from a repository or a registry.
type refuseRemote struct{}

func (refuseRemote) Accept(name string) bool { return remoteReference.MatchString(name) }
func (refuseRemote) Dir(string) string       { return "" }

func (refuseRemote) Load(context.Context, string) (string, error) {
	return "", fault.WithHint(errors.New("it includes or extends a remote file, and those are never fetched"),
		"if you trust that file, check the output of: docker compose config")
}
