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
	"syscall"

	"github.com/spf13/cobra"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/cli/report"
	"github.com/imgharden/imgharden/internal/cli/targets"
	"github.com/imgharden/imgharden/internal/launch"
)

// outputFlags holds --format and --report.
type outputFlags struct {
	format  string
	reports []string
	verbose bool
}

func (o *outputFlags) add(cmd *cobra.Command, moreFormats ...string) {
	formats := append(plainWords(report.Formats()), moreFormats...)
	cmd.Flags().StringVar(&o.format, "format", string(report.Text), "`FORMAT` of standard output: "+joinWords(formats))
	cmd.Flags().StringArrayVar(&o.reports, "report", nil, "also write a report, as `FORMAT=FILE`")
	cmd.Flags().BoolVarP(&o.verbose, "verbose", "v", false, "give every finding and change in full, with entries to ignore them")
	completeWith(cmd, "format", formats)
}

// An output is one report to write. It goes to standard output if file is empty.
type output struct {
	format  report.Format
	file    string
	verbose bool
}

// parse refuses a file that cannot be written, or that is one of the inputs, before any work is done.
func (o *outputFlags) parse(inputs []string) ([]output, error) {
	var outputs []output
	if o.format != "" {
		format, err := report.ParseFormat(o.format)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, output{format: format, verbose: o.verbose})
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
		outputs = append(outputs, output{format, file, o.verbose})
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
			if mayBeRead(file, name) {
				return errors.New("it lies among the inputs, and is no earlier report")
			}
		}
	}
	return nil
}

// mayBeRead reports whether a run may read a file for the sake of an input. A launch or a Dockerfile can name
// any file around it, so there only an earlier report is known to be none of them.
func mayBeRead(file, input string) bool {
	info, err := os.Stat(input)
	if err != nil || !info.IsDir() && (!targets.IsFiles(input) || filepath.Base(input) == defaultConfig) {
		return false
	}
	if !userfile.IsBelow(userfile.Canonical(file), userfile.Canonical(targets.RootOf(input))) {
		return false
	}
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	content, err := os.ReadFile(file)
	return err != nil || !report.IsReport(content)
}

// writeReports writes each output, also after a failure. Files go first, since a closed pipe on
// standard output ends the process.
func (in *invocation) writeReports(outputs []output, run report.Run) error {
	in.acceptor.WithdrawAmbiguous(run.Report)
	run.Notes = append(run.Notes, in.acceptor.Notes(len(run.Failures) == 0 && !in.partial)...)
	var errs []error
	for _, o := range outputs {
		if o.file != "" {
			errs = append(errs, writeReportFile(o, run))
		}
	}
	// Errors are on standard error already, so text that would only repeat them is left out.
	hasNews := len(run.Report.Targets) > 0 || in.partial && len(run.Failures) == 0
	for _, o := range outputs {
		if o.file == "" && (o.format != report.Text || hasNews) {
			run.Verbose = o.verbose
			errs = append(errs, report.Write(in.stdout, o.format, run, takesColour(in.stdout)))
		}
	}
	return errors.Join(errs...)
}

func takesColour(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }

// writeReportFile leaves the previous report whole if it fails.
func writeReportFile(o output, run report.Run) error {
	var content bytes.Buffer
	run.Verbose = o.verbose
	if err := report.Write(&content, o.format, run, false); err != nil {
		return err
	}
	if err := writeFile(o.file, content.Bytes()); err != nil {
		return fault.WithHint(fmt.Errorf("writing the %s report: %w", o.format, err), "check the path and the free space")
	}
	return nil
}

// writeFile writes in place only where a rename cannot work: to a pipe or a device, to a file that
// is mounted by itself, and in a directory that is closed, as a CI runner's job summary may be.
func writeFile(name string, content []byte) error {
	info, err := os.Stat(name)
	if err == nil && !info.Mode().IsRegular() || strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/dev/shm/") {
		return os.WriteFile(name, content, 0o666)
	}
	err = userfile.Replace(name, content)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EROFS) {
		return os.WriteFile(name, content, 0o666)
	}
	return err
}
