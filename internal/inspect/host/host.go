// Package host finds the ways in which the mounts of a launch lead to the machine that runs it.
//
// An agent needs no root to leave its container. It is enough to write a file that a program on the
// host runs by itself, such as a git hook, or to talk to a socket that acts for the user. [Survey]
// looks at the source of each bind twice: for what it is (places.go), and for what the host would
// run from it (project.go). Code that a person chooses to run is no part of this.
package host

import (
	"path"
	"regexp"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/launch"
)

// A Mount is a bind that gives the agent something of the host.
type Mount struct {
	launch.Mount
	// What says what that is. It never names the source, which may be a variable's value.
	What string
	// Certain is false if it only may lead to the host.
	Certain bool
}

// Reach is what [Survey] found.
type Reach struct {
	// Places are the mounts of the host's own directories, credentials and sockets.
	Places []Mount
	// Writable are the other mounts in which the agent can write what the host runs.
	Writable []Mount
}

// Survey reads this machine, and judges each bind of c.
func Survey(c *launch.Container, limits limit.Set) (r Reach) {
	for _, m := range c.Mounts {
		if m.Type != launch.Bind || isAgentLogin(m) {
			continue
		}
		if found, ok := Place(c, m); ok {
			r.Places = append(r.Places, found)
		} else if found, ok := runsFrom(c, m, limits); ok {
			r.Writable = append(r.Writable, found)
		}
	}
	return r
}

var (
	homeVariable  = regexp.MustCompile(`^(\$\{(localEnv|env):(HOME|USERPROFILE)\})+`)
	agentVariable = regexp.MustCompile(`^\$\{(localEnv|env):SSH_AUTH_SOCK\b.*`)
)

// SurveyLabel judges the binds that an image's devcontainer label asks of any host, by their names.
func SurveyLabel(label *launch.Container) (r Reach) {
	for _, m := range label.Mounts {
		m.Source = homeVariable.ReplaceAllString(m.Source, "/home/user")
		m.Source = agentVariable.ReplaceAllString(m.Source, "/ssh-agent.sock")
		if m.Type != launch.Bind || !path.IsAbs(m.Source) || isAgentLogin(m) {
			continue
		}
		if found, ok := Place(label, m); ok {
			r.Places = append(r.Places, found)
		}
	}
	return r
}
