package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/launch"
)

// outputFlags holds --format and --report.
type outputFlags struct {
	format  string
	reports []string
}

func (o *outputFlags) add(cmd *cobra.Command, moreFormats ...string) {
	formats := append(plainWords(report.Formats()), moreFormats...)
	cmd.Flags().StringVar(&o.format, "format", string(report.Text), "`FORMAT` of standard output: "+joinWords(formats))
	cmd.Flags().StringArrayVar(&o.reports, "report", nil, "also write a report, as `FORMAT=FILE`")
	completeWith(cmd, "format", formats)
}

// An output is one report to write. It goes to standard output if file is empty.
type output struct {
	format report.Format
	file   string
}

// parse refuses a file that cannot be written, or that is one of the inputs, before any work is done.
func (o *outputFlags) parse(inputs []string) ([]output, error) {
	var outputs []output
	if o.format != "" {
		format, err := report.ParseFormat(o.format)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, output{format: format})
	}
	for _, pair := range o.reports {
		name, file, _ := strings.Cut(pair, "=")
		if file == "" || file == "-" {
			return nil, fault.WithHint(fmt.Errorf("--report %s names no file", pair),
				"write it like --report sarif=imgharden.sarif; --format is for standard output")
		}
		format, err := report.ParseFormat(name)
		if err != nil {
			return nil, err
		}
		if err := checkReportFile(file, outputs, inputs); err != nil {
			return nil, fault.WithHint(fmt.Errorf("cannot write the report %s: %w", file, err), "name another file, in a directory that exists")
		}
		outputs = append(outputs, output{format, file})
	}
	return outputs, nil
}

func checkReportFile(file string, earlier []output, inputs []string) error {
	same := func(o output) bool { return o.file != "" && launch.Resolve(o.file) == launch.Resolve(file) }
	if slices.ContainsFunc(earlier, same) {
		return errors.New("two reports name it")
	}
	info, err := os.Stat(file)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(file))
		return err
	}
	if err != nil {
		return err
	}
	if info.IsDir() {
		return errors.New("it is a directory")
	}
	for _, input := range inputs {
		// An image's name may have a transport before its path, and a tag after it.
		for _, name := range append(strings.Split(input, ":"), input) {
			if other, err := os.Stat(name); err == nil && os.SameFile(info, other) {
				return errors.New("it is an input")
			}
		}
	}
	return nil
}

// writeReports writes each output, also after a failure, so that no report of an earlier run
// stays behind to read as this one's.
func (in *invocation) writeReports(outputs []output, run report.Run) error {
	run.Notes = append(run.Notes, in.acceptor.Notes(len(run.Failures) == 0)...)
	var errs []error
	for _, o := range outputs {
		switch {
		case o.file != "":
			errs = append(errs, writeReportFile(o, run))
		case o.format != report.Text || len(run.Report.Targets) > 0:
			errs = append(errs, report.Write(in.stdout, o.format, run, takesColour(in.stdout)))
		}
	}
	return errors.Join(errs...)
}

func takesColour(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }

// writeReportFile writes in place, as the file may be a pipe or the job summary of a CI runner.
func writeReportFile(o output, run report.Run) error {
	var content bytes.Buffer
	err := report.Write(&content, o.format, run, false)
	if err == nil {
		err = os.WriteFile(o.file, content.Bytes(), 0o666)
	}
	if err != nil {
		_ = os.Truncate(o.file, 0) // half a report could read as a short list of findings
		return fault.WithHint(fmt.Errorf("writing the %s report: %w", o.format, err), "check the path and the free space")
	}
	return nil
}
