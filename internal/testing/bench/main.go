//go:build linux

// Bench times imgharden beside the floor and Trivy, and prints the table of docs/performance.md.
// Run it from the repository's root:
//
//	go run ./internal/testing/bench LAYOUT
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/imgharden/imgharden/internal/testing/bench/sample"
)

// A job is one row of the table.
type job struct {
	name string
	argv []string
	// exit is the code that shows that the job did its work.
	exit int
	// warm jobs keep the cache of the job before them.
	warm bool

	seconds, ratios, megabytes []float64
}

func main() {
	rounds := flag.Int("rounds", 5, "how often each job runs")
	container := flag.String("container", "", "the `NAME` of a running container of the image, to check as well")
	inEngine := flag.String("engine", "", "the `NAME:TAG` of the image in the local engine, to check and fix as well")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: bench [-rounds N] [-container NAME] [-engine NAME:TAG] LAYOUT")
	}
	if err := run(flag.Arg(0), *container, *inEngine, *rounds); err != nil {
		log.Fatal(err)
	}
}

func run(image, container, inEngine string, rounds int) error {
	dir, err := os.MkdirTemp("", "imgharden-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	jobs, err := prepare(image, dir)
	if err != nil {
		return err
	}
	if container != "" {
		check := []string{filepath.Join(dir, "imgharden"), "check", "container:" + container}
		jobs = append(jobs,
			&job{name: "`check` of a running container, cold", argv: check, exit: 1},
			&job{name: "`check` of a running container, again", argv: check, exit: 1, warm: true})
	}
	if inEngine != "" {
		tool := filepath.Join(dir, "imgharden")
		name := "docker-daemon:" + inEngine
		jobs = append(jobs,
			&job{name: "`check` in the engine, cold", argv: []string{tool, "check", name}, exit: 1},
			&job{name: "`fix` to the engine after that", argv: []string{tool, "fix", name}, warm: true},
			&job{name: "`check` of what it wrote", argv: []string{tool, "check", name + "-hardened"}, warm: true})
	}
	// The jobs take turns, and each is compared with the floor of its own round, so that a machine
	// whose speed drifts does not favour any.
	for round := range rounds {
		for _, j := range jobs {
			if err := j.measure(dir); err != nil {
				return fmt.Errorf("%s: %w", j.name, err)
			}
			j.ratios = append(j.ratios, j.seconds[round]/jobs[0].seconds[round])
		}
	}
	fmt.Println("| Job | Seconds | × floor | Peak MB |\n|---|--:|--:|--:|")
	for _, j := range jobs {
		fmt.Printf("| %s | %.2f | %.3f | %.0f |\n", j.name, median(j.seconds), median(j.ratios), slices.Max(j.megabytes))
	}
	return nil
}

func prepare(image, dir string) ([]*job, error) {
	in := func(name string) string { return filepath.Join(dir, name) }
	if out, err := exec.Command("go", "build", "-o", dir, "./cmd/imgharden", "./internal/testing/bench/floor").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	tool := in("imgharden")
	output := "--output=oci:" + in("scratch/fixed")
	jobs := []*job{
		{name: "floor", argv: []string{in("floor"), image}},
		{name: "`check`, cold", argv: []string{tool, "check", image}, exit: 1},
		{name: "`check`, layers cached", argv: []string{tool, "check", image}, exit: 1, warm: true},
		{name: "`fix`, no secret to remove", argv: []string{tool, "fix", image, output}},
		{name: "`fix`, a secret in the largest layer", argv: []string{tool, "fix", in("secret"), output}},
		{name: "`check`, one 20 GB file", argv: []string{tool, "check", in("huge")}, exit: 1},
	}
	for _, size := range []struct{ name, count string }{{"few", "95,000"}, {"many", "950,000"}} {
		check := []string{tool, "check", in(size.name)}
		jobs = append(jobs,
			&job{name: "`check`, " + size.count + " files", argv: check, exit: 1},
			&job{name: "the same, cached", argv: check, exit: 1, warm: true},
			&job{name: "`fix`, " + size.count + " files", argv: []string{tool, "fix", in(size.name), output}})
	}
	jobs = append(jobs,
		&job{name: "2,000 lines of sudoers", argv: []string{tool, "check", in("sudoers")}},
		&job{name: "1,000 included files", argv: []string{tool, "check", in("includes")}},
		&job{name: "20 accounts with yescrypt hashes", argv: []string{tool, "check", in("accounts")}},
		&job{name: "500 compose services, `--deny peers`", argv: []string{tool, "check", "--skip-images", "--deny=peers", in("compose.yaml")}, exit: 1},
		&job{name: "9,000 nested brackets, refused", argv: []string{tool, "check", in("compose.deep.yaml")}, exit: 2})
	more, err := repositoryJobs(tool, dir)
	if err != nil {
		return nil, err
	}
	jobs = append(jobs, more...)
	if trivy, err := exec.LookPath("trivy"); err == nil {
		flags := strings.Fields("image --scanners secret --offline-scan --skip-db-update --disable-telemetry --skip-version-check")
		jobs = slices.Insert(jobs, 1, &job{name: "Trivy", argv: slices.Concat([]string{trivy}, flags, []string{"--input", image})})
	} else {
		log.Print("trivy is not on PATH, so it is left out")
	}
	return jobs, errors.Join(
		sample.WithSecret(in("secret"), image), sample.Files(in("huge"), 1, 20e9),
		sample.Files(in("few"), 95_000, 16), sample.Files(in("many"), 950_000, 16),
		sample.Sudoers(in("sudoers"), 2000), sample.Includes(in("includes"), 1000), sample.Accounts(in("accounts"), 20),
		sample.Services(in("compose.yaml"), 500), sample.Brackets(in("compose.deep.yaml"), 9000),
	)
}

func repositoryJobs(tool, dir string) (jobs []*job, err error) {
	for i, r := range sample.Repositories {
		for _, times := range []int{1, 10} {
			root := filepath.Join(dir, fmt.Sprintf("repository-%d-%d", i, times))
			if err := r.Write(root, times); err != nil {
				return nil, err
			}
			// What a flag denies is left to the user.
			argv := append([]string{tool, "fix", "--skip-images", root}, r.Flags...)
			jobs = append(jobs, &job{name: fmt.Sprintf("`fix`, %d %s", r.Count*times, r.Name), argv: argv, exit: len(r.Flags)})
		}
	}
	root := filepath.Join(dir, "doubled")
	refused := &job{name: "16 doubled includes, refused", argv: []string{tool, "check", filepath.Join(root, "0.yaml")}, exit: 2}
	return append(jobs, refused), sample.DoubledIncludes.Write(root, 1)
}

// measure has GNU time report the peak, as a child of this process would start with its parent's.
func (j *job) measure(dir string) error {
	scratch := filepath.Join(dir, "scratch")
	if !j.warm {
		if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
			return err
		}
	}
	peakFile := filepath.Join(dir, "peak")
	cmd := exec.Command("/usr/bin/time", append([]string{"--quiet", "--format=%M", "--output", peakFile}, j.argv...)...)
	cmd.Env = append(os.Environ(), "XDG_CACHE_HOME="+scratch)
	start := time.Now()
	out, err := cmd.CombinedOutput()
	seconds := time.Since(start).Seconds()
	if cmd.ProcessState.ExitCode() != j.exit {
		return fmt.Errorf("want exit code %d: %w\n%s", j.exit, err, out)
	}
	var kibibytes float64
	peak, err := os.ReadFile(peakFile)
	if err == nil {
		_, err = fmt.Sscan(string(peak), &kibibytes)
	}
	j.seconds = append(j.seconds, seconds)
	j.megabytes = append(j.megabytes, kibibytes*1024/1e6)
	return err
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
