// Package config reads .imgharden.yaml, and decides which findings are accepted.
//
// The file lies in a directory that a coding agent may write to. So it cannot choose where anything
// is written or whom to trust, and an error never repeats a file that it merely links to.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/docker/go-units"

	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/lint"
)

// A File holds the settings of a configuration file. A zero field is not set.
type File struct {
	// Path is empty if there is no file.
	Path                            string
	FailOn                          lint.Severity
	User, Platform                  string
	Deny, Protect, Services, Remove []string
	// Policies maps an agent to its file. Those and Baseline are resolved against the directory of Path.
	Policies                    map[string]string
	Strict, SkipImages, NoCache bool
	Baseline                    string
	Limits                      map[string]int64
	SecretShapes                []lint.SecretShape
	Ignores                     []Ignore
}

// maxConfigSize is no named limit, since those are set by this very file.
const maxConfigSize = units.MiB

// Load reads the file at path, whose ignores may name any of rules. Unless the user named the
// file, a missing one gives an empty File.
func Load(path string, explicit bool, rules []*lint.Rule) (*File, error) {
	if !explicit {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			return &File{}, mustNotBeMisnamed(path)
		}
		if err := mustBeRegular(path); err != nil {
			return nil, err
		}
	}
	text, err := readText(path, maxConfigSize)
	if err != nil {
		return nil, fault.WithHint(fmt.Errorf("cannot read the configuration: %w", err), "--config takes a YAML file with lines such as \"fail-on: high\"")
	}
	return parse(path, text, rules)
}

func parse(path string, text []byte, rules []*lint.Rule) (*File, error) {
	p := parser{file: &File{Path: path}}
	for _, rule := range rules {
		p.rules = append(p.rules, rule.ID)
	}
	root, err := p.root(text)
	if err == nil && root != nil {
		err = p.settings(root)
	}
	if err != nil {
		return nil, err
	}
	return p.file, nil
}
