package dockerfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/imgharden/imgharden/internal/dockerfile/unknown"
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint/edit"
)

// record scans what an instruction leaves in the image's config and history.
func (s *Sketch) record(c instructions.Command) {
	switch final := s.final; c := c.(type) {
	case *instructions.ArgCommand:
		for _, arg := range c.Args {
			s.recordArgument(c, arg)
		}
	case *instructions.EnvCommand:
		for _, pair := range c.Env {
			s.scanVariable("ENV", pair.Key, final.lineWith(c, pair.Key+"="))
		}
	case *instructions.RunCommand:
		s.scanText(c, scriptOf(c))
		s.history = append(s.history, v1.History{CreatedBy: final.historyOf(c), EmptyLayer: true})
	case *instructions.CopyCommand: // the history has only its paths
	case fmt.Stringer:
		s.scanText(c.(instructions.Command), c.String())
	}
}

func (s *Sketch) recordArgument(c *instructions.ArgCommand, arg instructions.KeyValuePairOptional) {
	line := s.final.lineWith(c, arg.Key)
	if arg.Value == nil {
		line = cmp.Or(s.final.globalLine[arg.Key], line)
	}
	s.scanVariable("ARG", arg.Key, line)
	// Masking hides any value of a secret's name.
	value := s.final.vars[arg.Key]
	probe := arg.Key + "=v4lu3"
	if (value == "" || unknown.Is(value)) && secret.Mask(probe) != probe {
		s.note("line %d: a value given to ARG %s would stay in the image's history; pass it with RUN --mount=type=secret",
			lineOf(c), arg.Key)
	}
}

// historyOf spells a RUN as the history does, where the rule on weak passwords looks.
func (s *stage) historyOf(c *instructions.RunCommand) string {
	script := scriptOf(c)
	if !strings.Contains(script, "passwd") {
		return ""
	}
	var pairs []string
	for name, value := range s.vars {
		if strings.Contains(script, name) && !unknown.In(value) && !strings.ContainsAny(value, " \n") {
			pairs = append(pairs, name+"="+value)
		}
	}
	slices.Sort(pairs)
	return fmt.Sprintf("RUN |%d %s /bin/sh -c %s", len(pairs), strings.Join(pairs, " "), script)
}

// lineWith returns the first line of an instruction that holds text.
func (f *File) lineWith(c instructions.Command, text string) int {
	lines := f.lines[lineOf(c)-1 : min(lastLineOf(c), len(f.lines))]
	return lineOf(c) + max(0, slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, text) }))
}

func (s *Sketch) scanVariable(keyword, name string, line int) {
	for _, hit := range hitsIn(v1.ConfigFile{Config: v1.Config{Env: []string{name + "=" + unknown.Show(s.final.vars[name])}}}) {
		s.addSecret(hit, keyword+" "+secret.Mask(name), line)
	}
}

func (s *Sketch) scanText(c instructions.Command, text string) {
	hitsOf := func(text string) []secret.Hit { return hitsIn(v1.ConfigFile{History: []v1.History{{CreatedBy: text}}}) }
	hits := hitsOf(text)
	for line := lineOf(c); line <= lastLineOf(c) && len(hits) > 0; line++ {
		for _, hit := range hitsOf(s.final.lines[line-1]) {
			if i := slices.IndexFunc(hits, func(h secret.Hit) bool { return h.Kind == hit.Kind && h.Tag == hit.Tag }); i >= 0 {
				s.addSecret(hits[i], strings.ToUpper(c.Name()), line)
				hits = slices.Delete(hits, i, i+1)
			}
		}
	}
	for _, hit := range hits { // it spans lines
		s.addSecret(hit, strings.ToUpper(c.Name()), lineOf(c))
	}
}

func hitsIn(config v1.ConfigFile) (hits []secret.Hit) {
	raw, _ := json.Marshal(config) // strings always encode
	for _, field := range secret.ScanJSON(raw) {
		hits = append(hits, field.Hit)
	}
	return hits
}

func (s *Sketch) addSecret(hit secret.Hit, instruction string, line int) {
	s.Documents = append(s.Documents, inspect.Document{
		Name: "the Dockerfile", At: edit.Location{Path: s.final.Path, Line: line},
		Secrets: []secret.Field{{Name: instruction, Hit: hit}},
	})
}
