// Package config reads .imgharden.yaml, and decides which findings are accepted.
package config

import (
	"errors"
	"os"
	"time"

	"github.com/imgharden/imgharden/lint"
)

// A File holds the settings of a configuration file. A zero field is not set.
type File struct {
	// Path is empty if there is no file.
	Path                            string
	FailOn                          lint.Severity
	User, Platform                  string
	Deny, Protect, Services, Remove []string
	// Policies maps an agent to its file. Those and Baseline are resolved against the folder of Path.
	Policies            map[string]string
	SkipImages, NoCache bool
	Baseline            string
	Limits              map[string]int64
	Ignores             []Ignore
}

// An Ignore accepts findings.
type Ignore struct{}

// Load reads the file at path. Unless the user named it, a missing one gives an empty File.
func Load(path string, explicit bool, _ []*lint.Rule) (*File, error) {
	if _, err := os.Stat(path); err == nil || explicit {
		return nil, errors.New("configuration files are not read yet")
	}
	return &File{}, nil
}

// An Acceptor decides which findings are accepted.
type Acceptor struct{}

// NewAcceptor combines the file's ignores with the baseline at baselinePath, if that is not empty.
func NewAcceptor(_ *File, _ string, _ time.Time) (*Acceptor, error) { return &Acceptor{}, nil }

// Ignore returns nil unless f is accepted.
func (*Acceptor) Ignore(lint.Finding) *lint.Ignored { return nil }

// Notes points out the entries that have expired or matched nothing.
func (*Acceptor) Notes() []string { return nil }
