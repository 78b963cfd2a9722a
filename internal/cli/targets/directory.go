package targets

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/lint"
)

// A unit is one target, with the options that apply to it.
type unit struct {
	Checker
	name string
}

// unitsOf returns the targets that an argument stands for, and reports a directory that has none.
func (c Checker) unitsOf(ctx context.Context, name string) []unit {
	if kindOf(name) != directory {
		return []unit{{c, name}}
	}
	units, notes, err := c.find(ctx, name)
	switch {
	case err != nil || len(units) > 0:
	case len(notes) > 0: // A report without targets is not printed.
		err = fault.WithHint(errors.New("the directory holds nothing that stands alone"), "%s", notes[0])
	default:
		err = fault.WithHint(errors.New("the directory holds no Dockerfile, compose file, devcontainer.json or pod, and is no OCI layout"),
			"name a file that .gitignore hides by itself")
	}
	c.Done(Outcome{Name: name, Notes: notes, Err: err})
	return units
}

// A candidate is a file of a directory that looks like a target or a part of one.
type candidate struct {
	name       string
	kind       kind
	containers []*launch.Container
}

// wholeOf says what to check in place of a file that cannot stand alone.
var wholeOf = map[kind]string{
	template:     "what it is made into",
	composePart:  "the command: imgharden check -- docker compose -f FILE -f FILE up",
	manifestPart: "what helm template or kustomize build prints: pipe it into imgharden check -",
}

func (c Checker) find(ctx context.Context, dir string) (units []unit, notes []string, err error) {
	files, err := filesBelow(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	var candidates []candidate
	var services []string
	for _, name := range files {
		if kind := kindOfFound(name); kind != otherFile {
			candidates = append(candidates, candidate{name, kind, c.containersOf(ctx, name, kind)})
		}
	}
	c.given = c.foundManifests(candidates)
	for _, f := range candidates {
		services = append(services, serviceNames(f.containers)...)
	}
	for _, wanted := range c.Services {
		if len(services) > 0 && !slices.Contains(services, wanted) {
			return nil, nil, fault.WithHint(fmt.Errorf("no file has a service %q", wanted), "correct --service")
		}
	}
	c.repository = newRepository(candidates)
	var dockerfiles []unit // They come last, once it is known which were judged with a launch.
	for _, f := range candidates {
		switch {
		case f.kind == otherFile, slices.ContainsFunc(candidates, f.isPartOf):
		case wholeOf[f.kind] != "":
			notes = append(notes, f.name+" is not judged, since it is a template or only a part; check "+wholeOf[f.kind])
		case f.kind == dockerfile:
			dockerfiles = append(dockerfiles, unit{c, f.name})
		default:
			units = append(units, c.unitFor(f))
			c.repository.launches = append(c.repository.launches, f.containers...)
		}
	}
	return append(units, dockerfiles...), notes, nil
}

// containersOf leaves a fault to the check of the file.
func (c Checker) containersOf(ctx context.Context, name string, kind kind) (containers []*launch.Container) {
	if kind == composeFile {
		containers, _ = c.readCompose(ctx, name)
	}
	if kind == devContainerFile {
		if container, err := devcontainer.ReadDrafts(ctx, name, c.drafts, c.Images.Limits); err == nil {
			containers = append([]*launch.Container{container}, container.Neighbours...)
		}
	}
	return containers
}

// isPartOf reports whether the check of another file covers this one.
func (f candidate) isPartOf(whole candidate) bool {
	if whole.name == f.name || len(whole.containers) == 0 || f.kind != composeFile && wholeOf[f.kind] == "" {
		return false
	}
	name := userfile.Canonical(f.name)
	return slices.ContainsFunc(whole.containers[0].Sources, func(source string) bool { return userfile.Canonical(source) == name }) &&
		userfile.Canonical(whole.name) != name &&
		// A file that lends one service through "extends" may have others.
		!slices.ContainsFunc(launch.Names(f.containers), func(s string) bool { return !slices.Contains(launch.Names(whole.containers), s) })
}

// unitFor gives a file those of the named services that it has.
func (c Checker) unitFor(f candidate) unit {
	names := serviceNames(f.containers)
	c.Services = slices.DeleteFunc(slices.Clone(c.Services), func(s string) bool { return !slices.Contains(names, s) })
	return unit{c, f.name}
}

var (
	usualDockerfile = regexp.MustCompile(`(^|\.)(docker|container)file$`)
	usualCompose    = regexp.MustCompile(`^(docker-)?compose\.ya?ml$`)
	templateName    = regexp.MustCompile(`\.(j2|jinja2?|tmpl|tpl|template|in|erb|ejs|hbs)$`)
)

// kindOfFound is stricter than kindOf, since nobody has said that the file is a target.
func kindOfFound(file string) kind {
	name := strings.ToLower(filepath.Base(file))
	isYAML := strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml")
	isDockerfile, isCompose := dockerfileName.MatchString(name), strings.Contains(name, "compose")
	switch {
	case name == "devcontainer.json" || name == ".devcontainer.json":
		return devContainerFile
	case usualCompose.MatchString(name):
		return composeFile
	case (isDockerfile || isCompose) && templateName.MatchString(name):
		return template
	case (isYAML || strings.HasSuffix(name, ".json")) && kindOf(file) == manifests:
		return manifests
	case !isYAML && !isDockerfile:
		return otherFile
	}
	content, err := userfile.ReadRegular(file, nil)
	switch {
	case isYAML:
		return kindOfYAML(content, isCompose)
	case !usualDockerfile.MatchString(name) && !dockerfileStart.Match(userfile.Text(content)):
		return otherFile
	case err == nil && isDockerfilePart(file, userfile.Text(content)):
		return template
	}
	return dockerfile
}

var (
	fromLine     = regexp.MustCompile(`(?im)^\s*FROM\s`)
	templateMark = regexp.MustCompile(`\{[{%]|%%`)
)

// isDockerfilePart asks the parser too, since a heredoc may hold what looks like a template.
func isDockerfilePart(file string, text []byte) bool {
	if !templateMark.Match(text) {
		return !fromLine.Match(text)
	}
	parsed, err := lint.ReadDockerfile(file, lint.Build{}, lint.Options{})
	return err != nil || templateMark.MatchString(parsed.Base())
}

// kindOfYAML tells compose's services from those of a CI pipeline or a site, which name no image.
func kindOfYAML(content []byte, namedCompose bool) kind {
	documents, invalid := document.ParseYAML(content)
	if invalid != nil || len(documents) == 0 {
		if namedCompose && composeKey.Match(userfile.Text(content)) {
			return template
		}
		return otherFile
	}
	root, whole := documents[0].Node, 0
	services := root.Get("services").Children()
	for _, s := range services {
		if s.Key != "" && (s.Get("image").Is(document.String) || s.Get("build") != nil || s.Get("extends") != nil) {
			whole++
		}
	}
	switch {
	case whole > 0 && whole == len(services), namedCompose && root.Get("include") != nil:
		return composeFile
	case whole > 0, namedCompose && len(services) > 0:
		return composePart
	}
	return otherFile
}
