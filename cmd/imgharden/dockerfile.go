package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/cli/repair"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

type dockerfileFlags struct {
	buildArgs       []string
	target, context string
}

func (f *dockerfileFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.buildArgs, "build-arg", nil, "a Dockerfile's argument, as `NAME=VALUE`")
	cmd.Flags().StringVar(&f.target, "target", "", "the final `STAGE` of a Dockerfile (default: the last)")
	cmd.Flags().StringVar(&f.context, "context", "", "the `DIR` that a Dockerfile copies from (default: its own)")
}

// build takes an argument without a value from the environment, as docker build does.
func (f *dockerfileFlags) build() lint.Build {
	build := lint.Build{Args: map[string]string{}, Target: f.target, Context: f.context}
	for _, pair := range f.buildArgs {
		name, value, given := strings.Cut(pair, "=")
		if !given {
			value, given = os.LookupEnv(name)
		}
		if given {
			build.Args[name] = value
		}
	}
	return build
}

var (
	dockerfileName  = regexp.MustCompile(`(?i)(^|[._-])(docker|container)file($|[._-])`)
	dockerfileStart = regexp.MustCompile(`^\x{feff}?(\s*(#.*|(?i:ARG)\s(.*\\\s*\n)*.*)\n)*\s*FROM\s+\S`)
)

// isDockerfile reports whether an existing file is meant as a Dockerfile.
func isDockerfile(name string) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml", ".json", ".dockerignore":
		return false
	}
	if dockerfileName.MatchString(filepath.Base(name)) {
		return true
	}
	content, _ := readAtMost(name, nil)
	return dockerfileStart.Match(content)
}

func (c *checking) checkDockerfile(ctx context.Context, name string) error {
	file, err := lint.ReadDockerfile(name, c.flags.build(), c.lint)
	if err != nil {
		return err
	}
	target := lint.Target{Name: name, Dockerfile: file}
	if base := file.Base(); base != "" && !c.settings.SkipImages {
		const skip = "--skip-images judges the Dockerfile alone"
		if base == "-" || strings.Contains(base, "${") {
			return fault.WithHint(fmt.Errorf("the base %s is not the name of an image", base), "give its arguments with --build-arg; %s", skip)
		}
		source, err := c.openImage(ctx, base, &target)
		if err != nil {
			return fault.WithHint(errors.New("the base "+base+": "+err.Error()), "%s", strings.TrimPrefix(fault.Hint(err)+"; "+skip, "; "))
		}
		defer source.Close()
		target.Origin = "base " + base + " (" + target.Origin + ")"
	}
	results, err := c.judge(ctx, target)
	c.add(results...)
	return err
}

// printDockerfile is the only output of fix --format dockerfile, so it also says on standard error why a run fails.
func (in *invocation) printDockerfile(ctx context.Context, result *rewrite.Result, options rewrite.Options) error {
	if !result.After.Passed() || result.BreaksStartUp() {
		run := in.newRun()
		run.Report, run.Fix = result.After, &report.Fix{Result: result, DryRun: true}
		if err := report.Write(in.stderr, report.Text, run, false); err != nil || !options.Force {
			return err
		}
	}
	text, err := repair.Instructions(ctx, result, options, in.images.Limits)
	if err == nil {
		_, err = io.WriteString(in.stdout, text)
	}
	return err
}
