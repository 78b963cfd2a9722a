package compose

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint/edit"
)

// A composeIndex finds the lines of settings, which the loader forgets. It never decides a value.
type composeIndex struct {
	vars    *variables
	limits  limit.Set
	content map[string][]byte
	// documents holds each file's documents, and project those that define the project's
	// services. In both, one that overrides another comes first.
	documents map[string][]yamlNode
	project   []yamlNode
}

func indexCompose(files []string, dir string, vars *variables, limits limit.Set) (*composeIndex, error) {
	x := &composeIndex{vars: vars, limits: limits, content: map[string][]byte{}, documents: map[string][]yamlNode{}}
	for _, file := range slices.Backward(files) {
		if err := x.include(file, dir); err != nil {
			return nil, err
		}
	}
	return x, nil
}

// include adds a file to the project, with the files that it includes.
func (x *composeIndex) include(file, dir string) error {
	documents, err := x.parse(file, dir)
	if err != nil {
		return err
	}
	for _, document := range documents {
		if slices.Contains(x.project, document) {
			continue
		}
		x.project = append(x.project, document)
		for _, entry := range document.get("include").entries() {
			paths := entry.entries()
			if entry.Kind == yaml.MappingNode {
				paths = entry.get("path").entries()
			}
			for _, p := range slices.Backward(paths) {
				name := launch.Under(dir, x.vars.text(p.Value))
				if err := x.include(name, filepath.Dir(name)); isFault(err) {
					return err
				}
			}
		}
	}
	return nil
}

// isFault leaves missing files to the loader, which may know them under other names.
func isFault(err error) bool { return err != nil && !errors.Is(err, fs.ErrNotExist) }

// parse reads a file once, with the files that its services extend.
func (x *composeIndex) parse(file, dir string) ([]yamlNode, error) {
	if _, ok := x.content[file]; ok {
		return x.documents[file], nil
	}
	content, err := launch.ReadFile(file, x.limits)
	if err != nil {
		return nil, err
	}
	x.content[file] = content
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, x.vars.explain(file, fmt.Errorf("not valid %w", err))
		}
		if line, ok := findCycle(&document, map[*yaml.Node]bool{}); ok {
			return nil, launch.ErrorAt(launch.Position{Location: edit.Location{Path: file, Line: line}}, errors.New("an anchor refers to itself"))
		}
		x.documents[file] = slices.Insert(x.documents[file], 0, yamlNode{document.Content[0], launch.InFile(file), dir})
	}
	for _, document := range x.documents[file] {
		for _, service := range document.get("services").entries() {
			if base, ok := x.baseFile(service); ok {
				if _, err := x.parse(base, filepath.Dir(base)); isFault(err) {
					return nil, err
				}
			}
		}
	}
	return x.documents[file], nil
}

func (x *composeIndex) baseFile(service yamlNode) (string, bool) {
	file := service.get("extends").get("file")
	if file.Node == nil {
		return "", false
	}
	return launch.Under(service.dir, x.vars.text(file.Value)), true
}

// service returns every definition of a service, strongest first.
func (x *composeIndex) service(name string) *definitions {
	d := &definitions{vars: x.vars}
	x.collect(d, name, x.project)
	return d
}

func (x *composeIndex) collect(d *definitions, name string, documents []yamlNode) {
	for _, document := range documents {
		for _, section := range []string{"services", "jobs"} {
			service := document.get(section).get(name)
			if service.Node == nil || slices.Contains(d.nodes, service) {
				continue
			}
			d.nodes = append(d.nodes, service)
			base, scope := service.get("extends"), documents
			if file, ok := x.baseFile(service); ok {
				scope = x.documents[file]
			}
			if inner := base.get("service"); inner.Node != nil {
				base = inner
			}
			if base.Node != nil {
				x.collect(d, x.vars.text(base.Value), scope)
			}
		}
	}
}

// definitions are the mappings that were merged into one service.
type definitions struct {
	vars  *variables
	nodes []yamlNode
}

// start returns the place of the service's name in the first file that has it.
func (d *definitions) start() launch.Position {
	for _, n := range d.nodes {
		if n.get("image").Node != nil || n.get("build").Node != nil || n.get("extends").Node != nil {
			return n.at
		}
	}
	if len(d.nodes) > 0 {
		return d.nodes[0].at
	}
	return launch.Position{}
}

// key returns the place that sets a key, or else the service's.
func (d *definitions) key(key string) launch.Position {
	for _, n := range d.nodes {
		if value := n.get(key); value.Node != nil {
			return value.at
		}
	}
	return d.start()
}

// entry returns the place of the entry under key that matches, or else the key's. In a mapping
// match sees the entry's name, and in a list the entry itself or each of its fields.
func (d *definitions) entry(key string, match func(text string) bool) launch.Position {
	for _, n := range d.nodes {
		var found []launch.Position
		n.get(key).pairs(map[*yaml.Node]bool{}, func(name string, value yamlNode) {
			if match(name) {
				found = append(found, value.at)
			}
		})
		if len(found) > 0 {
			return found[0]
		}
		for _, entry := range slices.Backward(n.get(key).entries()) {
			fields := entry.entries()
			if target := entry.get("target"); target.Node != nil {
				fields = []yamlNode{target}
			}
			if slices.ContainsFunc(fields, func(field yamlNode) bool { return match(d.vars.text(field.Value)) }) {
				return entry.at
			}
		}
	}
	return d.key(key)
}

// unset returns the variables without a value that the given keys use.
func (d *definitions) unset(keys ...string) (list []launch.Setting[unsetVariable]) {
	for _, n := range d.nodes {
		for _, key := range keys {
			for _, entry := range n.get(key).entries() {
				for _, field := range entry.entries() {
					if u, ok := d.vars.unset[field.Value]; ok {
						list = append(list, launch.Set(u, field.at))
					}
				}
			}
		}
	}
	return list
}
