package targets

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint"
)

// A repository is what the files that were found in one directory know of each other.
// A file that was named by itself has a nil one, which knows nothing.
type repository struct {
	// files has the keys of [userfile.Canonical].
	files map[string]candidate
	// builders leads from a Dockerfile to the containers that build it, and readers from a compose file
	// to the candidates that read it. Both have the keys of [userfile.Canonical].
	builders map[string][]*launch.Container
	readers  map[string][]candidate
	// projects leads from a file to the sets of services that take settings from it.
	projects map[string]map[string]bool
	// judged holds the Dockerfiles that were judged with a launch.
	judged map[string]bool
	// listed leads from a finding in a Dockerfile to the target that lists it.
	listed map[listing]string
	// failed holds the faults that were shown.
	failed map[string]bool
}

type listing struct {
	fingerprint, place string
	severity           lint.Severity
}

func newRepository(candidates []candidate) *repository {
	r := &repository{
		files: map[string]candidate{}, judged: map[string]bool{},
		listed: map[listing]string{}, failed: map[string]bool{},
		builders: map[string][]*launch.Container{}, readers: map[string][]candidate{}, projects: map[string]map[string]bool{},
	}
	for _, f := range candidates {
		r.files[userfile.Canonical(f.name)] = f
		for _, source := range f.sources() {
			r.readers[source] = append(r.readers[source], f)
		}
	}
	return r
}

// sources returns the compose files that a candidate reads besides itself.
func (f candidate) sources() (sources []string) {
	if len(f.containers) == 0 {
		return nil
	}
	own := userfile.Canonical(f.name)
	for _, source := range f.containers[0].Sources {
		if canonical := userfile.Canonical(source); canonical != own {
			sources = append(sources, canonical)
		}
	}
	return sources
}

// isPart reports whether the check of another file covers a compose file.
func (r *repository) isPart(f candidate) bool {
	return f.kind == composeFile && slices.ContainsFunc(r.readers[userfile.Canonical(f.name)], func(whole candidate) bool {
		// A file that lends one service through "extends" may have others.
		names := launch.Names(whole.containers)
		return !slices.ContainsFunc(f.containers, func(c *launch.Container) bool { return !slices.Contains(names, c.Name) })
	})
}

// addLaunches records the containers of a file that is judged.
func (r *repository) addLaunches(f candidate) {
	defining := map[string]bool{}
	for _, c := range f.containers {
		defining[c.At.Path] = true
		if c.Dockerfile != "" {
			name := userfile.Canonical(c.Dockerfile)
			r.builders[name] = append(r.builders[name], c)
		}
	}
	if len(f.containers) == 0 {
		return
	}
	services := fmt.Sprint(slices.Sorted(slices.Values(launch.Names(f.containers))))
	for _, source := range f.containers[0].Sources {
		if len(defining) == 1 && defining[source] {
			continue
		}
		name := userfile.Canonical(source)
		if r.projects[name] == nil {
			r.projects[name] = map[string]bool{}
		}
		r.projects[name][services] = true
	}
}

func (r *repository) holds(name string) bool {
	return r != nil && r.files[userfile.Canonical(name)].name != ""
}

// dockerfileOf returns the name under which the Dockerfile of a container is reported.
func (r *repository) dockerfileOf(container *launch.Container) string {
	if r.holds(container.Dockerfile) {
		return r.files[userfile.Canonical(container.Dockerfile)].name
	}
	return userfile.FromHere(container.Dockerfile)
}

func (r *repository) launchesOf(dockerfile string) []*launch.Container {
	if r == nil {
		return nil
	}
	return slices.Clone(r.builders[userfile.Canonical(dockerfile)])
}

// mayEdit reports whether the repair of a Dockerfile may change a file that it copies. Another Dockerfile
// that names the file would get that change without the rest of the repair.
func (r *repository) mayEdit(source, copier string) bool {
	if r == nil {
		return true
	}
	for _, f := range r.files {
		if f.kind != dockerfile || f.name == copier {
			continue
		}
		content, err := userfile.ReadRegular(f.name, nil)
		_, missing := os.Stat(filepath.Join(filepath.Dir(f.name), filepath.Base(source)))
		hasOwn := missing == nil && userfile.Canonical(filepath.Dir(f.name)) != filepath.Dir(userfile.Canonical(source))
		if err != nil || !hasOwn && bytes.Contains(content, []byte(filepath.Base(source))) {
			return false
		}
	}
	return true
}

// isShared reports whether compose projects with different services read a file. Each is judged without
// the others, and so cannot tell whether a service that is no agent has the same setting.
func (r *repository) isShared(name string) bool {
	return r != nil && len(r.projects[userfile.Canonical(name)]) > 1
}

// reportOnce leaves out what was said before about a Dockerfile that several agents are built from.
func (r *repository) reportOnce(o Outcome, done func(Outcome)) {
	if r == nil {
		done(o)
		return
	}
	for i := range o.Results {
		r.dropListed(&o.Results[i])
	}
	if !r.isRepeated(o) {
		done(o)
	}
}

// isRepeated reports whether an outcome is a failure that was shown before.
func (r *repository) isRepeated(o Outcome) bool {
	failure := fmt.Sprint(o.Name, o.Err)
	repeated := r.failed[failure]
	r.failed[failure] = o.Err != nil
	return repeated
}

func (r *repository) dropListed(result *lint.Result) {
	result.Findings = slices.DeleteFunc(result.Findings, func(f lint.Finding) bool {
		if !f.Local || !r.judged[f.Path] {
			return false
		}
		key := listing{f.Fingerprint, f.Place(), f.Severity}
		if r.listed[key] == "" {
			r.listed[key] = result.Target
		}
		if r.listed[key] == result.Target {
			return false
		}
		note := "findings in " + f.Path + " hold here too, and are listed under " + r.listed[key]
		if !slices.Contains(result.Notes, note) {
			result.Notes = append(result.Notes, note)
		}
		return true
	})
}
