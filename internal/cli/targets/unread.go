package targets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/compose"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/lint"
)

// An imageError is the failure to open an image. That is no fault of the file that names it, and so
// leaves a run unfinished.
type imageError struct{ error }

func (e imageError) Unwrap() error { return e.error }

// deliver reports an outcome. A file that was found, and cannot be judged, is a finding, and stops nothing.
func (u unit) deliver(ctx context.Context, o Outcome, done func(Outcome)) {
	_, ofImage := errors.AsType[imageError](o.Err)
	if o.Err != nil && (u.repository != nil || o.indirect) && !ofImage && ctx.Err() == nil {
		file := o.Name
		if strings.HasPrefix(o.Name, u.name+"#") {
			file = u.name
		}
		if u.repository != nil && u.repository.isRepeated(o) {
			return
		}
		o = u.unread(ctx, o.Name, u.explain(ctx, file, o.Err))
	}
	u.repository.reportOnce(o, done)
}

// explain says why a file was not judged, and how it can be.
func (u unit) explain(ctx context.Context, file string, err error) launch.Unread {
	unread := launch.Unread{At: launch.InFile(file, 0), Reason: err.Error(), Advice: fault.Hint(err)}
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == file {
		unread.Reason = failure.Err.Error()
	}
	_, _ = fmt.Sscanf(unread.Reason, "line %d:", &unread.At.Line) // Without one, it is about the whole file.
	check := "imgharden check " + argv.Quote(file)[0]
	switch base := u.baseOf(ctx, file); {
	case base != "", strings.Contains(unread.Reason, "has neither an image nor a build context"):
		files := argv.Quote("-f", cmp.Or(base, "BASE"), "-f", file)
		unread.Reason = "it only adds to another compose file"
		unread.Advice = "judge both: imgharden check -- docker compose " + strings.Join(files, " ") + " up"
	case u.kind != manifests && (plainName(file) != strings.ToLower(filepath.Base(file)) || strings.Contains(unread.Reason, "{{")):
		unread.Advice = "fill in the template, and run imgharden check on the result"
	case unread.Advice == "":
		unread.Advice = "correct that, and run " + check
	}
	return unread
}

// baseOf returns a compose file beside a part of one, with which that can be judged.
func (u unit) baseOf(ctx context.Context, file string) string {
	if u.kind != composeFile || file != u.name {
		return ""
	}
	base, ok := compose.DefaultFile(filepath.Dir(file))
	if !ok || base == file {
		return ""
	}
	if _, err := (compose.Project{Files: []string{base, file}}).Read(ctx, u.Images.Limits); err != nil {
		return ""
	}
	return base
}

// unread judges what was not judged, so that the finding is gated and ignored like any other.
func (c Checker) unread(ctx context.Context, name string, what launch.Unread) Outcome {
	networks := []launch.Network{{Name: "that it names", Reach: launch.Undeclared}}
	container := &launch.Container{At: what.At, Unread: []launch.Unread{what}, Networks: networks}
	target := lint.Target{Name: name, Launch: launchOf(container)}
	c.Rules = slices.DeleteFunc(slices.Clone(c.Rules), func(r *lint.Rule) bool { return r.ID != string(inspect.Unread) })
	c.Lint.User = ""
	return c.judge(ctx, target)
}
