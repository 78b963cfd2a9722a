//go:build linux

package main

import (
	"fmt"
	"log"
	"os/exec"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/secret/secrettest"
)

// An engine is one column of the table.
type engine struct{ label, host string }

func (e engine) docker(args ...string) (string, error) {
	return output(exec.Command("docker", append([]string{"--host", e.host}, args...)...))
}

const container = "imgharden-bench"

func (e engine) remove() {
	if _, err := e.docker("rm", "--force", container); err != nil {
		log.Print(err)
	}
}

// timeEngines prints each job's time as a multiple of the floor. Each runs once, since an export is slow.
func (b bench) timeEngines(engines []engine, image string, floor float64) error {
	if len(engines) == 0 {
		return nil
	}
	header := []string{"× floor"}
	var rows []string
	for _, e := range engines {
		jobs, err := b.timeEngine(e, image)
		if err != nil {
			return fmt.Errorf("%s: %w", e.label, err)
		}
		header = append(header, e.label)
		for i, j := range jobs {
			if i == len(rows) {
				rows = append(rows, "| "+j.name+" |")
			}
			cell := "failed"
			if len(j.seconds) > 0 {
				cell = fmt.Sprintf("%.2f", j.seconds[0]/floor)
			}
			rows[i] += " " + cell + " |"
		}
	}
	fmt.Printf("| %s |\n|---|%s\n", strings.Join(header, " | "), strings.Repeat("--:|", len(engines)))
	fmt.Printf("%s\n\n", strings.Join(rows, "\n"))
	return nil
}

func (b bench) timeEngine(e engine, image string) ([]*job, error) {
	hardened := image + "-hardened"
	rebuilt := image + "-rebuilt"
	if err := e.rebuild(image, rebuilt); err != nil {
		return nil, err
	}
	_, _ = e.docker("rmi", hardened) // An earlier run may have left it, and its layer would then need no load.
	if _, err := e.docker("run", "--detach", "--name", container, "--pull", "never", "--network", "none", image, "sleep", "3600"); err != nil {
		return nil, err
	}
	defer e.remove()
	check := func(name string) []string { return b.tool("check", "docker-daemon:"+name) }
	jobs := []*job{
		{name: "`docker save` alone", argv: []string{"sh", "-c", `docker save "$0" >/dev/null`, image}},
		{name: "`check`, cold", argv: check(image), exit: 1},
		{name: "`check` again", argv: check(image), exit: 1, warm: true},
		{name: "`fix` after `check`", argv: b.tool("fix", "docker-daemon:"+image), warm: true},
		{name: "`check` of what `fix` wrote", argv: check(hardened), warm: true},
		{name: "`check` of a running container", argv: b.tool("check", "container:"+container), exit: 1, warm: true},
		{name: "`check` after a rebuild", argv: check(rebuilt), exit: 1, warm: true},
		{name: "`check` again, a token in the config", argv: check(rebuilt), exit: 1, warm: true},
	}
	if b.trivy != nil {
		jobs = append(jobs, &job{name: "Trivy", argv: slices.Concat(b.trivy, []string{"--image-src", "docker", image})})
	}
	for _, j := range jobs {
		j.env = []string{"DOCKER_HOST=" + e.host}
		// One program's trouble with one engine is a result, and must not cost the others.
		if err := b.measure(j); err != nil {
			log.Printf("%s: %v", e.label, err)
			j.seconds = nil
			continue
		}
		log.Printf("%s: %s took %.2f s", e.label, j.name, j.seconds[0])
	}
	return jobs, nil
}

// rebuild gives an image one more layer and a token, unless an earlier run did. Every engine can commit
// a container, whereas their builders differ.
func (e engine) rebuild(image, rebuilt string) error {
	if _, err := e.docker("image", "inspect", rebuilt); err == nil {
		return nil
	}
	if _, err := e.docker("create", "--name", container, "--pull", "never", "--network", "none", image); err != nil {
		return err
	}
	defer e.remove()
	if _, err := e.docker("cp", "LICENSE", container+":/"); err != nil {
		return err
	}
	_, err := e.docker("commit", "--change", "ENV GH_TOKEN="+secrettest.Sample("github", 1), container, rebuilt)
	return err
}
