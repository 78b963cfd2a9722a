//go:build linux

// Bench times imgharden beside the floor and Trivy, and prints the tables of docs/performance.md.
// Run it from the repository's root:
//
//	go run ./internal/testing/bench -layout DIR -image NAME:TAG -engine LABEL=HOST -growth
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A bench holds what the jobs share.
type bench struct {
	// dir has the programs and the generated inputs.
	dir string
	// trivy is its command up to the image. It is nil if Trivy is not installed.
	trivy []string
}

func (b bench) path(name string) string { return filepath.Join(b.dir, name) }

// tool returns a command of imgharden.
func (b bench) tool(args ...string) []string { return append([]string{b.path("imgharden")}, args...) }

type options struct {
	layout, image string
	engines       []engine
	rounds        int
	growth        bool
}

func main() {
	var o options
	flag.StringVar(&o.layout, "layout", "", "the image, as the `DIR` of an OCI layout")
	flag.StringVar(&o.image, "image", "", "the `NAME:TAG` of the same image in each engine")
	flag.Func("engine", "an engine, as `LABEL=HOST`; may be repeated", func(text string) error {
		label, host, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("write it like Docker=unix:///var/run/docker.sock")
		}
		o.engines = append(o.engines, engine{label, host})
		return nil
	})
	flag.IntVar(&o.rounds, "rounds", 3, "how often the jobs on the layout run")
	flag.BoolVar(&o.growth, "growth", false, "time generated inputs")
	flag.Parse()
	lacksImage := len(o.engines) > 0 && (o.image == "" || o.layout == "")
	if lacksImage || o.layout == "" && !o.growth || o.rounds < 1 || flag.NArg() > 0 {
		log.Fatal("usage: bench [-layout DIR [-rounds N] [-image NAME:TAG -engine LABEL=HOST...]] [-growth]")
	}
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) error {
	dir, err := os.MkdirTemp("", "imgharden-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := bench{dir: dir}
	if _, err := output(exec.Command("go", "build", "-o", dir, "./cmd/imgharden", "./internal/testing/bench/floor")); err != nil {
		return err
	}
	if trivy, err := exec.LookPath("trivy"); err == nil {
		const flags = "image --scanners secret --offline-scan --skip-db-update --skip-java-db-update --disable-telemetry --skip-version-check"
		b.trivy = append([]string{trivy}, strings.Fields(flags)...)
	} else {
		log.Print("trivy is not on PATH, so it is left out")
	}
	if o.layout != "" {
		floor, err := b.timeLayout(o.layout, o.rounds)
		if err != nil {
			return err
		}
		if err := b.timeEngines(o.engines, o.image, floor); err != nil {
			return err
		}
	}
	if o.growth {
		return b.timeGrowth()
	}
	return nil
}

// output runs a command that is not timed.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}
