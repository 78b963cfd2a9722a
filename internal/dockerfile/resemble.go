package dockerfile

import (
	"bytes"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/imgharden/imgharden/internal/base/userfile"
)

// Resembles reports whether text is a Dockerfile, or nearly one: a template, a part, or one with a typo.
// Less is asked of a file that is named like one.
func Resembles(content []byte, named bool) bool {
	result, err := parser.Parse(bytes.NewReader(userfile.Text(content)))
	if err != nil {
		return named && bytes.Contains(bytes.ToUpper(content), []byte("FROM "))
	}
	var stages, steps int
	for _, node := range result.AST.Children {
		parsed, err := instructions.ParseInstruction(node)
		isFrom := strings.EqualFold(node.Value, command.From)
		if _, isStage := parsed.(*instructions.Stage); isStage && err == nil {
			stages++
		} else if _, known := command.Commands[strings.ToLower(node.Value)]; known && (named || !isFrom) {
			steps++
		}
	}
	if named {
		return stages+steps > 0
	}
	return stages > 0 && 2*(stages+steps) > len(result.AST.Children)
}
