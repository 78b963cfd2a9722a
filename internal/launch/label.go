package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tailscale/hujson"

	"github.com/imgharden/imgharden/lint/edit"
)

// LabelName is the image label in which dev container tools keep their settings.
const LabelName = "devcontainer.metadata"

// A Label is the merged content of a [LabelName] label.
type Label struct {
	RemoteUser, ContainerUser string
	// Hooks are the start-up commands, in the order in which they run.
	Hooks []Hook
	// Launch is what a dev container tool adds to the launch. Its locations have no path, and
	// serve only [Container.LabelWithout].
	Launch *Container
}

// ParseLabel reads the value of a [LabelName] label: one object, or a list whose later entries win.
func ParseLabel(value string) (*Label, error) {
	root, err := parseLabel(value)
	if err != nil {
		return nil, err
	}
	c := &Container{DevContainer: true, label: value}
	c.readMetadata(root.oneOrMany()...)
	if root.err != nil {
		return nil, fmt.Errorf("label %s: %w", LabelName, root.err)
	}
	for i := range c.Hooks {
		c.Hooks[i].At = edit.Location{}
	}
	return &Label{RemoteUser: c.RemoteUser.Value, ContainerUser: c.User.Value, Hooks: c.Hooks, Launch: c}, nil
}

// WithLabel returns c as a dev container tool starts it from an image with the given label.
// What c sets itself wins, but nothing takes away a privilege that the label asks for.
func (c *Container) WithLabel(value string) (*Container, error) {
	root, err := parseLabel(value)
	if err != nil {
		return nil, err
	}
	// The file that names the image is the nearest place that the user can open.
	root.locate = func(int) edit.Location { return c.Image.At }
	label := &Container{}
	if c.workspace != nil {
		root.expand = c.workspace.expand
	}
	label.readMetadata(root.oneOrMany()...)
	if root.err != nil {
		return nil, fmt.Errorf("label %s: %w", LabelName, root.err)
	}
	if c.workspace != nil {
		label.lookAtHost(c.workspace.local, c.workspace.limits)
	}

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
		merged.mount(m)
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

// LabelWithout returns the label that c was read from, less the setting at a location of c.
// It reports false if c is not the launch of a [Label].
func (c *Container) LabelWithout(at edit.Location) (string, bool) {
	root, err := parseLabel(c.label)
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
		locate: func(offset int) edit.Location { return edit.Location{Line: offset + 1} },
		expand: func(text string) string { return text },
	}
	return node{doc, "an entry", &root}, nil
}
