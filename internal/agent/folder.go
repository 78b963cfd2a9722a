package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// A File is one file of a policy folder.
type File struct {
	Content    []byte
	Executable bool
}

// A Folder is the content of an agent's policy folder, by names relative to it.
type Folder map[string]File

// Validate returns the folder that holds only a user's policy file, or the reason why the agent
// would not load it. The error names the file as source.
func (a *Agent) Validate(source string, content []byte) (Folder, error) {
	folder := Folder{a.policyFile(content): {Content: content}}
	p, err := a.loadFolder(folder)
	if err != nil {
		return nil, err
	}
	if problem, found := p.Failure(); found {
		return nil, fault.WithHint(fmt.Errorf("%s:%d: %s", source, max(problem.Line, 1), problem.Message),
			"mend the file; it would be installed as %s", problem.Path)
	}
	if len(bytes.TrimLeft(content, "\ufeff \t\r\n")) == 0 {
		return nil, fault.WithHint(fmt.Errorf("%s is empty", source), "write the policy again, or use --deny alone")
	}
	return folder, nil
}

// Failure returns the first problem that keeps some of the policy from loading.
func (p *Policy) Failure() (Problem, bool) {
	for _, problem := range p.Problems {
		if !problem.Minor {
			return problem, true
		}
	}
	return Problem{}, false
}

// MountedAt returns the folder as a read-only mount that is root's and readable.
func (f Folder) MountedAt(target string) rootfs.Mount {
	mount := rootfs.Mount{Target: target, ReadOnly: true, Files: []rootfs.MountedFile{{Name: ".", Mode: fs.ModeDir | 0o755}}}
	for name, file := range f {
		mount.Files = append(mount.Files, rootfs.MountedFile{Name: name, Mode: 0o644, Content: file.Content})
	}
	return mount
}

func (a *Agent) loadFolder(folder Folder) (*Policy, error) {
	empty, err := rootfs.Merge(nil, nil)
	if err != nil {
		return nil, err
	}
	return a.policy(empty.WithMounts(false, []rootfs.Mount{folder.MountedAt(a.Folder)}), Account{Home: "/", Getenv: func(string) string { return "" }}, nil)
}

// Copy returns the image's own policy folder with its links followed, to be mounted over itself.
// It leaves out what is no policy file and is closed to the account. Errors are those of
// [rootfs.Tree.ReadFile].
func (p *Policy) Copy(tree *rootfs.Tree, reader rootfs.Credentials) (Folder, error) {
	var (
		folder  = Folder{}
		errs    []error
		visited = map[*rootfs.File]bool{}
	)
	for queue := []string{p.Folder}; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		switch f := tree.Stat(name); {
		case f == nil, visited[f]:
		case f.IsDir():
			visited[f] = true
			for _, child := range f.Children() {
				queue = append(queue, path.Join(name, child.Name))
			}
		case f.Mode.IsRegular() && (slices.Contains(p.Files, name) || tree.Can(reader, rootfs.Read, name)):
			content, err := tree.ReadFile(name)
			folder[strings.TrimPrefix(name, p.Folder+"/")], errs = File{content, f.Mode&fs.FileMode(0o111) != 0}, append(errs, err)
		}
	}
	return folder, errors.Join(errs...)
}

// Enforce returns a copy of a folder with the denials merged in, and a note on each that the agent
// cannot hold firmly. It fails if the folder does not load, or a word that was named cannot be denied.
func (a *Agent) Enforce(folder Folder, words deny.Set) (Folder, []string, error) {
	p, err := a.loadFolder(folder)
	if err != nil {
		return nil, nil, err
	}
	lacking, _ := p.Lacks(words)
	edits, err := p.Deny(lacking...)
	if err == nil {
		folder = a.apply(folder, edits)
	}
	denyErr := err
	if p, err = a.loadFolder(folder); err != nil {
		return nil, nil, err
	}
	if problem, found := p.Failure(); found {
		return nil, nil, fault.WithHint(fmt.Errorf("%s:%d: %s", problem.Path, max(problem.Line, 1), problem.Message), "give a policy with --policy %s=FILE", a.Name)
	}
	if denyErr != nil {
		return nil, nil, fault.WithHint(fmt.Errorf("%s: %w", a.Title, denyErr), "give a policy with --policy %s=FILE", a.Name)
	}
	var notes []string
	_, unenforceable := p.Lacks(words)
	for _, word := range unenforceable {
		note := fmt.Sprintf("%s cannot be held to --deny %s: %s", a.Title, word, p.Tools[word].Cause)
		if words.Named(word) {
			return nil, nil, fault.WithHint(errors.New(note), "--deny all asks each agent only for what it can enforce")
		}
		notes = append(notes, note)
	}
	return folder, notes, nil
}

func (a *Agent) apply(folder Folder, edits []edit.Edit) Folder {
	result, splices := Folder{}, map[string][]edit.Splice{}
	maps.Copy(result, folder)
	for _, e := range edits {
		switch e := e.(type) {
		case edit.WriteFile:
			result[strings.TrimPrefix(e.Path, a.Folder+"/")] = File{Content: []byte(e.Content)}
		case edit.Splice:
			name := strings.TrimPrefix(e.Path, a.Folder+"/")
			splices[name] = append(splices[name], e)
			result[name] = File{Content: edit.Apply(folder[name].Content, splices[name])}
		}
	}
	return result
}
