package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"path"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/launch"
)

type devContainerFile struct {
	Name string `json:"name"`
	// Either the image is set, or the next three.
	Image             string `json:"image,omitempty"`
	DockerComposeFile string `json:"dockerComposeFile,omitempty"`
	Service           string `json:"service,omitempty"`
	OverrideCommand   bool   `json:"overrideCommand,omitempty"`
	ContainerUser     string `json:"containerUser"`
	RemoteUser        string `json:"remoteUser"`
	// UpdateRemoteUserUID stays false, since the tools would otherwise run an image that was not checked.
	UpdateRemoteUserUID bool `json:"updateRemoteUserUID"`
	// An empty WorkspaceMount keeps the tools from mounting the directory that is open.
	WorkspaceMount    *string  `json:"workspaceMount,omitempty"`
	WorkspaceFolder   string   `json:"workspaceFolder"`
	Mounts            []string `json:"mounts,omitempty"`
	RunArgs           []string `json:"runArgs,omitempty"`
	InitializeCommand string   `json:"initializeCommand,omitempty"`
	PostAttachCommand []string `json:"postAttachCommand,omitempty"`
}

const (
	composeFileName = "compose.yaml"
	// openFolder stands for the directory that the user opens, until the text is known to hold no other variable.
	openFolder = "\ue000" // It is not printable, and so in no path.
)

// devContainerCompose returns the directory with the compose file of a dev container that does not
// start alone, or nil.
func (s *Sandbox) devContainerCompose() (*Dir, error) {
	containers := s.containers()
	if s.Format != DevContainer || len(containers) == 1 {
		return nil, nil
	}
	launch.Agents(containers)[0].Command.Value = nil // It runs once a tool has attached.
	// The directory's name depends on this text, but any beside it gives the same relative paths.
	text, err := s.composeText(s.members[0].volume("dev"), containers, s.pathsFrom(path.Join(s.root, "beside")))
	return &Dir{Target: "devcontainer", Files: agent.Dir{composeFileName: {Content: []byte(text)}}}, err
}

func (s *Sandbox) devContainerText() (string, error) {
	compose, err := s.devContainerCompose()
	if err != nil {
		return "", err
	}
	c := launch.Agents(s.containers())[0]
	file := devContainerFile{
		Name: c.Name, ContainerUser: c.User.Value, RemoteUser: c.User.Value,
		WorkspaceFolder: cmp.Or(c.WorkingDir, s.members[0].home()), PostAttachCommand: c.Command.Value,
	}
	render := func(name string) string {
		if relative := s.pathsFrom(".")(name); relative != name {
			return openFolder + "/" + strings.TrimPrefix(relative, "./")
		}
		return name
	}
	if compose != nil {
		file.DockerComposeFile = render(path.Join(s.PathOf(*compose), composeFileName))
		file.Service = c.Name
		file.OverrideCommand = true
		return file.text()
	}
	file.Image = c.Image.Value
	file.RunArgs = runFlags(c, false)
	file.WorkspaceMount = new("")
	file.InitializeCommand = strings.Join(createNetworks(c), " && ")
	for _, m := range c.Mounts {
		if m.Type == launch.Bind {
			m.Source = render(m.Source)
		}
		if m.Target == c.WorkingDir {
			file.WorkspaceMount = new(mountValue(m))
		} else if m.Type != launch.Tmpfs {
			file.Mounts = append(file.Mounts, mountValue(m))
		}
	}
	return file.text()
}

func (file devContainerFile) text() (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(file); err != nil {
		return "", err
	}
	if strings.Contains(text.String(), "${") {
		return "", fault.WithHint(errors.New(`a path or the command holds "${", which a devcontainer.json cannot escape`),
			"use --format docker or --format compose")
	}
	return strings.ReplaceAll(text.String(), openFolder, "${localWorkspaceFolder}"), nil
}
