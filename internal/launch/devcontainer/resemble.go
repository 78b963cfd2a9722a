package devcontainer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/userfile"
)

var (
	sourceKeys = strings.Fields("image build dockerFile dockerComposeFile")
	// ownKeys are those that no other kind of file has.
	ownKeys = strings.Fields("dockerComposeFile runArgs remoteUser containerUser workspaceMount postCreateCommand postStartCommand")
	keyText = regexp.MustCompile(`"(` + strings.Join(slices.Concat(sourceKeys, ownKeys), "|") + `)"\s*:`)
)

// Resembles reports whether text is a devcontainer.json, or nearly one: a template, a part, or one with a typo.
// Less is asked of a file that is named or placed like one.
func Resembles(content []byte, named bool) bool {
	root, invalid := document.ParseValue(content, FileSyntax)
	if invalid != nil {
		return named && keyText.Match(userfile.Text(content))
	}
	has := func(keys []string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return root.Get(key) != nil })
	}
	isFeature := root.Get("id") != nil && !has(sourceKeys)
	if named {
		return !isFeature && (has(sourceKeys) || has(ownKeys))
	}
	return has(sourceKeys) && has(ownKeys)
}
