package lint

import (
	"github.com/imgharden/imgharden/internal/inspect"
	"github.com/imgharden/imgharden/internal/launch"
)

// A ClusterGrant is something that a pod may ask of its cluster. Its value says what, as a whole statement.
type ClusterGrant struct {
	Setting
	// ChangesPolicy says that it changes the agent's own policy or workload.
	ChangesPolicy bool
	// Unjudged says that its effect is not known.
	Unjudged bool
}

// InPod reports whether Kubernetes starts the container.
func (l *Launch) InPod() bool { return l.facts().Pod != nil }

// ClusterGrants returns what the roles that are given let the container's tokens do.
func (p *Pass) ClusterGrants() []ClusterGrant {
	s := inspect.Of(p)
	return convert(s.Started().Grants, func(g launch.Grant) ClusterGrant {
		return ClusterGrant{Setting{g.What, g.At}, s.ChangesPolicy(g), g.Power == launch.Unjudged}
	})
}
