package rewrite_test

import (
	"context"
	"fmt"
	"log"

	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

func ExampleHarden() {
	image, err := tarball.ImageFromPath("../testdata/example/agent.tar", nil)
	if err != nil {
		log.Fatal(err)
	}
	options := rewrite.Options{Options: lint.Options{Deny: []string{"web"}}}
	result, err := rewrite.Harden(context.Background(), lint.Target{Image: image}, rules.All(), options)
	if err != nil {
		log.Fatal(err)
	}
	defer result.Close()

	fmt.Println("can become root:", result.Before.Targets[0].Verdict.CanBecomeRoot, "→", result.After.Targets[0].Verdict.CanBecomeRoot)
	// Publish result.Image with go-containerregistry, for instance through remote.Write.
	fmt.Println("may be published:", result.Image != nil)
	// Output:
	// can become root: yes → no
	// may be published: true
}
