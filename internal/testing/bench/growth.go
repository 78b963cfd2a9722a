//go:build linux

package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/imgharden/imgharden/internal/testing/bench/sample"
)

// timeGrowth prints the table for large generated inputs.
func (b bench) timeGrowth() error {
	jobs, err := b.imageJobs()
	if err != nil {
		return err
	}
	more, err := b.repositoryJobs()
	if err != nil {
		return err
	}
	jobs = append(jobs, more...)
	if err := b.measureEach(jobs); err != nil {
		return err
	}
	fmt.Println("| Job | Seconds | Peak MB |\n|---|--:|--:|")
	for _, j := range jobs {
		fmt.Printf("| %s | %.2f | %.0f |\n", j.name, j.seconds[0], j.megabytes)
	}
	return nil
}

func (b bench) imageJobs() ([]*job, error) {
	check := func(name string, flags ...string) []string { return append(b.tool("check", b.path(name)), flags...) }
	jobs := []*job{{name: "`check`, one 20 GB file", argv: check("huge"), exit: 1}}
	for _, size := range []struct{ name, count string }{{"few", "95,000"}, {"many", "950,000"}} {
		jobs = append(jobs,
			&job{name: "`check`, " + size.count + " files", argv: check(size.name), exit: 1},
			&job{name: "the same, cached", argv: check(size.name), exit: 1, warm: true},
			&job{name: "`fix`, " + size.count + " files", argv: b.tool("fix", b.path(size.name), "--output=oci:fixed")})
	}
	jobs = append(jobs,
		&job{name: "2,000 lines of sudoers", argv: check("sudoers")},
		&job{name: "1,000 included files", argv: check("includes")},
		&job{name: "20 accounts with yescrypt hashes", argv: check("accounts")},
		&job{name: "500 compose services, `--deny peers`", argv: check("compose.yaml", "--skip-images", "--deny=peers"), exit: 1},
		&job{name: "9,000 nested brackets, refused", argv: check("compose.deep.yaml"), exit: 2})
	return jobs, errors.Join(
		sample.Files(b.path("huge"), 1, 20e9),
		sample.Files(b.path("few"), 95_000, 16),
		sample.Files(b.path("many"), 950_000, 16),
		sample.Sudoers(b.path("sudoers"), 2000),
		sample.Includes(b.path("includes"), 1000),
		sample.Accounts(b.path("accounts"), 20),
		sample.Services(b.path("compose.yaml"), 500),
		sample.Brackets(b.path("compose.deep.yaml"), 9000),
	)
}

func (b bench) repositoryJobs() (jobs []*job, err error) {
	for i, r := range sample.Repositories {
		for _, times := range []int{1, 10} {
			root := b.path(fmt.Sprintf("repository-%d-%d", i, times))
			if err := r.Write(root, times); err != nil {
				return nil, err
			}
			// What a flag denies is left to the user.
			argv := append(b.tool("fix", "--skip-images", root), r.Flags...)
			jobs = append(jobs, &job{name: fmt.Sprintf("`fix`, %d %s", r.Count*times, r.Name), argv: argv, exit: len(r.Flags)})
		}
	}
	root := b.path("doubled")
	refused := &job{name: "16 doubled includes, refused", argv: b.tool("check", filepath.Join(root, "0.yaml")), exit: 2}
	return append(jobs, refused), sample.DoubledIncludes.Write(root, 1)
}
