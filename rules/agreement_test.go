package rules_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/imgharden/imgharden/internal/testing/agreement"
	"github.com/imgharden/imgharden/internal/testing/imagetest"
	"github.com/imgharden/imgharden/internal/testing/lab/must"
	"github.com/imgharden/imgharden/internal/testing/lab/seeded"
	"github.com/imgharden/imgharden/lint"
	"github.com/imgharden/imgharden/rules"
)

var runFlags = strings.Fields(`--privileged --user=root --read-only --cap-drop=ALL --cap-add=ALL --cap-add=BPF
	--cap-add=SYS_ADMIN --cap-add=SYS_PTRACE --cap-add=NET_ADMIN --cap-add=SETUID --cap-add=SYS_NICE --cap-add=FUTURE
	--security-opt=no-new-privileges --security-opt=seccomp=unconfined --security-opt=label=disable --pid=host --ipc=host
	--uts=host --network=host --network=container:other --pid=container:other --device=/dev/sda --volumes-from=other
	--volume=/var/run/docker.sock:/s --volume=/proc:/p:ro --volume=/home/u/.ssh:/k:ro --volume=/srv/none:/w
	--volume=/srv/none:/etc/claude-code --volume=named:/etc/claude-code:ro --volume=/etc/codex --tmpfs=/etc/claude-code`)

// Each fixture's image is started in ways that no fixture spells out.
func TestVerdictsAgreeWithFindings(t *testing.T) {
	names := fixtureFiles(t)
	cache := lint.NewCache("")
	seeded.Check(t, func(r *rapid.T) {
		f := readFixture(t, rapid.SampledFrom(names).Draw(r, "fixture"))
		engine := rapid.SampledFrom([]string{"docker", "podman"}).Draw(r, "engine")
		flags := rapid.SliceOfN(rapid.SampledFrom(runFlags), 0, 3).Draw(r, "flags")
		options := f.options(t)
		options.Cache = cache
		if rapid.Bool().Draw(r, "deny host") {
			options.Deny = append(options.Deny, "host")
		}
		words := slices.Concat([]string{engine, "run"}, flags, []string{"agent"})
		target := lint.Target{Launch: must.Get(lint.ParseRunCommand(t.Context(), words, options))[0]}
		if rapid.IntRange(0, 4).Draw(r, "opened") > 0 {
			target.Image = imagetest.Image(t, f.image)
		}
		report := must.Get(lint.Check(t.Context(), target, rules.All(), options))
		for _, fault := range agreement.Faults(report.Targets[0]) {
			r.Error(fault)
		}
	})
}
