package dockerfile

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/imgharden/imgharden/internal/dockerfile/machine"
	"github.com/imgharden/imgharden/internal/dockerfile/memfs"
	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
)

func (s *stage) run(ctx context.Context, c *instructions.RunCommand) error {
	if err := c.Expand(s.word); err != nil { // this reads the mounts anew, and leaves the command alone
		return err
	}
	env := maps.Clone(s.vars)
	for _, mount := range instructions.GetMounts(c) {
		if mount.Env != nil {
			env[*mount.Env] = unknown.Variable(*mount.Env)
		}
		if mount.Target == "" || s.abs(mount.Target) == "/" {
			continue
		}
		defer s.Cover(s.abs(mount.Target))()
		if err := s.fill(ctx, mount); err != nil {
			return err
		}
	}
	argv := s.commandOf(c)
	if len(argv) == 0 {
		s.Doubt()
		return nil
	}
	s.NeededRoot = false
	s.Run(machine.Command{
		Argv: argv, Env: env, User: s.config.User, Dir: s.config.WorkingDir,
		Line: lineOf(c), LineAt: s.lineFinder(c, argv[len(argv)-1]),
	})
	s.startsAsRoot = s.startsAsRoot || s.NeededRoot && s.userLine == 0
	return nil
}

func (s *stage) fill(ctx context.Context, mount *instructions.Mount) error {
	switch target := s.abs(mount.Target); mount.Type {
	case instructions.MountTypeBind:
		from, err := s.source(ctx, mount.From)
		if err != nil {
			return err
		}
		for _, f := range from.match(mount.Source) {
			s.Copy(from.FS, f, target, nil)
		}
	case instructions.MountTypeCache, instructions.MountTypeTmpfs:
		s.MakeDir(target, memfs.Owner{})
	default:
	}
	return nil
}

// commandOf returns the arguments that a RUN starts, or nil if no shell reads its script.
func (s *stage) commandOf(c *instructions.RunCommand) []string {
	if !c.PrependShell {
		return c.CmdLine
	}
	script := scriptOf(c)
	if line, ok := strings.CutPrefix(script, "#!"); ok && len(c.Files) > 0 {
		line, _, _ = strings.Cut(line, "\n")
		if interpreter := machine.Interpreter(line); interpreter != "" {
			return []string{interpreter, "-c", script}
		}
		return nil
	}
	// SHELL may start with a wrapper, such as conda run.
	argv := s.argv(instructions.ShellDependantCmdLine{CmdLine: []string{script}, PrependShell: true})
	if i := slices.IndexFunc(argv[:len(argv)-1], func(word string) bool { return machine.Interpreter(word) != "" }); i >= 0 {
		return argv[i:]
	}
	return nil
}

// scriptOf puts a RUN together with its heredocs.
func scriptOf(c *instructions.RunCommand) string {
	script := strings.Join(c.CmdLine, " ")
	if len(c.Files) > 0 && parser.MustParseHeredoc(script) != nil {
		if c.Files[0].Chomp {
			return parser.ChompHeredocContent(c.Files[0].Data)
		}
		return c.Files[0].Data
	}
	parts := []string{script}
	for _, file := range c.Files {
		parts = append(parts, file.Data+file.Name)
	}
	return strings.Join(parts, "\n")
}

// lineFinder returns what maps an offset in an instruction's script to a line. The parser drops
// comments and joins lines, so the lines are matched from the end, and those that are gone skipped.
func (f *File) lineFinder(c instructions.Command, script string) func(offset int) int {
	first := lineOf(c)
	last := lastLineOf(c)
	var starts, lines []int
	for line := min(last, len(f.lines)); line > first; line-- {
		rest := strings.TrimRightFunc(script, func(r rune) bool { return unicode.IsSpace(r) || r == f.escape })
		text := strings.TrimFunc(f.lines[line-1], func(r rune) bool { return unicode.IsSpace(r) || r == f.escape })
		if before, ok := strings.CutSuffix(rest, text); ok && text != "" {
			script = before
			starts = append(starts, -len(before))
			lines = append(lines, line)
		}
	}
	return func(offset int) int {
		if i, _ := slices.BinarySearch(starts, -offset); i < len(lines) {
			return lines[i]
		}
		return first
	}
}
