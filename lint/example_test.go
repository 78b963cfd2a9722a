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
