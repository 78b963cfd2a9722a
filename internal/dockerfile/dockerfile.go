// Package dockerfile sketches the image that a Dockerfile would give, so that the ordinary rules can
// judge it, and remembers which line did what. It runs nothing, and a sketch proves nothing.
//
// BuildKit's parser reads the file. Each instruction is then played on a file system in memory, RUN by
// package machine, and what it changed becomes a layer. So a finding's layer leads back to its line.
package dockerfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/secret"
)

// A Build holds what the command line of a build would say.
type Build struct {
	Args map[string]string
	// Target names the final stage. The default is the last.
	Target string
	// Context is the directory that COPY reads. The default is the Dockerfile's.
	Context string
	// Platform defaults to that of FROM, and then to Linux on this machine's architecture.
	Platform *v1.Platform
	// Drafts are read in place of the Dockerfile and the files of the context.
	Drafts userfile.Drafts
}

// A File is a parsed Dockerfile.
type File struct {
	Path string
	Build
	// Base names the image below the final stage. It is empty for scratch.
	Base string
	// BaseLine is the line of the FROM that names it.
	BaseLine int

	content []byte
	lines   []string
	escape  rune
	stages  []instructions.Stage
	final   int
	// parents holds for each stage the one that it is built on, or -1.
	parents []int
	// globals holds the arguments that are declared before the first stage.
	globals    variables
	globalLine map[string]int
	// instructions and statements say where things are written, which only a repair asks.
	instructions func() []instruction
	statements   func() []statement
}

// Read parses the Dockerfile at a path.
func Read(path string, build Build, limits limit.Set) (*File, error) {
	content, err := userfile.Read(path, limits)
	if err != nil {
		return nil, err
	}
	if draft, ok := build.Drafts.Of(path); ok {
		content = draft
	}
	build.Context = cmp.Or(build.Context, filepath.Dir(path))
	if info, err := os.Stat(build.Context); err != nil || !info.IsDir() {
		return nil, fault.WithHint(fmt.Errorf("the build context %s is no directory", build.Context),
			"name the directory that docker build is given")
	}
	return parse(path, content, build)
}

// Parse reads a Dockerfile that is no file of its own. Its findings bear the name as their path.
func Parse(name string, content []byte, build Build) (*File, error) {
	return parse(name, content, build)
}

// Content returns the bytes that were parsed.
func (f *File) Content() []byte { return f.content }

// With returns the same build as some drafts would leave it.
func (f *File) With(drafts userfile.Drafts) (*File, error) {
	build := f.Build
	build.Drafts = f.Drafts.With(drafts)
	content, ok := drafts.Of(f.Path)
	if !ok {
		content = f.content
	}
	return parse(f.Path, content, build)
}

// BuiltAs returns the Dockerfile as a launch builds it.
func (f *File) BuiltAs(b launch.Build) (*File, error) {
	build := Build{Args: b.Args, Target: b.Target, Context: cmp.Or(b.Context, filepath.Dir(f.Path)), Drafts: f.Drafts}
	return parse(f.Path, f.content, build)
}

func parse(path string, content []byte, build Build) (*File, error) {
	if bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")) {
		return nil, fault.WithHint(errors.New("the file is in UTF-16, which a builder cannot read"), "save it as UTF-8")
	}
	result, err := parser.Parse(bytes.NewReader(content))
	if err != nil {
		return nil, invalid(0, err)
	}
	stages, globals, err := instructions.Parse(result.AST, nil)
	if err != nil {
		return nil, invalid(0, err)
	}
	if len(stages) == 0 {
		return nil, fault.WithHint(errors.New("the Dockerfile has no FROM"), "start it with the image that it builds on")
	}
	f := &File{
		Path: path, Build: build, content: content,
		lines: strings.Split(string(content), "\n"), escape: result.EscapeToken, stages: stages,
	}
	f.instructions = sync.OnceValue(func() []instruction { return instructionsOf(content) })
	f.statements = sync.OnceValue(func() []statement { return statementsOf(f.instructions()) })
	if err := f.declareGlobals(globals); err != nil {
		return nil, err
	}
	f.final, err = f.targetStage()
	if err != nil {
		return nil, err
	}
	return f, f.resolveBases()
}

// invalid words an error of BuildKit's, which may quote the file.
func invalid(line int, err error) error {
	located, ok := errors.AsType[*parser.LocationError](err)
	if ok && len(located.Locations) > 0 && len(located.Locations[0]) > 0 {
		line = located.Locations[0][0].Start.Line
	}
	text := secret.Mask(unknown.Show(strings.TrimPrefix(err.Error(), fmt.Sprintf("dockerfile parse error on line %d: ", line))))
	return fault.WithHint(fmt.Errorf("line %d: %s", max(line, 1), text), "a build would stop there too: correct the Dockerfile")
}

// HostPlatform returns the platform that a builder on this machine takes unless it is told another.
func HostPlatform() *v1.Platform { return &v1.Platform{OS: "linux", Architecture: runtime.GOARCH} }

func (f *File) declareGlobals(commands []instructions.ArgCommand) error {
	host := HostPlatform()
	f.globals = variables{}
	f.globalLine = map[string]int{}
	for prefix, p := range map[string]*v1.Platform{"BUILD": host, "TARGET": cmp.Or(f.Platform, host)} {
		parts := map[string]string{"PLATFORM": p.String(), "OS": p.OS, "ARCH": p.Architecture, "VARIANT": p.Variant}
		for name, value := range parts {
			f.globals[prefix+name] = cmp.Or(f.Args[prefix+name], value)
		}
	}
	for _, c := range commands {
		for _, arg := range c.Args {
			value, err := f.valueOf(arg, f.globals)
			if err != nil {
				return invalid(lineOf(&c), err)
			}
			f.globals[arg.Key] = value
			f.globalLine[arg.Key] = lineOf(&c)
		}
	}
	return nil
}

func (f *File) targetStage() (int, error) {
	if f.Target == "" {
		return len(f.stages) - 1, nil
	}
	if i, ok := instructions.HasStage(f.stages, f.Target); ok {
		return i, nil
	}
	var names []string
	for _, s := range f.stages {
		names = append(names, s.Name)
	}
	hint := "name one with FROM IMAGE AS NAME"
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	if len(names) > 0 {
		hint = suggest.Hint(f.Target, names)
	}
	return 0, fault.WithHint(fmt.Errorf("the Dockerfile has no stage %q", f.Target), "%s", hint)
}

func (f *File) resolveBases() (err error) {
	for i := range f.stages {
		s := &f.stages[i]
		for _, word := range []*string{&s.BaseName, &s.Platform} {
			*word, err = f.expand(*word, f.globals)
			if err != nil {
				return invalid(firstLineOf(*s), err)
			}
		}
	}
	f.findParents()
	root := f.ancestry(f.final)[0]
	f.BaseLine = firstLineOf(root)
	if root.BaseName == "" {
		return invalid(f.BaseLine, errors.New("the name of the base is empty"))
	}
	if root.BaseName != "scratch" {
		f.Base = root.BaseName
	}
	if f.Platform == nil && root.Platform != "" && !unknown.In(root.Platform) {
		f.Platform, _ = v1.ParsePlatform(root.Platform)
	}
	return nil
}

// findParents gives each stage the first earlier one of its base's name.
func (f *File) findParents() {
	named := map[string]int{}
	for i, s := range f.stages {
		parent, found := named[strings.ToLower(s.BaseName)]
		if !found {
			parent = -1
		}
		f.parents = append(f.parents, parent)
		if _, taken := named[strings.ToLower(s.Name)]; !taken && s.Name != "" {
			named[strings.ToLower(s.Name)] = i
		}
	}
}

// ancestry returns a stage after the stages that it is built on.
func (f *File) ancestry(stage int) (chain []instructions.Stage) {
	for ; stage >= 0; stage = f.parents[stage] {
		chain = append(chain, f.stages[stage])
	}
	slices.Reverse(chain)
	return chain
}

func lineOf(c instructions.Command) int { return c.Location()[0].Start.Line }

func lastLineOf(c instructions.Command) int { return c.Location()[len(c.Location())-1].End.Line }
