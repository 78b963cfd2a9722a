package lint

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Finding is one thing that is wrong. Its text never holds a secret, but it comes from the
// image, so escape it before showing it.
type Finding struct {
	// Rule is set by [Pass.Report].
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	edit.Location
	// Local says that Path is one of the user's files, such as a compose file, and not in the image.
	Local bool `json:"local,omitempty"`
	// Evidence is the offending text, such as a line of sudoers.
	Evidence string `json:"evidence,omitempty"`
	// Layer defaults to the one that last wrote Path.
	Layer *Layer `json:"layer,omitempty"`
	// AfterStart says that the finding is in a running container, and not in its image or its launch.
	AfterStart bool `json:"after_start,omitempty"`
	// Secret is set for a credential.
	Secret *Secret `json:"secret,omitempty"`
	// AboutUser says that the fault is the account as which the image runs.
	AboutUser bool `json:"-"`

	// Target is the name of what was checked, and Image that of the image which its launch or its
	// Dockerfile names, if it has one. Both are for [Options.Ignore].
	Target, Image string `json:"-"`

	// Key tells the finding from others of its rule at the same path, and defaults to Evidence.
	// It must survive a rebuild, so it holds no line, layer or digest.
	Key string `json:"-"`
	// FormerKey is the key under which an earlier release reported it. What accepted that finding
	// accepts this one.
	FormerKey string `json:"-"`
	// Fingerprint is set by [Pass.Report], from Rule, Path and Key.
	Fingerprint string `json:"fingerprint"`

	// Fix is nil if the finding cannot be repaired without a decision of the user.
	Fix *Fix `json:"fix,omitempty"`
	// Advice is the user's next step.
	Advice string `json:"advice,omitempty"`
	// Ignored is set if the finding is accepted. It then fails no gate, and is not repaired.
	Ignored *Ignored `json:"ignored,omitempty"`

	// The pointer keeps a Finding comparable.
	parts *inspect.Parts
}

// A Layer says where in the build a finding came in.
type Layer struct {
	// Index counts from 0, the lowest layer.
	Index     int    `json:"index"`
	CreatedBy string `json:"created_by"`
}

// A Secret describes a credential without giving it away.
type Secret struct {
	// Kind is the detector's ID.
	Kind string `json:"kind"`
	// Visible is false if the file was deleted or replaced, and is only left in a layer.
	Visible bool `json:"visible"`
	// Variable names the environment variable of the image that holds it, if one does.
	Variable string `json:"variable,omitempty"`
}

// A Fix is the repair of a finding.
type Fix struct {
	// Summary completes "fix ...", as in "removes this rule".
	Summary string `json:"summary"`
	// Effect completes "the agent can no longer ...", as in "run commands as root with sudo".
	Effect string `json:"effect,omitempty"`
	// Warning is what the user must know or do once the repair is made.
	Warning string      `json:"warning,omitempty"`
	Edits   []edit.Edit `json:"-"`
}

// Ignored says why a finding is accepted.
type Ignored struct {
	Reason string `json:"reason"`
	// Baseline is set if the finding was accepted for being in an earlier report.
	Baseline bool `json:"baseline,omitempty"`
}

// Fails reports whether the finding fails a gate at the given level.
func (f Finding) Fails(gate Severity) bool { return f.Ignored == nil && f.Severity >= gate }

// ignoredBy asks about a finding. One that sums up others is also accepted if each of them is.
func (f Finding) ignoredBy(ignore func(Finding) *Ignored) *Ignored {
	ignored := ignore(f)
	if former := f; ignored == nil && f.FormerKey != "" {
		former.Key = f.FormerKey
		former.Fingerprint = former.fingerprint()
		ignored = ignore(former)
	}
	if ignored != nil || f.parts == nil {
		return ignored
	}
	for _, name := range f.parts.Names {
		f.Key = secret.Mask(f.parts.Before + name + f.parts.After)
		f.Fingerprint = f.fingerprint()
		ignored = ignore(f)
		if ignored == nil {
			return nil
		}
	}
	return ignored
}

func (f Finding) fingerprint() string {
	key := cmp.Or(f.Key, strings.Join(strings.Fields(f.Evidence), " "))
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", f.Rule, f.Path, key))
	return hex.EncodeToString(sum[:16])
}

func (f Finding) layerIndex() int {
	if f.Layer == nil {
		return -1
	}
	return f.Layer.Index
}

// compareFindings puts the worst first.
func compareFindings(a, b Finding) int {
	return cmp.Or(
		cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Path, b.Path),
		cmp.Compare(a.Line, b.Line), cmp.Compare(a.layerIndex(), b.layerIndex()), cmp.Compare(a.Message, b.Message),
		cmp.Compare(a.Fingerprint, b.Fingerprint),
	)
}
