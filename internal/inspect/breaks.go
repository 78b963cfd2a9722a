package inspect

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/internal/privilege/impact"
	"github.com/imgharden/imgharden/internal/privilege/startup"
)

// Breaks returns what start-up could do in one input, and cannot in another. It reads the host for both.
// A launch that names an account which the image lacks never started it, and so loses nothing.
func Breaks(ctx context.Context, before, after Input) (breaks []impact.Break, err error) {
	if err := before.readHostScripts(ctx); errors.Is(err, account.ErrUnknown) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := after.readHostScripts(ctx); err != nil {
		return nil, err
	}
	err = before.withSubjects(ctx, func(old []*Subject) error {
		return after.withSubjects(ctx, func(now []*Subject) error {
			breaks = nil
			for i, s := range old {
				breaks = append(breaks, impact.Breaks(s.Privilege, now[min(i, len(now)-1)].Privilege)...)
			}
			return nil
		})
	})
	return breaks, err
}

// ReadOtherStarts is [Input.ReadHost], and also adds to start-up what other launches run in the image.
func (in *Input) ReadOtherStarts(ctx context.Context, launches []*launch.Container) error {
	for _, c := range launches {
		other := Input{Image: in.Image, Launch: c, Settings: in.Settings}
		var commands []startup.Command
		err := other.readHostScripts(ctx)
		if err == nil {
			err = other.withSubjects(ctx, func(subjects []*Subject) error {
				commands = subjects[0].startCommands(subjects[0].Starter)
				return nil
			})
		}
		if err != nil && !errors.Is(err, account.ErrUnknown) {
			return err
		}
		for _, command := range commands {
			command.Main = false
			in.otherStarts = append(in.otherStarts, command)
		}
		in.scripts = slices.Concat(in.scripts, other.scripts)
	}
	return in.ReadHost()
}

// withSubjects first tries the analysis that is at hand, since that of a long script takes seconds.
func (in *Input) withSubjects(ctx context.Context, use func([]*Subject) error) error {
	return in.Image.RunUntilLoaded(ctx, func() (err error) {
		subjects := in.analysed
		in.analysed = nil
		if subjects == nil {
			subjects, err = Subjects(*in)
		}
		if err != nil {
			return err
		}
		return use(subjects)
	})
}

// maxScriptDepth is how far mounted scripts are followed into one another. What lies deeper is a doubt.
const maxScriptDepth = 8

// readHostScripts is [Input.ReadHost], and also reads the mounted scripts that start-up runs.
// They show what it needs today. No verdict may rest on them, since the agent can change them.
func (in *Input) readHostScripts(ctx context.Context) error {
	if err := in.ReadHost(); err != nil || in.Launch == nil {
		return err
	}
	for range maxScriptDepth {
		var last []*Subject
		err := in.withSubjects(ctx, func(subjects []*Subject) error {
			last = subjects
			return nil
		})
		if err != nil {
			return err
		}
		scripts := last[0].mountedScripts()
		if len(scripts) == 0 {
			in.analysed = last
			return nil
		}
		in.scripts = slices.Concat(in.scripts, scripts)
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

// RunUntilAllLoaded is [Image.RunUntilLoaded] for an analysis that reads several images.
func RunUntilAllLoaded(ctx context.Context, images []*Image, analyse func() error) error {
	if len(images) == 0 {
		return analyse()
	}
	return images[0].RunUntilLoaded(ctx, func() error { return RunUntilAllLoaded(ctx, images[1:], analyse) })
}
