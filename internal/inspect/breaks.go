package inspect

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/privilege"
)

// Breaks returns what start-up could do in one input, and cannot in another.
func Breaks(ctx context.Context, before, after Input) (breaks []privilege.Break, err error) {
	err = before.withSubjects(ctx, func(old []*Subject) error {
		return after.withSubjects(ctx, func(now []*Subject) error {
			breaks = nil
			for i, s := range old {
				breaks = append(breaks, privilege.Breaks(s.Privilege, now[min(i, len(now)-1)].Privilege)...)
			}
			return nil
		})
	})
	return breaks, err
}

func (in Input) withSubjects(ctx context.Context, use func([]*Subject) error) error {
	return in.Image.RunUntilLoaded(ctx, func() error {
		subjects, err := Subjects(in)
		if err != nil {
			return err
		}
		return use(subjects)
	})
}

// maxScriptDepth is how far mounted scripts are followed into one another. What lies deeper is a doubt.
const maxScriptDepth = 8

// ReadHostScripts is [Input.ReadHost], and also reads the mounted scripts that start-up runs.
// They show what it needs today. No verdict may rest on them, since the agent can change them.
func (in *Input) ReadHostScripts(ctx context.Context) error {
	if err := in.ReadHost(); err != nil || in.Launch == nil {
		return err
	}
	for range maxScriptDepth {
		var scripts []rootfs.Mount
		err := in.withSubjects(ctx, func(subjects []*Subject) error {
			scripts = subjects[0].mountedScripts()
			return nil
		})
		if err != nil || len(scripts) == 0 {
			return err
		}
		in.host.mounts = slices.Concat(in.host.mounts, scripts)
	}
	return nil
}

// mountedScripts reads the files of this machine that start-up runs, and that the tree still lacks.
func (s *Subject) mountedScripts() (scripts []rootfs.Mount) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.Privilege.StartUpLoads()))) {
		m, ok := s.Started().MountAt(name)
		if !ok || m.Type != launch.Bind || m.Resolved == "" || s.Tree.Stat(name) != nil {
			continue
		}
		content, err := userfile.ReadRegular(filepath.Join(m.Resolved, strings.TrimPrefix(name, m.Target)), s.Limits)
		if err == nil {
			file := rootfs.MountedFile{Name: ".", Mode: 0o755, Content: content}
			scripts = append(scripts, rootfs.Mount{Target: name, Files: []rootfs.MountedFile{file}})
		}
	}
	return scripts
}
