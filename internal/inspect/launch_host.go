package inspect

import (
	"github.com/imgharden/imgharden/internal/agent/deny"
	"github.com/imgharden/imgharden/internal/inspect/host"
	"github.com/imgharden/imgharden/internal/launch"
)

const editorForwards = "an editor that attaches to a dev container may forward the SSH and GPG agents, " +
	"git's credentials and the display by itself"

// editorFacts are no findings, since no setting of the launch turns that off.
func editorFacts(c *launch.Container) []Fact {
	if c.Workspace == nil {
		return nil
	}
	return []Fact{{Answers: Unknown.because(editorForwards).to(Host)}}
}

// hostMountFacts are the mounts that lead to the host, or may.
func (s *Subject) hostMountFacts() (facts []Fact) {
	for _, m := range s.host.reach.Places {
		facts = append(facts, placeFact(m))
	}
	for _, m := range s.host.reach.Writable {
		facts = append(facts, hostRunsFact(m, s.Deny.Has(deny.Host)))
	}
	return facts
}

func placeFact(m host.Mount) Fact {
	f := settingFact(HostMount, High, m.At, m.Target+" gives the agent the host's "+m.What,
		"remove the mount; imgharden sandbox --keep-home keeps logins and history in a volume")
	f.Key = m.Target
	if !m.Certain {
		f.Severity = Medium
		f.Key += " read-only"
		f.Message = m.Target + " lets the agent read the host's " + m.What
		f.Advice = "remove the mount, and pass a token for this task alone as a variable"
	}
	f.answer(yesIf(m.Certain), m.Target+" shows the host's "+m.What, Host)
	return f
}

// hostRunsFact fails a gate only if the host is denied, since nearly every workspace has one.
func hostRunsFact(m host.Mount, denied bool) Fact {
	f := settingFact(HostRunsWritable, Low, m.At, "",
		"mount it read-only, or give the agent a copy with imgharden sandbox --deny host")
	if m.Certain {
		reason := "the host runs what the agent can write in " + m.Target
		f.Key = m.Target
		f.Message = reason + ": " + m.What
		f.answer(Yes, reason, Host)
		if denied {
			f.Severity = High
		}
		return f
	}
	f.Severity = Medium
	f.Key = m.Target + " unknown"
	f.Message = m.Target + " may lead to the host: " + m.What
	f.answer(Unknown, m.Target+" may lead there: "+m.What, Host)
	if !denied {
		f.Rule = ""
	}
	return f
}
