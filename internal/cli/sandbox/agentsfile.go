package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/launch"
)

// An Entry is one agent of the file that --agents names. Its limits add to those of the flags.
type Entry struct {
	Name, Image, Workspace string
	// PolicyFiles leads from a coding agent to the file with its policy, for [Limits.AddPolicy].
	PolicyFiles map[string]string
	Limits
}

// A name is also that of a service, a host, a volume and a git remote.
var agentName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$`)

// ParseAgents reads a YAML mapping from each agent's name to its settings. A workspace or a policy is relative to the file.
func ParseAgents(file string, content []byte) (entries []Entry, err error) {
	const form = `write each agent like "writer: {image: agent:latest, allow-host: ['@claude']}"`
	documents, invalid := document.ParseYAML(content)
	if invalid != nil {
		return nil, fault.WithHint(launch.ErrorAt(launch.InFile(file, invalid.Line), errors.New(invalid.Reason)),
			`a name that starts with @ or * needs quotes; %s`, form)
	}
	if len(documents) != 1 || !documents[0].Is(document.Object) || len(documents[0].Children()) == 0 {
		return nil, fault.WithHint(fmt.Errorf("%s is not one mapping of agents", file), "%s", form)
	}
	for _, n := range documents[0].Children() {
		e := Entry{Name: n.Key}
		at := launch.InFile(file, n.Line)
		switch {
		case !agentName.MatchString(n.Key):
			return nil, fault.WithHint(launch.ErrorAt(at, errors.New("this is no name for an agent")),
				"use up to 40 lower-case letters, digits and dashes")
		case n.Replaces != nil:
			return nil, launch.ErrorAt(at, fmt.Errorf("%s is defined twice", n.Key))
		case !n.Is(document.Object):
			return nil, fault.WithHint(launch.ErrorAt(at, fmt.Errorf("%s has no settings", n.Key)), "%s", form)
		}
		for _, setting := range n.Children() {
			if err := e.set(setting); err != nil {
				return nil, launch.ErrorAt(launch.InFile(file, setting.Line), err)
			}
		}
		if e.Image == "" {
			return nil, fault.WithHint(launch.ErrorAt(at, fmt.Errorf("%s names no image", n.Key)), "%s", form)
		}
		if e.Workspace != "" && !strings.HasPrefix(e.Workspace, "~") {
			e.Workspace = launch.Under(filepath.Dir(file), e.Workspace)
		}
		for coder, name := range e.PolicyFiles {
			e.PolicyFiles[coder] = launch.HostPath(filepath.Dir(file), name)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (e *Entry) set(n *document.Node) (err error) {
	var words []string
	texts := map[string]*string{"image": &e.Image, "workspace": &e.Workspace, "memory": &e.Memory, "cpus": &e.CPUs}
	switches := map[string]*bool{"keep-home": &e.KeepHome, "skip-entrypoint": &e.SkipEntrypoint}
	lists := map[string]*[]string{
		"allow-host": &e.AllowHosts, "writable": &e.Writable, "env": &e.Variables, "deny": &words, "include": &e.Include,
	}
	keys := slices.Concat(slices.Sorted(maps.Keys(texts)), slices.Sorted(maps.Keys(switches)),
		slices.Sorted(maps.Keys(lists)), []string{"policy"})
	values := []*document.Node{n}
	if n.Is(document.List) && lists[n.Key] != nil {
		values = n.Children()
	}
	switch {
	case !slices.Contains(keys, n.Key):
		return fault.WithHint(fmt.Errorf("unknown key %q", n.Key), "%s", suggest.Hint(n.Key, keys))
	case n.Replaces != nil:
		return fmt.Errorf("%s is set twice", n.Key)
	case n.Is(document.Null):
		return nil
	case n.Key == "policy":
		return e.setPolicies(n)
	case switches[n.Key] != nil && !n.Is(document.Bool):
		return fmt.Errorf("%s takes true or false", n.Key)
	case switches[n.Key] != nil:
		*switches[n.Key] = strings.EqualFold(n.Text, "true")
		return nil
	}
	for _, value := range values {
		switch {
		case value.Is(document.List, document.Object):
			return fmt.Errorf("%s takes plain text here", n.Key)
		case texts[n.Key] != nil:
			*texts[n.Key] = value.Text
		default:
			*lists[n.Key] = append(*lists[n.Key], value.Text)
		}
	}
	denied, err := agent.ParseDenials(words...)
	if err != nil {
		return err
	}
	e.Deny = append(e.Deny, denied...)
	return e.validate()
}

// setPolicies reads a mapping from coding agents to files, or one AGENT=FILE as the flag takes it.
func (e *Entry) setPolicies(n *document.Node) error {
	invalid := fault.WithHint(errors.New("policy takes a coding agent and a file"),
		`write it like "policy: {claude: writer.json}"`)
	files := map[string]string{}
	if name, file, ok := strings.Cut(n.Text, "="); ok && n.Is(document.String) {
		files[name] = file
	} else if !n.Is(document.Object) {
		return invalid
	}
	for _, member := range n.Children() {
		if !member.Is(document.String) || member.Replaces != nil {
			return invalid
		}
		files[member.Key] = member.Text
	}
	for name := range files {
		if _, err := agent.Named(name); err != nil {
			return err
		}
	}
	e.PolicyFiles = files
	return nil
}
