package report

import (
	"encoding/json"
	"io"

	"github.com/imgharden/imgharden/lint"
)

func writeJSON(w io.Writer, run Run) error {
	return json.NewEncoder(w).Encode(struct {
		*lint.Report
		Passed bool      `json:"passed"`
		Errors []Failure `json:"errors"`
	}{run.Report, run.Report.Passed() && len(run.Failures) == 0, append([]Failure{}, run.Failures...)})
}
