package rules

import (
	"cmp"

	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/privilege"
	"github.com/imgharden/imgharden/lint"
)

var unproven = &lint.Rule{
	ID:      "unproven",
	Summary: "Whether the agent can become root cannot be judged",
	Doc: "A pass means that the image is cleared. So each cause of an `unknown` answer that no other rule reports " +
		"is a finding: sudoers from a directory server, a PAM module that is not known, a step of start-up that " +
		"cannot be followed, or a mount that was not read. A Dockerfile and `--skip-images` are unknown by request, " +
		"and get none.",
	Bad:      "RUN echo 'sudoers: files ldap' >>/etc/nsswitch.conf",
	Good:     "RUN echo 'sudoers: files' >>/etc/nsswitch.conf",
	Severity: lint.Medium,
	Run: func(p *lint.Pass) error {
		s := inspect.Of(p)
		if root, _ := s.Verdict(); root.Certainty != inspect.Unknown || s.Sketched {
			return nil
		}
		const orIgnore = "; if you know it to be harmless, ignore this finding with that reason"
		for _, w := range s.Privilege.Weaknesses(privilege.Unproven) {
			advice := cmp.Or(w.Advice, "take it out of the image, or replace it with something that can be judged")
			p.Report(lint.Finding{Message: w.Message, Location: w.At, Key: w.Key, Advice: advice + orIgnore})
		}
		advice := "check the running container, with container:NAME"
		if s.Started().Present != nil {
			advice = "put it in the image, or in a small mount that is read-only"
		}
		for _, d := range s.Unseen() {
			p.Report(lint.Finding{
				Message: d.Reason, Location: d.At, Local: d.At.Path != "", Key: s.Started().Name + " " + d.Reason,
				Advice: advice + orIgnore,
			})
		}
		return nil
	},
}
