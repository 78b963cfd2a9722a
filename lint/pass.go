package lint

import (
	"io/fs"
	"iter"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/secret"
)

type subjectHandle = inspect.Handle

// A Pass is one run of one rule on one target, for one account.
// If the target has no image, the Pass has no files, and its Agent and Config are zero.
type Pass struct {
	Agent Account
	// Config may hold secrets.
	Config v1.Config

	subjectHandle
	rule        *Rule
	read        func(path string) ([]byte, error)
	findings    []Finding
	repairFiles bool
}

// A File is a file, directory or link that is visible in the container.
type File struct {
	Path     string
	Mode     fs.FileMode
	UID, GID int
	Size     int64
}

func fileOf(f *rootfs.File) File { return File{f.Path(), f.Mode, f.UID, f.GID, f.Size} }

// Files yields every file, sorted by path.
func (p *Pass) Files() iter.Seq[File] {
	return func(yield func(File) bool) {
		if tree := inspect.Of(p).Tree; tree != nil {
			for _, f := range tree.Find(func(*rootfs.File) bool { return true }) {
				if !yield(fileOf(f)) {
					return
				}
			}
		}
	}
}

// Stat returns the file that path leads to.
func (p *Pass) Stat(path string) (File, bool) {
	if tree := inspect.Of(p).Tree; tree != nil {
		if f := tree.Stat(path); f != nil {
			return fileOf(f), true
		}
	}
	return File{}, false
}

// ReadFile returns the content of the file that path leads to, which the caller must not change.
//
// A call may fail because the file is not in memory yet. Return that error as any other: the rule
// then runs again. However many files it reads, that takes only a few passes over a layer.
func (p *Pass) ReadFile(path string) ([]byte, error) {
	if inspect.Of(p).Tree != nil {
		return p.read(path)
	}
	return nil, &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
}

// AgentCanChange reports whether the agent's account can edit, replace or create path, through
// the file itself or through any directory or link on the way.
func (p *Pass) AgentCanChange(path string) bool {
	s := inspect.Of(p)
	return s.Tree != nil && len(s.Tree.Openings(s.Credentials(), path)) > 0
}

// Denies reports whether [Options.Deny] has a word, by name or through "all".
func (p *Pass) Denies(word string) bool { return inspect.Of(p).Deny.Has(deny.Word(word)) }

// InGroup reports whether the agent's process has the group with the given name.
func (p *Pass) InGroup(name string) bool {
	s := inspect.Of(p)
	if s.Accounts == nil {
		return false
	}
	group, ok := s.Accounts.Group(name)
	return ok && slices.Contains(s.Agent.GIDs, group.GID)
}

// CodingAgents returns each coding agent that is installed or has a policy, with what that leaves it.
func (p *Pass) CodingAgents() []CodingAgent { return codingAgentsOf(inspect.Of(p)) }

// Report records a finding, with any secret in its text masked. A finding without a severity
// takes that of the rule.
func (p *Pass) Report(f Finding) {
	s := inspect.Of(p)
	f.Rule = p.rule.ID
	if !f.Severity.valid() {
		f.Severity = p.rule.Severity
	}
	if !f.Severity.valid() {
		f.Severity = Critical // a rule's oversight must not open the gate
	}
	if f.Layer == nil && !f.Local && f.Path != "" && s.Tree != nil {
		if file := s.Tree.Lstat(f.Path); file != nil && file.Origin.Layer >= 0 {
			f.Layer = &Layer{Index: file.Origin.Layer}
		}
	}
	texts := []*string{&f.Message, &f.Path, &f.Evidence, &f.Key, &f.Advice}
	if f.Fix != nil {
		f.Fix = new(*f.Fix)
		texts = append(texts, &f.Fix.Summary, &f.Fix.Effect, &f.Fix.Warning)
	}
	for _, text := range texts {
		*text = secret.Mask(*text)
	}
	f.Fingerprint = f.fingerprint()
	p.findings = append(p.findings, f)
}
