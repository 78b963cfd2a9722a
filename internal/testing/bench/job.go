//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"
)

// A job is one row of a table.
type job struct {
	name string
	argv []string
	env  []string
	// exit is the code that shows that the job did its work.
	exit int
	// warm jobs keep the cache of the job before them.
	warm bool

	seconds   []float64
	megabytes float64
}

// measure has GNU time report the peak, as a child of this process would start with its parent's.
func (b bench) measure(j *job) error {
	scratch := b.path("scratch")
	if !j.warm {
		if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
			return err
		}
	}
	cmd := exec.Command("/usr/bin/time", append([]string{"--quiet", "--format=%M", "--output", b.path("peak")}, j.argv...)...)
	cmd.Dir = scratch // It has no config and no launch file.
	cmd.Env = slices.Concat(os.Environ(), j.env, []string{"XDG_CACHE_HOME=" + scratch})
	start := time.Now()
	out, err := cmd.CombinedOutput()
	j.seconds = append(j.seconds, time.Since(start).Seconds())
	if cmd.ProcessState.ExitCode() != j.exit {
		return errors.Join(fmt.Errorf("%s: want exit code %d:\n%s", j.name, j.exit, out), err)
	}
	peak, err := os.ReadFile(b.path("peak"))
	if err != nil {
		return err
	}
	var kibibytes float64
	_, err = fmt.Sscan(string(peak), &kibibytes)
	j.megabytes = max(j.megabytes, kibibytes*1024/1e6)
	return err
}

func (b bench) measureEach(jobs []*job) error {
	for _, j := range jobs {
		if err := b.measure(j); err != nil {
			return err
		}
	}
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
