// Package kube reads Kubernetes manifests into launches, one for each container of each workload.
//
// A pod is not described in one place. Its policy's text is in a ConfigMap, what its token may do is
// in roles and bindings, and where it may connect is in NetworkPolicies. So all files are first
// read into one set of objects (objects.go), and each container is then put together from that set.
// Values are decoded into Kubernetes' own types, and the parsed document is kept for positions.
//
// The set is rarely the whole cluster, so doubt always falls on the open side: an object opens a pod
// if it may apply, and closes it only if it surely does. One that is named but not given is unknown.
package kube

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
)

// A File holds manifests, as YAML or JSON.
type File struct {
	Name    string
	Content []byte
	// Batch names the files that are surely applied together. Only they can close one another's pods.
	Batch string
}

// maxContainers bounds the work, since each container is held against each other one.
const maxContainers = 2000

// ErrIncomplete is the cause of the error for a template or a patch, which no cluster takes as it is.
var ErrIncomplete = errors.New("it is a template or a patch, and no whole manifest")

var (
	versionKey = regexp.MustCompile(`(?m)(^(---\s+)?|[{,]\s*)["']?apiVersion["']?\s*:`)
	kindKey    = regexp.MustCompile(`(?m)(^(---\s+)?|[{,]\s*)["']?kind["']?\s*:`)
)

// IsManifest reports whether a file looks like manifests, even if it does not parse.
func IsManifest(content []byte) bool {
	text := userfile.Text(content)
	return versionKey.Match(text) && kindKey.Match(text) && bytes.IndexByte(text, 0) < 0
}

// Read returns the containers of all workloads in the order of the files, with the agents marked.
func Read(files ...File) ([]*launch.Container, error) {
	containers, _, err := ReadAll(files...)
	return containers, err
}

// ReadAll is [Read], and also lists for each file the objects that may start or change pods, and are passed over.
func ReadAll(files ...File) ([]*launch.Container, map[string][]launch.Unread, error) {
	s := &set{byPod: map[*launch.Pod]*workload{}}
	for _, file := range files {
		if err := s.addFile(file); err != nil {
			return nil, nil, explain(file, err)
		}
	}
	var containers []*launch.Container
	for _, w := range s.workloads {
		containers = append(containers, w.convert()...)
		if len(containers) > maxContainers {
			return nil, nil, fault.WithHint(fmt.Errorf("the manifests have more than %d containers", maxContainers),
				"check one namespace at a time")
		}
	}
	for i, c := range containers {
		c.Neighbours = slices.Delete(slices.Clone(containers), i, i+1)
	}
	launch.ChooseAgents(containers, nil, nil)
	unread := map[string][]launch.Unread{}
	for _, u := range s.unread {
		unread[u.At.Path] = append(unread[u.At.Path], u)
	}
	return containers, unread, nil
}

// templateAction matches those of Helm and Jinja, and a value that starts with {name} or ${name}.
var templateAction = regexp.MustCompile(`\{\{|\{%|[:-] +\$?\{\w+\}`)

// explain gives a fault in a template the hint that it needs.
func explain(file File, err error) error {
	placed, ok := errors.AsType[*launch.Error](err)
	if ok && templateAction.Match(userfile.Text(file.Content)) && !errors.Is(err, ErrIncomplete) {
		err = launch.ErrorAt(placed.At, fmt.Errorf("%w: %w", placed.Err, ErrIncomplete))
	}
	if errors.Is(err, ErrIncomplete) {
		return fault.WithHint(err, "render it first, as in: helm template CHART | imgharden check -, or with kustomize build")
	}
	return err
}
