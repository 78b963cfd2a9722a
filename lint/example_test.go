package lint_test

import (
	"context"
	"fmt"
	"log"

	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/lint/edit"
	"github.com/imgharden/imgharden/rules"
)

func ExampleCheck() {
	image, err := tarball.ImageFromPath("../testdata/example/agent.tar", nil)
	if err != nil {
		log.Fatal(err)
	}
	report, err := lint.Check(context.Background(), lint.Target{Image: image}, rules.All(), lint.Options{})
	if err != nil {
		log.Fatal(err)
	}
	result := report.Targets[0]
	fmt.Println("can become root:", result.Verdict.CanBecomeRoot)
	for _, f := range result.Findings {
		if f.Severity == lint.Critical {
			fmt.Println(f.Rule, f.Path)
		}
	}
	// Output:
	// can become root: yes
	// policy-writable /etc/claude-code
	// sudo-nopasswd /etc/sudoers.d/agent
}

func ExampleRule() {
	noCurl := &lint.Rule{
		ID:       "no-curl",
		Summary:  "The image has curl",
		Severity: lint.Medium,
		Run: func(p *lint.Pass) error {
			if curl, ok := p.Stat("/bin/curl"); ok {
				p.Report(lint.Finding{
					Message:  p.Agent.Name + " can fetch from the web",
					Location: edit.Location{Path: curl.Path},
					Fix:      &lint.Fix{Summary: "removes it", Edits: []edit.Edit{edit.Remove{Path: curl.Path}}},
				})
			}
			return nil
		},
	}

	image, err := tarball.ImageFromPath("../testdata/example/agent.tar", nil)
	if err != nil {
		log.Fatal(err)
	}
	report, err := lint.Check(context.Background(), lint.Target{Image: image}, []*lint.Rule{noCurl}, lint.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.Targets[0].Findings {
		fmt.Printf("%s: %s, added by %s\n", f.Path, f.Message, f.Layer.CreatedBy)
	}
	// Output: /usr/bin/curl: agent can fetch from the web, added by RUN apt-get install -y curl docker.io
}

func ExamplePass_AgentCanChange() {
	ownHooks := &lint.Rule{
		ID:       "own-hooks",
		Summary:  "The agent can change the team's hooks",
		Severity: lint.High,
		Run: func(p *lint.Pass) error {
			for _, path := range []string{"/etc/claude-code/hook.sh", "/usr/local/bin/hook.sh"} {
				if p.AgentCanChange(path) {
					p.Report(lint.Finding{Message: "the agent can write it", Location: edit.Location{Path: path}})
				}
			}
			return nil
		},
	}

	image, err := tarball.ImageFromPath("../testdata/example/agent.tar", nil)
	if err != nil {
		log.Fatal(err)
	}
	report, err := lint.Check(context.Background(), lint.Target{Image: image}, []*lint.Rule{ownHooks}, lint.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.Targets[0].Findings {
		fmt.Printf("%s: %s\n", f.Path, f.Message)
	}
	// Output: /etc/claude-code/hook.sh: the agent can write it
}

func ExampleReadCompose() {
	noSharedCache := &lint.Rule{
		ID:       "no-shared-cache",
		Summary:  "The agent can write to the team's build cache",
		Severity: lint.High,
		Needs:    lint.NeedsLaunch,
		Run: func(p *lint.Pass) error {
			for _, m := range p.Launch().Mounts() {
				if m.Target == "/cache" && !m.ReadOnly {
					p.ReportSetting(m.Setting, lint.Finding{Message: p.Launch().Name() + " can write to /cache"})
				}
			}
			return nil
		},
	}

	ctx := context.Background()
	services, err := lint.ReadCompose(ctx, "testdata/compose.yaml", lint.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, service := range services {
		report, err := lint.Check(ctx, lint.Target{Launch: service}, []*lint.Rule{noSharedCache}, lint.Options{})
		if err != nil {
			log.Fatal(err)
		}
		for _, f := range report.Targets[0].Findings {
			fmt.Printf("line %d: %s\n", f.Line, f.Message)
		}
	}
	// Output: line 9: writer can write to /cache
}
