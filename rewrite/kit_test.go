package rewrite_test

import (
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/imgharden/imgharden/internal/launch/kit"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
)

func TestAKitsAnnotationIsRepairedAndStaged(t *testing.T) {
	const (
		start = `{"schemaVersion":"3","kind":"workload","capabilities":[{"type":"com.docker.sandbox/sbx@1"}`
		open  = start + `,{"type":"com.docker.sandbox/dockerd@1"},{"type":"com.docker.sandbox/privileged@1"}]}`
	)
	source := mutate.Annotations(imagetest.Image(t, ""), map[string]string{kit.Annotation: open}).(v1.Image)
	index := mutate.Annotations(mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: source}), map[string]string{kit.Annotation: open})
	result := hardenTarget(t, lint.Target{Index: index.(v1.ImageIndex)}, rewrite.Options{})
	if result.Before.Targets[0].Verdict.CanBecomeRoot != lint.Yes || result.Index == nil {
		t.Fatalf("got %+v, and then %+v", result.Before, result.After)
	}
	if got := must.Get(result.Index.IndexManifest()).Annotations[kit.Annotation]; got != start+"]}" {
		t.Errorf("the index says %s", got)
	}
	annotations := must.Get(result.Plans[0].Repaired.Manifest()).Annotations
	staged := must.Get(imagetest.TreeOf(t, result.Plans[0].Repaired).ReadFile(kit.StagedDir + "/kit/" + kit.StagedName))
	if annotations[kit.Annotation] != start+"]}" || string(staged) != start+"]}" || strings.Contains(annotations[kit.TypesAnnotation], "dockerd") {
		t.Errorf("the annotations are %v, and the copy is %s", annotations, staged)
	}
}
