package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/launch"
)

type devContainerFile struct {
	Name          string `json:"name"`
	Image         string `json:"image"`
	ContainerUser string `json:"containerUser"`
	RemoteUser    string `json:"remoteUser"`
	// UpdateRemoteUserUID stays false, since the tools would otherwise run an image that was not checked.
	UpdateRemoteUserUID bool `json:"updateRemoteUserUID"`
	// An empty WorkspaceMount keeps the tools from mounting the directory that is open.
	WorkspaceMount    string   `json:"workspaceMount"`
	WorkspaceFolder   string   `json:"workspaceFolder"`
	Mounts            []string `json:"mounts,omitempty"`
	RunArgs           []string `json:"runArgs"`
	InitializeCommand string   `json:"initializeCommand,omitempty"`
	PostAttachCommand []string `json:"postAttachCommand,omitempty"`
}

func devContainerText(c *launch.Container, home string) (string, error) {
	file := devContainerFile{
		Name: c.Name, Image: c.Image.Value, ContainerUser: c.User.Value, RemoteUser: c.User.Value,
		WorkspaceFolder: cmp.Or(c.WorkingDir, home), RunArgs: runFlags(c),
		InitializeCommand: strings.Join(createNetworks(c), " && "), PostAttachCommand: c.Command.Value,
	}
	for _, m := range c.Mounts {
		if m.Target == c.WorkingDir {
			file.WorkspaceMount = mountValue(m)
		} else if m.Type != launch.Tmpfs {
			file.Mounts = append(file.Mounts, mountValue(m))
		}
	}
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
	return text.String(), nil
}
