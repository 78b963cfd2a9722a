package compose

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint/edit"
)

// An index finds the positions of settings, which the loader forgets. It never decides a value.
type index struct {
	vars    *variables
	drafts  userfile.Drafts
	limits  limit.Set
	content map[string][]byte
	// roots holds each file's documents, and project those that define the project's
	// services. In both, one that overrides another comes first.
	roots   map[string][]*document.Node
	project []*document.Node
	origins map[*document.Document]origin
	// included and extended lead from the text that names a file to each file that it stands for.
	included, extended map[string][]string
	// loads says how many files compose loads for one, since it loads each anew wherever it is included.
	loads map[string]int64
}

// An origin is the file of a document, and the directory at which its relative paths start.
type origin struct{ file, dir string }

func (x *index) at(n *document.Node) launch.Position {
	return launch.Position{Location: edit.Location{Path: x.origins[n.Document()].file, Line: n.Line}, Node: n}
}

// entries returns the items of a list, the values of a mapping, or a scalar itself.
func entries(n *document.Node) []*document.Node {
	if n.Is(document.Absent, document.List, document.Object) {
		return n.Children()
	}
	return []*document.Node{n}
}

func indexFiles(files []string, dir string, vars *variables, drafts userfile.Drafts, limits limit.Set) (*index, error) {
	x := &index{
		vars: vars, drafts: drafts, limits: limits, content: map[string][]byte{},
		roots: map[string][]*document.Node{}, origins: map[*document.Document]origin{},
		included: map[string][]string{}, extended: map[string][]string{}, loads: map[string]int64{},
	}
	for _, file := range slices.Backward(files) {
		if err := x.include(file, dir); err != nil {
			return nil, err
		}
	}
	return x, nil
}

// include adds a file to the project, with the files that it includes.
func (x *index) include(file, dir string) error {
	roots, err := x.parse(file, dir)
	if err != nil {
		return err
	}
	for _, root := range roots {
		if slices.Contains(x.project, root) {
			continue
		}
		x.project = append(x.project, root)
		for _, entry := range entries(root.Get("include")) {
			paths := entries(entry)
			if entry.Is(document.Object) {
				paths = entries(entry.Get("path"))
			}
			for _, p := range slices.Backward(paths) {
				text := x.vars.text(p.Text)
				name := launch.Under(dir, text)
				x.included[text] = append(x.included[text], name)
				if err := x.include(name, filepath.Dir(name)); isFault(err) {
					return err
				}
				x.loads[file] += 1 + x.loads[name]
				if err := x.limits.Check(limit.Includes, x.loads[file]); err != nil {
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
func (x *index) parse(file, dir string) ([]*document.Node, error) {
	if _, ok := x.content[file]; ok {
		return x.roots[file], nil
	}
	content, err := x.drafts.ReadRegular(file, x.limits)
	if err != nil {
		return nil, err
	}
	x.content[file] = userfile.Text(content)
	documents, invalid := document.ParseYAML(content)
	if invalid != nil {
		err := launch.ErrorAt(launch.InFile(file, invalid.Line), errors.New("not valid YAML: "+invalid.Reason))
		return nil, fault.WithHint(err, validateHint)
	}
	for _, d := range slices.Backward(documents) {
		x.roots[file] = append(x.roots[file], d.Node)
		x.origins[d] = origin{file, dir}
	}
	for _, root := range x.roots[file] {
		for _, service := range entries(root.Get("services")) {
			if base, ok := x.baseFile(service); ok {
				text := x.vars.text(service.Get("extends", "file").Text)
				x.extended[text] = append(x.extended[text], base)
				if _, err := x.parse(base, filepath.Dir(base)); isFault(err) {
					return nil, err
				}
			}
		}
	}
	return x.roots[file], nil
}

func (x *index) baseFile(service *document.Node) (string, bool) {
	file := service.Get("extends", "file")
	if file == nil {
		return "", false
	}
	return launch.Under(x.origins[service.Document()].dir, x.vars.text(file.Text)), true
}

// collect adds every definition of a service, strongest first.
func (d *definitions) collect(name string, roots []*document.Node) {
	for _, root := range roots {
		for _, section := range []string{"services", "jobs"} {
			service := root.Get(section, name)
			if service == nil || slices.Contains(d.nodes, service) {
				continue
			}
			d.nodes = append(d.nodes, service)
			base := service.Get("extends")
			scope := roots
			if file, ok := d.baseFile(service); ok {
				scope = d.roots[file]
			}
			if base != nil {
				d.collect(d.vars.text(cmp.Or(base.Get("service"), base).Text), scope)
			}
		}
	}
}

// definitions are the mappings that were merged into one service.
type definitions struct {
	*index
	nodes []*document.Node
}

// start returns the place of the service's name in the first file that says what it runs.
func (d *definitions) start() launch.Position {
	if len(d.nodes) == 0 {
		return launch.Position{}
	}
	defines := func(n *document.Node) bool { return cmp.Or(n.Get("image"), n.Get("build"), n.Get("extends")) != nil }
	return d.at(d.nodes[max(slices.IndexFunc(d.nodes, defines), 0)])
}

// key returns the place that sets a key, or else the service's.
func (d *definitions) key(key string) launch.Position {
	for _, n := range d.nodes {
		if value := n.Get(key); value != nil {
			return d.at(value)
		}
	}
	return d.start().Near()
}

// entry returns the place of the entry under key that matches, or else the key's. In a mapping
// match sees the entry's name, and in a list the entry itself or each of its fields.
func (d *definitions) entry(key string, match func(text string) bool) launch.Position {
	for _, n := range d.nodes {
		for _, member := range n.Get(key).Children() {
			if member.Key != "" && match(member.Key) {
				return d.at(member)
			}
		}
		for _, entry := range slices.Backward(entries(n.Get(key))) {
			fields := entries(entry)
			if target := entry.Get("target"); target != nil {
				fields = []*document.Node{target}
			}
			if slices.ContainsFunc(fields, func(field *document.Node) bool { return match(d.vars.text(field.Text)) }) {
				return d.at(entry)
			}
		}
	}
	return d.key(key).Near()
}

// unset returns the variables without a value that the given keys use.
func (d *definitions) unset(keys ...string) (list []launch.Setting[unsetVariable]) {
	for _, n := range d.nodes {
		for _, key := range keys {
			for _, entry := range entries(n.Get(key)) {
				for _, field := range entries(entry) {
					if u, ok := d.vars.unset[field.Text]; ok {
						list = append(list, launch.Set(u, d.at(field)))
					}
				}
			}
		}
	}
	return list
}
