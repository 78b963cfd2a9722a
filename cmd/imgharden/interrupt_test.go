//go:build unix

package main

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
)

func TestCtrlCLeavesOnlyAFailedReport(t *testing.T) {
	var output strings.Builder
	dir := t.TempDir()
	cmd := exec.Command("imgharden", "fix", "-", "--no-cache", "--output", "oci:fixed", "--report", "json=report.json")
	cmd.Dir = dir
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.Env = append(append(os.Environ(), lab.Isolation(t.TempDir())...), "TMPDIR="+dir)
	input := must.Get(cmd.StdinPipe())
	must.Do(cmd.Start())
	// This is more than a pipe holds, so the write returns only once the command is spooling.
	archive := imagetest.Tar(imagetest.Entry{Header: tar.Header{Name: "blob"}, Content: strings.Repeat("x", 4<<20)})
	must.Get(input.Write(archive[:len(archive)/2]))
	must.Do(cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(output.String(), "interrupted") {
		t.Errorf("got %v and %q", err, output.String())
	}
	// The report is whole, so that an earlier one cannot stand for this run.
	report := must.Get(os.ReadFile(filepath.Join(dir, "report.json")))
	if left := must.Get(os.ReadDir(dir)); len(left) != 1 || !json.Valid(report) || !bytes.Contains(report, []byte(`"passed": false`)) {
		t.Errorf("%v is left, and the report is %s", left, report)
	}
}
