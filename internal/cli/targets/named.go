package targets

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
)

var (
	// codingAgent matches the name of one as a word.
	codingAgent = regexp.MustCompile(`(?i)(^|[^a-z])(claude|codex|gemini|copilot|opencode|qwen|coding-?agent)([^a-z]|$)`)
	// installsAgent matches the packages and the installer of one.
	installsAgent = regexp.MustCompile(`claude-code|claude\.ai/install|@openai/codex|gemini-cli|@github/copilot|opencode|qwen-code`)
	plainAgent    = regexp.MustCompile(`(?i)^agent[-_]?\d*$`)
)

// isNamedAsAgent reports whether a launch's own words show that it starts a coding agent. Many a daemon is
// called an agent too, so that word only counts alone, and not for a vendor's image such as portainer/agent.
func isNamedAsAgent(s *launch.Container) bool {
	// The name of a container in a pod starts with that of the workload, which its sidecars share.
	own := path.Base(s.Name)
	image := s.Image.Value
	if s.Dockerfile != "" && s.Image.At.Node == nil {
		image = "" // Compose names it after the project.
	}
	repository := repositoryOf(image)
	isPlain := plainAgent.MatchString(own) || plainAgent.MatchString(repository)
	if isPlain && !strings.Contains(repository, "/") || codingAgent.MatchString(own+" "+image) {
		return true
	}
	if argv := slices.Concat(s.Entrypoint.Value, s.Command.Value); len(argv) > 0 && codingAgent.MatchString(path.Base(argv[0])) {
		return true
	}
	if s.Dockerfile == "" {
		return false
	}
	text, _ := userfile.ReadRegular(s.Dockerfile, nil) // What cannot be read shows nothing.
	return installsAgent.Match(text)
}
