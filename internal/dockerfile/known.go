package dockerfile

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
)

// This file says how far a sketch can be relied on, for the instructions that are added to its Dockerfile.

// BaseIsOpened reports whether the sketch holds the real files and settings of its base.
func (s *Sketch) BaseIsOpened() bool { return s.final.base != nil || s.final.Base == "" }

// BaseIsKnown also holds for an official image that was not opened, which brings nothing for a coding agent.
func (s *Sketch) BaseIsKnown() bool { return s.BaseIsOpened() || rootImage.MatchString(s.final.Base) }

// HasShell reports whether one more RUN would find a shell and the usual tools.
func (s *Sketch) HasShell() bool {
	if s.BaseIsOpened() {
		return s.final.Stat("/bin/sh") != nil
	}
	return s.BaseIsKnown() || s.finalHas(func(in instruction) bool { return in.is("run") && !in.Attributes["json"] })
}

// Lacks reports whether one more RUN would not find a program that every stock system has in /usr/bin or /bin.
func (s *Sketch) Lacks(program string) bool {
	for dir := range strings.SplitSeq(s.final.vars["PATH"], ":") {
		name := path.Join(dir, program)
		assumed := !s.BaseIsOpened() && (dir == "/usr/bin" || dir == "/bin") && !s.final.WasRemoved("/usr/bin/"+program)
		if assumed || s.final.Stat(name) != nil {
			return false
		}
	}
	return true
}

// EntrypointIsKnown reports whether the built image has the entrypoint and the command of the sketch.
func (s *Sketch) EntrypointIsKnown() bool {
	return s.BaseIsOpened() || s.finalHas(func(in instruction) bool { return in.is("entrypoint") })
}

func (s *Sketch) finalHas(match func(instruction) bool) bool {
	f := s.final.File
	return slices.ContainsFunc(f.instructions(), func(in instruction) bool {
		return match(in) && f.builds(f.final, in.StartLine)
	})
}

// SurelyHas reports whether the built image has a file of the sketch, and for a regular file its content.
func (s *Sketch) SurelyHas(name string) bool {
	top := s.final.Lstat(name)
	if top == nil {
		return false
	}
	for f := range top.Walk() {
		if !f.Opaque && (f.FromBase() || f.Mode.IsRegular() && s.isWritten(f)) {
			return true
		}
	}
	return false
}

// isWritten reports whether each line of a file comes from the base, or from a step that is surely taken.
func (s *Sketch) isWritten(f *memfs.File) bool {
	content, _ := s.final.Read(f)
	if content == memfs.Program(f.Name()) {
		return false
	}
	for line := range strings.Count(content, "\n") + 1 {
		if origin := f.OriginOf(line + 1); origin.Doubtful || origin.Line == 0 && !s.BaseIsOpened() {
			return false
		}
	}
	return true
}

var mergedDir = regexp.MustCompile(`^/usr(/(bin|sbin|lib)/.*)`)

// PlacesOf returns where the built image may have a file of the sketch. The stand-in for a base has
// /bin as a link to /usr/bin, and the real one may not.
func (s *Sketch) PlacesOf(name string) []string {
	if match := mergedDir.FindStringSubmatch(name); match != nil && !s.BaseIsOpened() {
		return []string{name, match[1]}
	}
	return []string{name}
}

// decidesRights matches the files that a step relies on without naming them.
var decidesRights = regexp.MustCompile(`^/etc/(sudo|doas|pam\.|polkit-1/|security/|passwd$|group$|g?shadow$)`)

// SourceOf returns the file of the build context that a file of the image is a copy of, if no step
// of a build can miss its present content.
func (s *Sketch) SourceOf(name string) (source string, ok bool) {
	f := s.final.File
	copied := s.final.Lstat(name)
	if copied == nil || copied.Source == "" || copied.Opaque {
		return "", false
	}
	line := copied.OriginOf(1).Line
	for _, in := range f.instructions() {
		if in.holds(line) && decidesRights.MatchString(name) && f.firstNeed(line, in.end) > 0 {
			return "", false
		}
	}
	names := func(text string) bool {
		return strings.Contains(text, path.Base(name)) || strings.Contains(text, path.Base(copied.Source))
	}
	used := slices.ContainsFunc(f.statements(), func(st statement) bool {
		return names(st.source(st)) && !slices.Contains(passive, st.name)
	})
	usedElsewhere := slices.ContainsFunc(f.instructions(), func(in instruction) bool {
		return names(in.text()) && (in.is("run") && in.Attributes["json"] || !f.servesOnlyFinal(in.StartLine) ||
			!f.builds(f.final, in.StartLine) && !in.holds(line))
	})
	return copied.Source, !used && !usedElsewhere
}
