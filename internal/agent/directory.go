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

// A File is one file of a policy directory.
type File struct {
	Content    []byte
	Executable bool
}

// A Dir is the content of an agent's policy directory, by names relative to it.
type Dir map[string]File

// Validate returns the directory that holds only a user's policy file, or the reason why the agent
// would not load it. The error names the file as source.
func (a *Agent) Validate(source string, content []byte) (Dir, error) {
	dir := Dir{a.policyFile(content): {Content: content}}
	p, err := a.loadDir(dir)
	if err != nil {
		return nil, err
	}
	if problem, found := p.Failure(); found {
		return nil, fault.WithHint(fmt.Errorf("%s:%d: %s", source, max(problem.Line, 1), problem.Message),
			"fix the file; it would be installed as %s", problem.Path)
	}
	if len(bytes.TrimLeft(content, "\ufeff \t\r\n")) == 0 {
		return nil, fault.WithHint(fmt.Errorf("%s is empty", source), "write the policy again, or use --deny alone")
	}
	return dir, nil
}

// Failure returns the first problem that keeps some of the policy from loading.
func (p *Policy) Failure() (Problem, bool) {
	for _, problem := range p.Problems {
		if !problem.Slip {
			return problem, true
		}
	}
	return Problem{}, false
}

// MountedAt returns the directory as a read-only mount that is root's and readable.
func (f Dir) MountedAt(target string) rootfs.Mount {
	mount := rootfs.Mount{Target: target, ReadOnly: true, Files: []rootfs.MountedFile{{Name: ".", Mode: fs.ModeDir | 0o755}}}
	for name, file := range f {
		mount.Files = append(mount.Files, rootfs.MountedFile{Name: name, Mode: 0o644, Content: file.Content})
	}
	return mount
}

func (a *Agent) loadDir(dir Dir) (*Policy, error) { return a.LoadMount(dir.MountedAt(a.Dir)) }

// LoadMount returns the policy in a mount by itself, as an ordinary account would load it.
func (a *Agent) LoadMount(mount rootfs.Mount) (*Policy, error) {
	empty, err := rootfs.Merge(nil, nil)
	if err != nil {
		return nil, err
	}
	nobody := Account{Credentials: rootfs.Credentials{UID: 65534}, Home: "/", Getenv: func(string) string { return "" }}
	return a.policy(empty.WithMounts(false, []rootfs.Mount{mount}), nobody, nil)
}

// Copy returns the image's own policy directory with its links followed, to be mounted over itself.
// It leaves out what is no policy file and is closed to the account. Errors are those of
// [rootfs.Tree.ReadFile].
func (p *Policy) Copy(tree *rootfs.Tree, reader rootfs.Credentials) (Dir, error) {
	var (
		dir     = Dir{}
		errs    []error
		visited = map[*rootfs.File]bool{}
	)
	for queue := []string{p.Dir}; len(queue) > 0; queue = queue[1:] {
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
			errs = append(errs, err)
			dir[strings.TrimPrefix(name, p.Dir+"/")] = File{content, f.Mode&fs.FileMode(0o111) != 0}
		}
	}
	return dir, errors.Join(errs...)
}

// Enforce returns a copy of a directory with the denials merged in, its slips corrected and the
// account's own routes closed, and a note on each word that the agent cannot hold firmly. It fails if
// the directory does not load, or a word that was named cannot be denied.
func (a *Agent) Enforce(dir Dir, words deny.Set) (Dir, []string, error) {
	p, err := a.loadDir(dir)
	// Each round is planned on the text that the last one left.
	for round := 0; err == nil && round < maxRounds; round++ {
		var edits []edit.Edit
		edits, err = p.nextEdits(words)
		if err != nil {
			return nil, nil, fault.WithHint(err, "give a policy with --policy %s=FILE", a.Name)
		}
		if len(edits) == 0 {
			break
		}
		dir = a.apply(dir, edits)
		p, err = a.loadDir(dir)
	}
	if err != nil {
		return nil, nil, err
	}
	var notes []string
	_, unenforceable := p.Lacks(words)
	for _, word := range unenforceable {
		note := fmt.Sprintf("%s cannot enforce --deny %s: %s", a.Title, word, p.Tools[word].Cause)
		if words.Named(word) && word != deny.Peers { // The launch keeps peers apart too.
			return nil, nil, fault.WithHint(errors.New(note), "--deny all asks each agent only for what it can enforce")
		}
		notes = append(notes, note)
	}
	return dir, notes, nil
}

// maxRounds is far more than a policy needs. What is left after it shows when the launch is checked.
const maxRounds = 200

// nextEdits returns one step towards a policy that holds the words, and none once it does.
func (p *Policy) nextEdits(words deny.Set) ([]edit.Edit, error) {
	problem, failed := p.Failure()
	failure := fmt.Errorf("%s:%d: %s", problem.Path, max(problem.Line, 1), problem.Message)
	if lacking, _ := p.Lacks(words); len(lacking) > 0 {
		edits, err := p.Deny(p.WithUnconfirmed(lacking[0], words)...)
		switch {
		case err == nil:
			return edits, nil
		case !failed:
			return nil, fmt.Errorf("%s: %w", p.Title, err)
		}
	}
	if failed {
		return nil, failure
	}
	for _, slip := range p.Problems {
		if slip.Edits != nil {
			return slip.Edits, nil
		}
	}
	for _, route := range p.routes {
		if route.Sure && route.Closable() {
			return route.Close()
		}
	}
	return nil, nil
}

func (a *Agent) apply(dir Dir, edits []edit.Edit) Dir {
	result := Dir{}
	splices := map[string][]edit.Splice{}
	maps.Copy(result, dir)
	for _, e := range edits {
		switch e := e.(type) {
		case edit.WriteFile:
			result[strings.TrimPrefix(e.Path, a.Dir+"/")] = File{Content: []byte(e.Content)}
		case edit.Splice:
			name := strings.TrimPrefix(e.Path, a.Dir+"/")
			splices[name] = append(splices[name], e)
			result[name] = File{Content: edit.Apply(dir[name].Content, splices[name])}
		}
	}
	return result
}
