package rewrite_test

import (
	"slices"
	"testing"

	"github.com/go-crypt/crypt/algorithm/shacrypt"

	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rewrite"
	"github.com/imgharden/imgharden/rules"
)

// Redacting the history first would hide a password that still works.
func TestAPasswordIsLockedBeforeTheHistoryForgetsIt(t *testing.T) {
	hash := must.Get(must.Get(shacrypt.New(shacrypt.WithSHA512(), shacrypt.WithRounds(1000))).Hash("sunflower"))
	image := imagetest.Image(t, "-- /etc/shadow 0640 --\nroot:"+hash.Encode()+":20000:0:99999:7:::\nagent:!:20000:0:99999:7:::\n"+
		"-- history --\n"+`RUN |1 ROOT_PASSWORD=sunflower /bin/sh -c echo "root:$ROOT_PASSWORD" | chpasswd`)
	result := must.Get(rewrite.Harden(t.Context(), lint.Target{Image: image}, rules.All(), rewrite.Options{}))
	defer result.Close()
	var repaired []string
	for _, change := range result.Plans[0].Changes {
		repaired = append(repaired, change.Rule)
	}
	if !slices.Equal(repaired, []string{"weak-password", "secret"}) || result.Image == nil {
		t.Errorf("fix repairs %v, and leaves %+v", repaired, result.After.Targets[0].Findings)
	}
}
