// Package kit reads the descriptor of a Docker Sandboxes kit into a launch.
//
// Version 3 follows docker/sandbox-kit-spec, where all that a kit asks for is a typed capability.
// Versions 1 and 2 have keys for the same things. A key or a type that is not listed here is unknown.
package kit

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/userfile"
	"github.com/imgharden/imgharden/internal/launch"
)

// Where a published kit keeps its descriptor.
const (
	Annotation = "vnd.docker.sandbox.kit.descriptor"
	// TypesAnnotation repeats the types of its capabilities.
	TypesAnnotation = "vnd.docker.sandbox.kit.capabilities"
	// StagedDir has a directory for each kit that an image is made of, with the file [StagedName].
	StagedDir  = "/usr/share/sandbox/kit"
	StagedName = "kit.yaml"
)

// agentUser is the account that every sandbox has.
const agentUser = "1000"

var (
	syntaxLine   = regexp.MustCompile(`^#\s*syntax\s*=\s*\S*sandbox-kit\b`)
	commentBlock = regexp.MustCompile(`(?m)^# kit:\s*\n(#(  .*|\s*)\n)+`)
	schemaLine   = regexp.MustCompile(`(?m)^schemaVersion\s*:`)
	kindLine     = regexp.MustCompile(`(?m)^kind\s*:\s*["']?(workload|mixin|set|sandbox|agent)\b`)
	kinds        = []string{"workload", "mixin", "set", "sandbox", "agent"}
)

// Resembles reports whether text is a descriptor, or nearly one.
func Resembles(content []byte) bool {
	text := userfile.Text(content)
	if syntaxLine.Match(text) {
		return true
	}
	documents, invalid := document.ParseYAML(content)
	if invalid != nil || len(documents) == 0 {
		return schemaLine.Match(text) && kindLine.Match(text)
	}
	root := documents[0]
	isOfAKit := slices.Contains(kinds, strings.ToLower(textOf(root.Get("kind")))) || bytes.Contains(text, []byte(namespace))
	return root.Get("schemaVersion") != nil && isOfAKit
}

// Read returns the launch of a descriptor file, with the recipe that it names or holds.
func Read(file string, drafts userfile.Drafts, limits limit.Set) (*launch.Container, error) {
	content, err := drafts.ReadRegular(file, limits)
	if err != nil {
		return nil, err
	}
	text := userfile.Text(content)
	block := commentBlock.FindIndex(text)
	if block != nil { // The lines keep their numbers.
		uncommented := regexp.MustCompile(`(?m)^#( kit:)?`).ReplaceAll(text[block[0]:block[1]], nil)
		content = append(bytes.Repeat([]byte("\n"), bytes.Count(text[:block[0]], []byte("\n"))), uncommented...)
	}
	r, err := parse(file, content, block == nil)
	if err != nil {
		return nil, err
	}
	c := r.c
	c.Files = []string{file}
	c.Build.Context = filepath.Dir(file)
	companion := strings.TrimSuffix(file, filepath.Ext(file)) + ".dockerfile"
	_, missing := os.Stat(companion)
	switch inline, named := r.root.Get("build"), r.root.Get("dockerfile"); {
	case block != nil:
		c.Dockerfile = file
	case inline.Is(document.String):
		c.Dockerfile = file
		c.Build.Inline = launch.Set(inline.Text, launch.InFile(file, inline.Line+1))
	case named != nil:
		c.Dockerfile = launch.Under(filepath.Dir(file), named.Text)
	case missing == nil:
		c.Dockerfile = companion
	}
	return c, nil
}

// Parse returns the launch of a descriptor that an image holds. Its positions bear the name as their path.
func Parse(name string, content []byte) (*launch.Container, error) {
	r, err := parse(name, content, true)
	if err != nil {
		return nil, err
	}
	return r.c, nil
}

type reader struct {
	file string
	root *document.Node
	// editable is false if the parsed text is not the file's.
	editable bool
	c        *launch.Container
}

// inertKeys describe a kit, or ask for what the runtime's proxy does outside the sandbox.
var inertKeys = strings.Fields(`schemaVersion kind name displayName author description sourceUrl sourceURL iconUrl version licenses
	provides requires integrates conflicts locked args build dockerfile agentInstructions agentContext memory
	permissions network ports publishedPorts credentials oauth settings`)

// sandboxKeys are those of the block sandbox, before version 3. Its entrypoint runs as the agent.
var sandboxKeys = strings.Fields("image build entrypoint command resources aiFilename persistence")

func parse(file string, content []byte, editable bool) (*reader, error) {
	documents, invalid := document.ParseYAML(content)
	if invalid != nil {
		cause := errors.New("not valid YAML: " + invalid.Reason)
		return nil, fault.WithHint(launch.ErrorAt(launch.InFile(file, invalid.Line), cause),
			"the runtime would refuse it too: correct the descriptor")
	}
	if len(documents) != 1 || !slices.Contains([]string{"1", "2", "3"}, textOf(documents[0].Get("schemaVersion"))) {
		return nil, fault.WithHint(launch.ErrorAt(launch.InFile(file, 0), errors.New("it is no descriptor of version 1, 2 or 3")),
			"correct its schemaVersion, or upgrade imgharden")
	}
	r := &reader{file: file, root: documents[0].Node, editable: editable}
	r.c = &launch.Container{At: r.at(r.root).Near(), Agent: true, Engine: launch.Engine{Remote: true, Settled: true}}
	r.c.Kit = &launch.Kit{Mixin: textOf(r.root.Get("kind")) == "mixin"}
	r.c.Networks = []launch.Network{{Name: "of the sandbox", Reach: launch.Undeclared, At: r.c.At}}
	if r.c.Kit.Mixin {
		r.c.User = launch.Set(agentUser, r.c.At)
	}
	r.readArguments()
	for _, entry := range r.root.Children() {
		r.readKey(entry)
	}
	return r, nil
}

func (r *reader) at(n *document.Node) launch.Position {
	at := launch.InFile(r.file, n.Line)
	if r.editable {
		at.Node = n
	}
	return at
}

func (r *reader) readKey(n *document.Node) {
	c := r.c
	switch n.Key {
	case "capabilities":
		r.readCapabilities(n)
	case "setup", "commands":
		r.readLifecycle(n)
	case "security":
		for _, setting := range n.Children() {
			if setting.Key != "privileged" {
				c.Unknown.Add(r.at(setting).Near(), "the setting security.%s is not known", setting.Key)
			} else if r.text(setting) != "false" {
				c.Privileged = launch.Set(true, r.at(setting))
			}
		}
	case "sandbox", "agent":
		if image := n.Get("image"); image != nil {
			c.Image = launch.Set(r.text(image), r.at(image))
		}
		r.noteUnknownKeys(n, sandboxKeys...)
	case "caps":
		r.noteUnknownKeys(n, "network")
	case "environment":
		for _, variable := range n.Get("variables").Children() {
			c.SetEnv(variable.Key+"="+r.text(variable), r.at(variable))
		}
	case "volumes", "tmpfs":
		for _, volume := range n.Children() {
			r.readVolume(volume, volume)
		}
	case "kits", "extends", "mixins":
		if n.Key != "kits" || textOf(r.root.Get("kind")) == "set" { // A published set holds what its kits ask for.
			c.Unknown.Add(r.at(n).Near(), "the key %s brings in kits that are not given", n.Key)
		}
	default:
		if !slices.Contains(inertKeys, n.Key) {
			c.Unknown.Add(r.at(n).Near(), "the key %s is not known", n.Key)
		}
	}
}

func (r *reader) noteUnknownKeys(block *document.Node, known ...string) {
	for _, n := range block.Children() {
		if !slices.Contains(known, n.Key) {
			r.c.Unknown.Add(r.at(n).Near(), "the key %s.%s is not known", block.Key, n.Key)
		}
	}
}

func (r *reader) readArguments() {
	r.c.Build.Args = map[string]string{}
	for _, argument := range r.root.Get("args").Children() {
		value := textOf(argument.Get("default"))
		if name := textOf(argument.Get("buildArg")); name != "" && argument.Get("default") != nil {
			r.c.Build.Args[name] = value
		}
		if name := textOf(argument.Get("env")); name != "" {
			hasNoDefault := argument.Get("default") == nil
			r.c.Env = append(r.c.Env, launch.Variable{Name: name, Value: value, Inherited: hasNoDefault, At: r.at(argument)})
		}
	}
}

var reference = regexp.MustCompile(`\$\{\{\s*kit\.(args|env)\.([\w-]+)\s*\}\}`)

// text returns a value with the defaults of the kit's arguments. One that has none reads as its own name.
func (r *reader) text(n *document.Node) string {
	return reference.ReplaceAllStringFunc(textOf(n), func(match string) string {
		parts := reference.FindStringSubmatch(match)
		value := r.root.Get("args", parts[2], "default")
		switch {
		case parts[1] == "args" && value != nil:
			return textOf(value)
		case parts[1] == "env" && parts[2] == "HOME":
			return "/home/agent"
		case parts[1] == "env" && parts[2] == "WORKSPACE_DIR":
			return "/home/agent/workspace"
		}
		r.c.Doubts.Add(r.at(n).Location, "kit.%s.%s has no default, and was read as a plain word", parts[1], parts[2])
		return cmp.Or(parts[2], match)
	})
}

func textOf(n *document.Node) string {
	if n == nil || n.Is(document.Null) {
		return ""
	}
	return n.Text
}
