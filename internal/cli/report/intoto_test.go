package report

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	images "github.com/imgharden/imgharden/internal/image/transport"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rules"
)

func TestCosignAttestsAndVerifiesTheStatement(t *testing.T) {
	program := lab.Program(t, "cosign")
	registry := lab.StartRegistry(t)
	home := lab.Isolate(t)
	registry.Login(t, home)
	t.Chdir(home)
	// Whatever cosign asks of any host but loopback ends here.
	noWayOut := httptest.NewServer(http.NotFoundHandler())
	defer noWayOut.Close()
	cosign := func(words string) *exec.Cmd {
		cmd := exec.Command(program, strings.Fields(words)...)
		cmd.Env = append(os.Environ(), "COSIGN_PASSWORD=", "HTTPS_PROXY="+noWayOut.URL, "HTTP_PROXY="+noWayOut.URL, "NO_PROXY=,")
		return cmd
	}

	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: imagetest.Image(t, openImage)})
	destination := must.Get(images.ParseDestination("docker://"+registry.Host+"/agent:1", nil, images.Options{}))
	image := registry.Host + "/agent@" + must.Get(destination.Write(t.Context(), index)).Digest.String()
	run := Run{Terms: Terms{Deny: []string{"web"}}}
	run.Report = must.Get(lint.Check(t.Context(), lint.Target{Name: "agent:1", Index: index}, rules.All(), lint.Options{}))
	lab.WriteFile(t, "verdict.json", render(InToto, run))

	lab.Output(t, cosign("generate-key-pair"))
	const offline = " --key cosign.key --use-signing-config=false --tlog-upload=false --yes"
	lab.Output(t, cosign("attest-blob --statement verdict.json --bundle verdict.sigstore.json"+offline))
	lab.Output(t, cosign("attach attestation --attestation verdict.sigstore.json "+image))
	check := "verify-attestation --key cosign.pub --insecure-ignore-tlog --type " + PredicateType + " " + image
	var envelope struct{ Payload []byte }
	must.Do(json.Unmarshal([]byte(lab.Output(t, cosign(check))), &envelope))
	var signed statement
	must.Do(json.Unmarshal(envelope.Payload, &signed))
	report := signed.Predicate
	if len(signed.Subject) != 2 || len(report.Deny) != 1 || report.Targets[0].Verdict.CanBecomeRoot != lint.Yes {
		t.Errorf("cosign gives back %s", envelope.Payload)
	}

	lab.Output(t, cosign("generate-key-pair --output-key-prefix other"))
	if cosign(strings.Replace(check, "cosign.pub", "other.pub", 1)).Run() == nil {
		t.Error("another key verifies the statement")
	}
}

func TestASubjectWasJudgedWholeAndByItself(t *testing.T) {
	var index v1.ImageIndex = empty.Index
	for _, architecture := range []string{"amd64", "arm64"} {
		image := imagetest.Image(t, openImage)
		config := must.Get(image.ConfigFile()).DeepCopy()
		config.Architecture = architecture
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: must.Get(mutate.ConfigFile(image, config)), Descriptor: v1.Descriptor{Platform: config.Platform()},
		})
	}
	launches := must.Get(lint.ParseRunCommand(t.Context(), []string{"docker", "run", "agent"}, lint.Options{}))
	for name, test := range map[string]struct {
		launch   *lint.Launch
		platform *v1.Platform
		want     int
	}{
		"all platforms": {want: 3},
		"one platform":  {platform: &v1.Platform{OS: "linux", Architecture: "arm64"}, want: 1},
		"a launch":      {launch: launches[0]},
	} {
		report := must.Get(lint.Check(t.Context(), lint.Target{Index: index, Launch: test.launch}, nil, lint.Options{Platform: test.platform}))
		var doc statement
		must.Do(json.Unmarshal([]byte(render(InToto, Run{Report: report})), &doc))
		if len(doc.Subject) != test.want {
			t.Errorf("%s gives the subjects %v, want %d", name, doc.Subject, test.want)
		}
	}
}
