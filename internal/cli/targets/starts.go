package targets

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/internal/launch/devcontainer"
	"github.com/imgharden/imgharden/internal/launch/run"
	"github.com/imgharden/imgharden/lint"
)

// Starts are the launches that start an image, with what to tell the user about them.
type Starts struct {
	Launches []*lint.Launch
	// Files holds the file that names each launch, which is empty for a command.
	Files []string
	Notes []string
}

func (s *Starts) add(file string, containers ...*launch.Container) {
	for _, c := range containers {
		s.Launches = append(s.Launches, launchOf(c))
		s.Files = append(s.Files, file)
	}
}

// NamedStarts reads the launch files, and the run command, that the user gave for an image. That may be empty.
func (c Checker) NamedStarts(ctx context.Context, image string, files, command []string) (starts Starts, err error) {
	for _, file := range files {
		containers, err := c.readLaunchFile(ctx, file)
		if err == nil {
			containers, err = c.chooseStarts(image, containers)
		}
		if err != nil {
			return Starts{}, fmt.Errorf("%s: %w", file, within(file, err))
		}
		starts.add(file, containers...)
	}
	if len(files) > 0 {
		starts.Notes = []string{"start-up includes the commands of " + strings.Join(files, ", ")}
	}
	if command == nil {
		return starts, nil
	}
	containers, err := run.Read(ctx, command, c.Images.Limits)
	if err == nil {
		containers, err = c.chooseStarts(image, containers)
	}
	starts.add("", containers...)
	return starts, err
}

func (c Checker) readLaunchFile(ctx context.Context, file string) ([]*launch.Container, error) {
	if _, err := os.Stat(file); err != nil {
		return nil, fault.WithHint(errors.Unwrap(err), "correct the path")
	}
	switch kindOf(file) {
	case composeFile:
		return c.readCompose(ctx, file)
	case devContainerFile:
		container, err := devcontainer.Read(ctx, file, c.Images.Limits)
		return []*launch.Container{container}, err
	default:
		return nil, fault.WithHint(errors.New("it is no compose file or devcontainer.json"),
			"name one of those, or give a run command after --")
	}
}

// chooseStarts returns those of a file's containers that start an image.
func (c Checker) chooseStarts(image string, containers []*launch.Container) ([]*launch.Container, error) {
	if len(containers) == 1 {
		return containers, nil
	}
	for _, chosen := range []func(*launch.Container) bool{
		func(s *launch.Container) bool { return slices.ContainsFunc(c.Services, s.IsNamed) },
		func(s *launch.Container) bool { return len(c.Services) == 0 && runsImage(s, image) },
		func(s *launch.Container) bool {
			return len(c.Services) == 0 && s.Labels[launch.RoleLabel] == launch.RoleAgent
		},
	} {
		found := slices.DeleteFunc(slices.Clone(containers), func(s *launch.Container) bool { return !chosen(s) })
		if len(found) > 0 {
			return found, nil
		}
	}
	return nil, fault.WithHint(errors.New("it is not clear which service is the agent"),
		"give --service one of: %s", strings.Join(launch.Names(containers), ", "))
}

// repositoryOf returns an image's name without its tag, which is empty for a file.
func repositoryOf(image string) string {
	for _, prefix := range []string{"docker://", "docker-daemon:"} {
		image = strings.TrimPrefix(image, prefix)
	}
	reference, err := name.ParseReference(image)
	if err != nil || strings.HasPrefix(image, "oci:") || strings.Contains(image, "-archive:") || transport.IsImage(image) {
		return ""
	}
	return strings.TrimPrefix(reference.Context().RepositoryStr(), "library/")
}

// runsImage passes over the registry and the tag, since a launch mostly names the image that fix will write.
func runsImage(c *launch.Container, image string) bool {
	return repositoryOf(image) != "" && repositoryOf(c.Image.Value) == repositoryOf(image)
}

// StartsHere looks in the working directory for the launch files that start an image. A launch that names the image
// is sure to. If none does, one counts that builds its image under a name of its own, or that may mean an image in a file.
func (c Checker) StartsHere(ctx context.Context, image string) Starts {
	var sure, likely Starts
	var notes []string
	for _, file := range launchFilesIn(".") {
		kind := c.kindOfFound(file)
		if strings.HasSuffix(file, ".json") {
			kind = devContainerFile
		}
		if kind != composeFile && kind != devContainerFile {
			continue
		}
		containers, err := c.readLaunchFile(ctx, file)
		if err != nil {
			notes = append(notes, file+" may start this image, but cannot be read; check it to see why")
			continue
		}
		mayMean := func(s *launch.Container) bool { return s.Dockerfile != "" || repositoryOf(image) == "" }
		candidates := slices.DeleteFunc(slices.Clone(containers), func(s *launch.Container) bool { return !mayMean(s) })
		for _, s := range containers {
			if runsImage(s, image) {
				sure.add(file, s)
			} else if mayMean(s) && (len(candidates) == 1 || isNamedAsAgent(s)) {
				likely.add(file, s)
			}
		}
	}
	found := sure
	if len(sure.Launches) == 0 {
		found = likely
	}
	if len(found.Launches) == 0 {
		notes = append(notes, "saw no launch file here that starts this image; if one has commands of its own, name it with --launch")
	} else {
		read := strings.Join(slices.Compact(slices.Clone(found.Files)), ", ")
		notes = append(notes, "start-up includes the commands of "+read+"; --launch names another file, or none")
	}
	found.Notes = notes
	return found
}

// launchFilesIn returns the files of a directory that have the usual names of launch files.
func launchFilesIn(dir string) (files []string) {
	for _, pattern := range []string{
		"*compose*.y*ml", "devcontainer.json", ".devcontainer.json",
		".devcontainer/*compose*.y*ml", ".devcontainer/*devcontainer*.json", ".devcontainer/*/devcontainer.json",
	} {
		matches, _ := fs.Glob(os.DirFS(dir), pattern) // Only a bad pattern is an error.
		isLock := func(match string) bool { return strings.HasSuffix(match, "-lock.json") }
		files = append(files, slices.DeleteFunc(matches, isLock)...)
	}
	return files
}

// IsLaunchFile reports whether an argument names a compose file or a devcontainer.json.
func IsLaunchFile(argument string) bool {
	kind := kindOf(argument)
	return kind == composeFile || kind == devContainerFile
}

// ImageOf returns the name of the image that a launch runs. One that it builds must be in the engine.
func ImageOf(l *lint.Launch) (string, error) {
	c := inspect.LaunchOf(l)
	switch {
	case c.Image.Value == "":
		return "", fault.WithHint(errors.New(c.At.Path+" builds its image, and gives it no name"),
			"build it, and run: imgharden verify IMAGE --launch %s", c.At.Path)
	case c.Dockerfile != "" || !IsImage(c.Image.Value) || c.Image.Value == stdin:
		return "docker-daemon:" + c.Image.Value, nil
	}
	return c.Image.Value, nil
}
