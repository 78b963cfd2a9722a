package devcontainer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/launch"
	"github.com/imgharden/imgharden/lint/edit"
)

// LabelName is the image label in which dev container tools keep their settings.
const LabelName = "devcontainer.metadata"

// ParseLabel returns what a dev container tool adds to a launch for the value of a [LabelName]
// label: one object, or a list whose later entries win.
func ParseLabel(value string) (*launch.Container, error) {
	return readLabel(value, func(*source) {})
}

// readLabel lets the caller say first what the label's positions and variables stand for.
func readLabel(value string, prepare func(*source)) (*launch.Container, error) {
	root, err := parseLabel(value)
	if err != nil {
		return nil, err
	}
	prepare(root.source)
	c := &launch.Container{Label: value}
	readMetadata(c, root.oneOrMany()...)
	if root.err != nil {
		return nil, fmt.Errorf("label %s: %w", LabelName, root.err)
	}
	return c, nil
}

// parseLabel reads a label by itself, with no file to point at and no variables.
func parseLabel(value string) (node, error) {
	parsed, invalid := document.ParseValue([]byte(value), document.Syntax{})
	if invalid != nil { // Its reason may quote a secret.
		return node{}, errors.New("label " + LabelName + " is not valid JSON")
	}
	locate := func(n *document.Node) launch.Position { return launch.Position{Node: n} }
	return node{&source{locate: locate, expand: func(text string) string { return text }}, parsed.Node}, nil
}

// WithLabel returns the dev container c as a tool starts it from an image with the given label.
// What c sets itself wins, but nothing takes away a privilege that the label asks for.
func WithLabel(c *launch.Container, value string, limits limit.Set) (*launch.Container, error) {
	label, err := readLabel(value, func(s *source) {
		// The file that names the image is the nearest place that the user can open.
		s.locate = func(*document.Node) launch.Position { return c.Image.At.Near() }
		s.expand = (&devContainer{Workspace: *c.Workspace}).expand
	})
	if err != nil {
		return nil, err
	}
	label.Engine = c.Engine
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
	putRemoteEnvLast(&merged)
	if c.OverrideCommand == nil && label.OverrideCommand != nil {
		overrideCommand(&merged, *label.OverrideCommand)
	}
	merged.Unknown = slices.Concat(c.Unknown, label.Unknown)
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
	var changes []document.Change
	for _, entry := range root.oneOrMany() {
		for _, name := range []string{"remoteUser", "containerUser"} {
			if n := entry.get(name); n.present() {
				changes = append(changes, document.Replace(n.Node, n.Quote(user)))
			}
		}
	}
	splices, err := root.Document().Patch(changes)
	return string(edit.Apply([]byte(value), splices)), err
}

// LabelWithout returns a label less the setting at a position that [ParseLabel] gave for it.
// The whole entry goes if it is an [EngineFeature]. It reports false if value is empty, as the Label of any
// other launch is.
func LabelWithout(value string, at launch.Position) (string, bool) {
	if value == "" || at.Node == nil {
		return value, value != ""
	}
	removed := cmp.Or(engineFeature(at.Node), at.Node)
	splices, err := at.Node.Document().Patch([]document.Change{document.Remove(removed)})
	return string(edit.Apply([]byte(value), splices)), err == nil
}

// EngineFeature returns the ID of the feature whose way to a container engine is at a position in a
// label, or "". Such a feature's entrypoint and mounts serve only that engine, and fail without it.
func EngineFeature(at launch.Position) string {
	if entry := engineFeature(at.Node); entry != nil {
		return entry.Get("id").Text
	}
	return ""
}

func engineFeature(setting *document.Node) *document.Node {
	if setting == nil || setting.Parent == nil {
		return nil
	}
	entry := setting.Parent
	source := setting
	if setting.Is(document.Object) && setting.Get("source") != nil {
		source = setting.Get("source")
	}
	if entry.Key == "mounts" && strings.Contains(source.Text, ".sock") {
		entry = entry.Parent
	} else if setting.Key != "privileged" {
		return nil
	}
	if !entry.Parent.Is(document.List) || !entry.Get("id").Is(document.String) || !entry.Get("entrypoint").Is(document.String) {
		return nil
	}
	return entry
}

// LabelWithEntrypoint returns a label whose first entrypoint is a program. It reports false if value is no label.
func LabelWithEntrypoint(value, program string) (string, bool) {
	root, err := parseLabel(value)
	if err != nil {
		return "", false
	}
	entries := []string{fmt.Sprintf(`{"entrypoint":%q}`, program)}
	for _, entry := range root.oneOrMany() {
		entries = append(entries, value[entry.Span().Start:entry.Span().End])
	}
	return "[" + strings.Join(entries, ",") + "]", true
}
