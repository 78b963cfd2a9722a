package rules_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/imgharden/imgharden/internal/image/directory"
	"github.com/imgharden/imgharden/internal/image/oci"
	"github.com/imgharden/imgharden/internal/launch/kit"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

// unpack has umoci lay out an image.
func unpack(t *testing.T, image v1.Image) string {
	dir := t.TempDir()
	stored := must.Get(layout.Write(filepath.Join(dir, "layout"), empty.Index))
	must.Do(stored.AppendImage(image, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": "1"})))
	tree := filepath.Join(dir, "tree")
	lab.Output(t, exec.Command(lab.Program(t, "umoci"), "raw", "unpack", "--image", string(stored)+":1", tree))
	return tree
}

// describeTree has a line for each file, with its type, owner, mode, attributes and content.
func describeTree(t *testing.T, tree string) map[string]string {
	files := map[string]string{}
	for _, e := range must.Get(directory.Read(t.Context(), tree, directory.Options{})).Entries() {
		var content []byte
		if e.Mode.IsRegular() {
			content = must.Get(os.ReadFile(filepath.Join(tree, e.Path)))
		}
		files[e.Path] = fmt.Sprint(e.Mode, e.UID, e.GID, e.Link, e.Xattrs, oci.Digest(content))
	}
	return files
}

func withoutSecrets(report *lint.Report) (findings []string) {
	for _, f := range report.Targets[0].Findings {
		if f.Secret == nil {
			findings = append(findings, fmt.Sprintln(f.Severity, f.Rule, f.Place(), f.Message))
		}
	}
	return findings
}

// The directory is given the image's config, so that what start-up does is held against it too.
func TestADirectoryIsJudgedAndRepairedAsItsImage(t *testing.T) {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		lab.Missing(t, "only root on Linux can unpack an image with its owners")
	}
	for _, name := range fixtureFiles(t) {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
			t.Parallel()
			f := readFixture(t, name)
			image := imagetest.Image(t, f.image)
			config := must.Get(image.ConfigFile())
			if slices.ContainsFunc(config.History, func(h v1.History) bool { return strings.Contains(h.CreatedBy, "passwd") }) {
				t.Skip("only the history shows the password")
			}
			tree := unpack(t, image)
			dir := must.Get(directory.Read(t.Context(), tree, directory.Options{}))
			if config.Config.User == "" {
				config.Config.User = "0"
			}
			options := rewrite.Options{Options: f.options(t)}
			harden := func(image v1.Image) *rewrite.Result {
				result := must.Get(rewrite.Harden(t.Context(), lint.Target{Image: image}, rules.All(), options))
				t.Cleanup(func() { result.Close() })
				return result
			}
			options.User = ""
			ofImage := harden(image)
			inPlace := harden(must.Get(dir.Image(config.Config)))
			if diff := cmp.Diff(withoutSecrets(ofImage.Before), withoutSecrets(inPlace.Before)); diff != "" {
				t.Fatalf("findings (-image +directory):\n%s", diff)
			}

			repaired := ofImage.Plans[0].Repaired
			isKit := strings.Contains(f.image, kit.StagedDir) // Its runtime does not read the copy again.
			if isKit || !cmp.Equal(must.Get(repaired.ConfigFile()).Config, must.Get(image.ConfigFile()).Config) {
				if ofImage.After.Passed() && inPlace.After.Passed() && !hasSecret(ofImage.Before) {
					t.Error("the directory passes without the repair of the config")
				}
				return
			}
			if layers := must.Get(inPlace.Plans[0].Repaired.Layers()); len(layers) > 1 {
				must.Do(dir.Apply(must.Get(layers[1].Uncompressed())))
			}
			if diff := cmp.Diff(describeTree(t, unpack(t, repaired)), describeTree(t, tree)); diff != "" {
				t.Errorf("the repaired tree (-image +directory):\n%s", diff)
			}
		})
	}
}

func hasSecret(report *lint.Report) bool {
	return slices.ContainsFunc(report.Targets[0].Findings, func(f lint.Finding) bool { return f.Secret != nil })
}
