//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/imgharden/imgharden/internal/testing/bench/sample"
)

// timeLayout prints the table for an OCI layout, and returns the floor in seconds.
func (b bench) timeLayout(layout string, rounds int) (float64, error) {
	layout, err := filepath.Abs(layout)
	if err != nil {
		return 0, err
	}
	if err := sample.WithSecret(b.path("secret"), layout); err != nil {
		return 0, err
	}
	const output = "--output=oci:fixed"
	floor := &job{name: "floor", argv: []string{b.path("floor"), layout}}
	repeated := []*job{
		floor,
		{name: "`check`, cold", argv: b.tool("check", layout), exit: 1},
		{name: "`check`, layers cached", argv: b.tool("check", layout), exit: 1, warm: true},
		{name: "`fix`, no secret to remove", argv: b.tool("fix", layout, output)},
	}
	once := []*job{{name: "`fix`, a secret in the largest layer", argv: b.tool("fix", b.path("secret"), output)}}
	if b.trivy != nil {
		once = append(once, &job{name: "Trivy", argv: slices.Concat(b.trivy, []string{"--input", layout})})
	}
	// The jobs take turns, and each is compared with the floor of its own round, so that a machine
	// whose speed drifts does not favour any.
	for round := range rounds {
		jobs := repeated
		if round == rounds-1 { // In the first, the disk is still busy with the copy that holds the secret.
			jobs = slices.Concat(repeated, once)
		}
		if err := b.measureEach(jobs); err != nil {
			return 0, err
		}
	}
	fmt.Println("| Job | Seconds | × floor | Peak MB |\n|---|--:|--:|--:|")
	for _, j := range slices.Concat(repeated, once) {
		var ratios []float64
		floors := floor.seconds[rounds-len(j.seconds):]
		for i, seconds := range j.seconds {
			ratios = append(ratios, seconds/floors[i])
		}
		fmt.Printf("| %s | %.2f | %.2f | %.0f |\n", j.name, median(j.seconds), median(ratios), j.megabytes)
	}
	fmt.Println()
	return median(floor.seconds), nil
}
