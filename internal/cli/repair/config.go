package repair

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgharden/imgharden/internal/cli/report"
)

// setEntrypoint repeats the command, which a builder forgets when it is given an entrypoint.
func (w *writer) setEntrypoint(before, after v1.Config) error {
	// A list that was only redacted keeps its length, and its secret cannot be taken out here.
	redacted := len(after.Entrypoint) == len(before.Entrypoint) && holdsSecret("", strings.Join(before.Entrypoint, " "))
	if slices.Equal(before.Entrypoint, after.Entrypoint) || redacted {
		return nil
	}
	if w.sketch != nil && !w.sketch.EntrypointIsKnown() {
		return errors.New("the entrypoint comes from the base" + openBase)
	}
	if err := w.list("ENTRYPOINT", after.Entrypoint); err != nil || len(after.Cmd) == 0 {
		return err
	}
	return w.list("CMD", after.Cmd)
}

// setHealthCheck repeats the timings, which an instruction cannot leave as they are.
func (w *writer) setHealthCheck(before, after *v1.HealthConfig) error {
	if before == nil || after == nil || len(after.Test) <= len(before.Test) { // no longer than before, it was only redacted
		return nil
	}
	words := []string{"HEALTHCHECK"}
	flags := []string{"interval", "timeout", "start-period"}
	for i, timing := range []time.Duration{after.Interval, after.Timeout, after.StartPeriod} {
		if timing > 0 {
			words = append(words, fmt.Sprintf("--%s=%s", flags[i], timing))
		}
	}
	if after.Retries > 0 {
		words = append(words, fmt.Sprintf("--retries=%d", after.Retries))
	}
	return w.list(strings.Join(words, " ")+" CMD", after.Test[1:])
}

func (w *writer) list(instruction string, words []string) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(append([]string{}, words...)); err != nil {
		return err
	}
	list := strings.TrimSpace(text.String())
	if report.Safe(list) != list || holdsSecret("", list) {
		return fmt.Errorf("%s: %w", instruction, errUnprintable)
	}
	fmt.Fprintln(w, instruction, list)
	return nil
}

func variablesOf(env []string) map[string]string {
	variables := map[string]string{}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
	return variables
}

// setEnv sets all variables in one instruction, in which $PATH is still the old one. A value that holds
// the old PATH names it so, and then follows the base.
func (w *writer) setEnv(before, after []string) error {
	old := variablesOf(before)
	now := variablesOf(after)
	var pairs []string
	keepsPath := old["PATH"] == now["PATH"]
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if previous, was := old[name]; was && (previous == now[name] || holdsSecret("", name+"="+previous)) {
			continue
		}
		value, err := quoteWord(now[name])
		if err != nil || !variableName.MatchString(name) {
			return fmt.Errorf("the variable %s: %w", name, errUnprintable)
		}
		if old["PATH"] != "" && strings.Contains(value, old["PATH"]) {
			value = strings.ReplaceAll(value, old["PATH"], "${PATH}")
			keepsPath = true
		}
		pairs = append(pairs, name+"="+value)
	}
	if !keepsPath && w.sketch != nil && !w.sketch.BaseIsOpened() {
		return errors.New("PATH comes from the base" + openBase)
	}
	if len(pairs) > 0 {
		w.WriteString("ENV " + strings.Join(pairs, " \\\n    ") + "\n")
	}
	return nil
}

// setLabels empties a label that has to go, since most builders cannot remove one.
func (w *writer) setLabels(before, after map[string]string) error {
	all := map[string]string{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if before[name] == after[name] || holdsSecret("", name) {
			continue
		}
		key, err := quoteWord(name)
		if err != nil {
			return fmt.Errorf("a label's name: %w", err)
		}
		value, err := quoteWord(after[name])
		if err != nil {
			return fmt.Errorf("the label %s: %w", name, err)
		}
		w.WriteString("LABEL " + key + "=" + value + "\n")
	}
	return nil
}
