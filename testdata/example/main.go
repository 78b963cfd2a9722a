// Example writes agent.tar, the image that the README checks, from agent.txtar.
// Run it from the repository's root.
package main

import (
	"log"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
)

func main() {
	text, err := os.ReadFile("testdata/example/agent.txtar")
	if err != nil {
		log.Fatal(err)
	}
	builder, err := imagetest.Parse(string(text))
	if err != nil {
		log.Fatal(err)
	}
	if err := tarball.WriteToFile("testdata/example/agent.tar", name.MustParseReference("example/agent:latest"), builder.Image()); err != nil {
		log.Fatal(err)
	}
}
