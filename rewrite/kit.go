package rewrite

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch/kit"
	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
)

// stageDescriptor copies a kit's annotation into a repaired image that has no copy, since Docker's
// classic store and its archives keep no annotations.
func (r *repair) stageDescriptor(ctx context.Context) error {
	descriptors := r.draft.facts.Descriptors
	text, annotated := descriptors[kit.Annotation]
	if !annotated || len(descriptors) > 1 {
		return nil
	}
	name := path.Join(kit.StagedDir, "kit", kit.StagedName)
	return r.apply(ctx, lint.Finding{Location: edit.Location{Path: name}, Fix: &lint.Fix{
		Summary: "keeps a copy of the kit's descriptor here",
		Edits:   []edit.Edit{edit.WriteFile{Path: name, Content: text, Mode: 0o644}},
	}})
}

const bashEnvPath = "/etc/imgharden-bash-env"

// separateEnvironments keeps root from the agent's programs in a sandbox, whose runtime gives both the image's
// variables. Root's directories come first on PATH. The runtime starts the agent under bash, which
// then puts back its own order, and reads its own BASH_ENV file.
func (r *repair) separateEnvironments(ctx context.Context) error {
	fails := func(f lint.Finding) bool {
		return f.Rule == string(inspect.RootRunsWritable) && f.Fails(r.result.Before.FailOn)
	}
	findings := r.result.Before.Targets[len(r.result.Plans)].Findings
	if !r.draft.facts.IsSandbox() || r.draft.facts.Directory() != nil || !slices.ContainsFunc(findings, fails) {
		return nil
	}
	return r.request(ctx, bashEnvPath, func(s *inspect.Subject) (*lint.Fix, error) {
		isOpen := func(name string) bool { return len(s.Tree.Openings(s.Credentials(), name)) > 0 }
		search := s.Process.Getenv("PATH")
		own := s.Process.Getenv("BASH_ENV")
		isAgents := func(dir string) bool { return isOpen(dir + "/sh") }
		closed := strings.Join(slices.DeleteFunc(strings.Split(search, ":"), isAgents), ":")
		reorders := closed != "" && !strings.HasPrefix(search, closed)
		if own == bashEnvPath || !reorders && (own == "" || !isOpen(own)) {
			return nil, nil
		}
		fix := &lint.Fix{
			Summary: "gives the agent's PATH order and BASH_ENV file to the agent alone",
			Effect:  "have root run its files through PATH or BASH_ENV",
			Edits:   []edit.Edit{edit.SetEnv{Name: "BASH_ENV", Value: bashEnvPath}},
		}
		script := "# Root must not run what the agent can change.\nif [ \"$EUID\" != 0 ]; then\n"
		if reorders {
			script += "\tPATH=${PATH#" + argv.Quote(closed + ":")[0] + "}\n"
			fix.Edits = append(fix.Edits, edit.SetEnv{Name: "PATH", Value: closed + ":" + search})
			fix.Warning = "a program that is not started under bash now finds the system's directories first on PATH"
		}
		if own != "" {
			script += "\tif [ -r " + argv.Quote(own)[0] + " ]; then . " + argv.Quote(own)[0] + "; fi\n"
		}
		fix.Edits = append(fix.Edits, edit.WriteFile{Path: bashEnvPath, Content: script + "fi\n", Mode: 0o644})
		return fix, nil
	})
}

// repeatDescriptor brings what an index or its entry repeats of a kit's annotations up to date with a manifest.
func repeatDescriptor(document object, manifest []byte) {
	parsed, _ := parseObject(manifest) // It was just built or read.
	repeated := member[object](document, "annotations")
	own := member[object](parsed, "annotations")
	for _, name := range []string{kit.Annotation, kit.TypesAnnotation} {
		if repeated[name] != nil && own[name] != nil {
			repeated[name] = own[name]
			document.set("annotations", repeated)
		}
	}
}
