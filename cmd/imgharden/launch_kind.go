package main

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	composeKey      = regexp.MustCompile(`(?m)^(\{\s*)?\s*["']?(services|include)["']?\s*:`)
	devContainerKey = regexp.MustCompile(`"(image|build|dockerFile|dockerComposeFile)"\s*:`)
	jsonStart       = regexp.MustCompile(`^\s*(\{|//|/\*)`)
)

// launchKind tells the two kinds of file apart, by name if that is a usual one and else by content.
func launchKind(name string) (compose, devContainer bool) {
	base := strings.ToLower(filepath.Base(name))
	switch extension := filepath.Ext(base); {
	case extension == ".yaml" || extension == ".yml":
		return true, false
	case strings.Contains(base, "devcontainer") && strings.HasPrefix(extension, ".json"):
		return false, true
	}
	content, _ := readAtMost(name, nil)
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	compose = composeKey.Match(content) || jsonStart.Match(content) && bytes.Contains(content, []byte(`"services":`))
	return compose, !compose && jsonStart.Match(content) && devContainerKey.Match(content)
}

// isLaunchFile reports whether an existing file is meant as a compose file or a devcontainer.json.
func isLaunchFile(name string) bool {
	compose, devContainer := launchKind(name)
	return compose || devContainer
}
