package sandbox

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/imgharden/imgharden/internal/base/fault"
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

func (s *Sandbox) devContainer() (string, error) {
	m := s.members[0]
	file := devContainerFile{
		Name: m.name, Image: m.Image, ContainerUser: m.User, RemoteUser: m.User, WorkspaceFolder: m.home(),
		RunArgs: s.runFlags(m), InitializeCommand: s.createNetwork(m), PostAttachCommand: s.Command,
	}
	for _, mount := range s.mounts(m) {
		if mount == m.workspaceMount() {
			file.WorkspaceMount, file.WorkspaceFolder = mountValue(mount), mount.Target
		} else {
			file.Mounts = append(file.Mounts, mountValue(mount))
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
