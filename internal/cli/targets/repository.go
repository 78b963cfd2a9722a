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
	// launches are the containers of the files that are judged.
	launches []*launch.Container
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
	}
	for _, f := range candidates {
		r.files[userfile.Canonical(f.name)] = f
	}
	return r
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
	return building(dockerfile, r.launches)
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
	if r == nil {
		return false
	}
	name = userfile.Canonical(name)
	projects := map[string]bool{}
	for _, c := range r.launches {
		reads := slices.ContainsFunc(c.Sources, func(source string) bool { return userfile.Canonical(source) == name })
		if reads && userfile.Canonical(c.At.Path) != name {
			projects[fmt.Sprint(slices.Sorted(slices.Values(append(launch.Names(c.Neighbours), c.Name))))] = true
		}
	}
	return len(projects) > 1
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
