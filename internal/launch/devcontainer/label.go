package devcontainer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tailscale/hujson"

	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint/edit"
)

// LabelName is the image label in which dev container tools keep their settings.
const LabelName = "devcontainer.metadata"

// ParseLabel returns what a dev container tool adds to a launch for the value of a [LabelName]
// label: one object, or a list whose later entries win.
func ParseLabel(value string) (*launch.Container, error) {
	root, err := parseLabel(value)
	if err != nil {
		return nil, err
	}
	return readLabel(root, value)
}

func readLabel(root node, value string) (*launch.Container, error) {
	c := &launch.Container{Label: value}
	readMetadata(c, root.oneOrMany()...)
	if root.err != nil {
		return nil, fmt.Errorf("label %s: %w", LabelName, root.err)
	}
	return c, nil
}

// WithLabel returns the dev container c as a tool starts it from an image with the given label.
// What c sets itself wins, but nothing takes away a privilege that the label asks for.
func WithLabel(c *launch.Container, value string, limits limit.Set) (*launch.Container, error) {
	root, err := parseLabel(value)
	if err != nil {
		return nil, err
	}
	// The file that names the image is the nearest place that the user can open.
	root.locate = func(int) launch.Position { return c.Image.At }
	root.expand = (&devContainer{Workspace: *c.Workspace}).expand
	label, err := readLabel(root, value)
	if err != nil {
		return nil, err
	}
	label.LookAtHost(c.Workspace.Local, limits)

	merged := *c
	if c.User.Value == "" {
		merged.User = label.User
	}
	if c.RemoteUser.Value == "" {
		merged.RemoteUser = label.RemoteUser
	}
	if !c.Privileged.Value {
		merged.Privileged = label.Privileged
	}
	merged.CapAdd = slices.Concat(c.CapAdd, label.CapAdd)
	merged.SecurityOptions = slices.Concat(c.SecurityOptions, label.SecurityOptions)
	merged.Env = slices.Concat(label.Env, c.Env)
	merged.Hooks = slices.Concat(label.Hooks, c.Hooks)
	merged.Mounts = label.Mounts
	for _, m := range c.Mounts {
		merged.Mount(m)
	}
	return &merged, nil
}

// SetLabelUser returns the value of a [LabelName] label with user as every remoteUser and
// containerUser that it names. All other bytes stay.
func SetLabelUser(value, user string) (string, error) {
	root, err := parseLabel(value)
	if err != nil {
		return "", err
	}
	for _, entry := range root.oneOrMany() {
		for _, name := range []string{"remoteUser", "containerUser"} {
			if n := entry.get(name); n.present() {
				n.value.Value = hujson.String(user)
			}
		}
	}
	if root.err != nil {
		return "", fmt.Errorf("label %s: %w", LabelName, root.err)
	}
	return string(root.value.Pack()), nil
}

// LabelWithout returns a label less the setting at a position that [ParseLabel] gave.
// It reports false if value is no label, as for the Label of any other launch.
func LabelWithout(value string, at launch.Position) (string, bool) {
	root, err := parseLabel(value)
	if err != nil {
		return "", false
	}
	isIt := func(v hujson.Value) bool { return root.locate(v.StartOffset) == at }
	for v := range root.value.All() {
		switch parent := v.Value.(type) {
		case *hujson.Object:
			parent.Members = slices.DeleteFunc(parent.Members, func(m hujson.ObjectMember) bool { return isIt(m.Value) })
		case *hujson.Array:
			parent.Elements = slices.DeleteFunc(parent.Elements, isIt)
		}
	}
	root.value.Standardize() // A removed last element leaves a comma.
	return string(root.value.Pack()), true
}

func parseLabel(value string) (node, error) {
	// The parser's own error could quote a secret.
	invalid := errors.New("label " + LabelName + " is not valid JSON")
	if !json.Valid([]byte(value)) {
		return node{}, invalid
	}
	root, err := hujson.Parse([]byte(value))
	if err != nil {
		return node{}, invalid
	}
	doc := &document{
		locate: func(offset int) launch.Position { return launch.Position{Location: edit.Location{Line: offset + 1}} },
		expand: func(text string) string { return text },
	}
	return node{doc, "an entry", &root}, nil
}
