// Package pam says what the PAM configuration of an image demands before su, sudo or doas let a
// caller through, and repairs a configuration that demands nothing.
//
// Each program has a stack of modules in /etc/pam.d, which is run as Linux-PAM would run it.
// A module that is not known here could let the caller through, and so becomes a doubt.
package pam

import (
	"path"
	"slices"

	"github.com/imgharden/imgharden/internal/base/doubt"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/internal/linux/account"
	"github.com/imgharden/imgharden/lint/edit"
)

// The services of the setuid programs. su and sudo have a second one for a login shell.
const (
	Su        = "su"
	SuLogin   = "su-l"
	Sudo      = "sudo"
	SudoLogin = "sudo-i"
	Doas      = "doas"
)

// A Config is the PAM configuration of an image. It is not safe for concurrent use.
type Config struct {
	// Paths holds the files that the services asked about so far read, or would read if they were
	// there. Links in them are not resolved.
	Paths []string

	tree     *rootfs.Tree
	accounts *account.Database
	limits   limit.Set
	files    map[string][]*line
	services map[string]*service
}

// Load reads the services of su, sudo and doas. The only errors are exceeded limits.
func Load(t *rootfs.Tree, accounts *account.Database, limits limit.Set) (*Config, error) {
	c := &Config{tree: t, accounts: accounts, limits: limits, files: map[string][]*line{}, services: map[string]*service{}}
	for _, name := range []string{Su, SuLogin, Sudo, SudoLogin, Doas} {
		if _, err := c.service(name); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// An Attempt is one authentication.
type Attempt struct {
	Service string
	Caller  account.Identity
	// User is the account whose password would be checked: the target for su, and mostly the caller
	// for sudo and doas.
	User account.User
}

// An Outcome says what it takes to pass. A greater value takes less.
type Outcome int

// The outcomes.
const (
	Denied        Outcome = iota // not even the right password helps
	NeedsPassword                // the right password passes
	Bypassed                     // no password is needed
)

// A Result is the outcome of an attempt.
type Result struct {
	Outcome Outcome
	// EmptyPasses says that an account with an empty password gets through.
	EmptyPasses bool
	// At and Text are the line that causes a bypass.
	At   edit.Location
	Text string
	// Doubts holds the modules and the files that could make the outcome a bypass.
	Doubts doubt.List

	repair []edit.Edit
}

// Remove returns the edits that take out every line that causes the bypass.
func (r Result) Remove() []edit.Edit { return r.repair }

// Authenticate evaluates an attempt. The only errors are exceeded limits, for a service that [Load] did not read.
func (c *Config) Authenticate(a Attempt) (Result, error) {
	s, err := c.service(a.Service)
	if err != nil {
		return Result{}, err
	}
	result := Result{Doubts: slices.Clone(s.doubts)}
	try := func(p password) run { return run{Config: c, Attempt: a, password: p} }
	// sudo can be told to skip the account stack, so only the others are held to it.
	held := slices.Contains([]string{Su, SuLogin, Doas}, a.Service)
	if !held || s.account == nil || try(right).canPass(s.account) {
		if try(right).canPass(s.auth) {
			result.Outcome = NeedsPassword
		}
		result.EmptyPasses = try(empty).canPass(s.auth)
		try(wrong).findBypass(s.auth, &result)
	}
	if !s.own || c.busyboxServes(a.Service) {
		// The program may be built without PAM, and then checks the shadow file itself.
		result.Outcome = max(result.Outcome, NeedsPassword)
		result.EmptyPasses = true
	}
	return result, nil
}

func (c *Config) busyboxServes(service string) bool {
	return (service == Su || service == SuLogin) && slices.ContainsFunc([]string{"/bin/su", "/usr/bin/su"}, func(name string) bool {
		return slices.Contains([]string{"busybox", "bbsuid", "busybox.suid"}, path.Base(c.tree.Resolve(name)))
	})
}
