package account

import (
	"slices"

	"github.com/imgharden/imgharden/internal/image/rootfs"
	"github.com/imgharden/imgharden/lint/edit"
)

// A Strength says how well a password guards an account. A greater value guards it less.
type Strength int

// The strengths.
const (
	Locked   Strength = iota // no password is accepted
	Strong                   // none of the guesses fits
	Unjudged                 // the guesses could not be tried
	Weak                     // one of the guesses fits
	Empty                    // no password is asked, wherever empty ones are allowed
)

// A verdict stands for a password field.
type verdict uint8

const (
	locked verdict = iota
	inShadow
	strong
	unknownScheme
	tooCostly
	untried
	sameAsName
	usualDefault
	inHistory
	empty
)

var meanings = [...]struct {
	strength Strength
	reason   string
}{
	locked:        {Locked, "is locked"},
	inShadow:      {Locked, "is locked"},
	strong:        {Strong, "is none of the usual guesses"},
	unknownScheme: {Unjudged, "is hashed with a scheme that is not judged"},
	tooCostly:     {Unjudged, "would take too long to judge"},
	untried:       {Unjudged, "was not tried"},
	sameAsName:    {Weak, "is the same as the name"},
	usualDefault:  {Weak, "is a usual default"},
	inHistory:     {Weak, "stands in the image's history"},
	empty:         {Empty, "is empty"},
}

// A PasswordState is the judgement of one password. It holds neither the password nor its hash.
type PasswordState struct {
	Strength Strength
	// Reason completes "the password ...".
	Reason string
	// At is the line that holds the password, or the one that lacks it.
	At edit.Location

	lock []edit.Edit
}

// Lock returns the edits that replace the password with one that nothing matches, in the backups too.
func (s PasswordState) Lock() []edit.Edit { return s.lock }

// Password judges the password of the account with u's name.
func (db *Database) Password(u User) PasswordState {
	r := db.passwd.named(u.Name)
	if r == nil {
		return PasswordState{Reason: meanings[locked].reason}
	}
	state := db.passwd.state(r, &db.oldPasswd)
	// Where there is no PAM, sudo and busybox look in shadow even if passwd does not point there.
	if r.Verdict == inShadow || db.tree.Stat("/etc/pam.d/su") == nil || db.tree.Stat("/bin/busybox") != nil {
		state = db.shadow.weakest(u.Name, state, &db.oldShadow)
	}
	return state
}

// GroupPassword judges the password with which newgrp and sg let anyone into a group.
// An empty one lets nobody in, so it counts as [Locked].
func (db *Database) GroupPassword(g Group) PasswordState {
	state := PasswordState{Reason: meanings[locked].reason, At: g.At}
	if len(db.gshadow.byName[g.Name]) > 0 {
		state = db.gshadow.weakest(g.Name, state, &db.oldGshadow)
	} else if r := db.group.named(g.Name); r != nil {
		state = db.group.state(r, &db.oldGroup)
	}
	if state.Strength == Empty {
		return PasswordState{Reason: meanings[locked].reason, At: state.At}
	}
	return state
}

// weakest looks past malformed entries without ignoring them, since C libraries differ on those.
func (f *file) weakest(name string, state PasswordState, backup *file) PasswordState {
	for _, r := range f.byName[name] {
		if meanings[r.Verdict].strength >= state.Strength {
			state = f.state(r, backup)
		}
		if !r.Malformed {
			break
		}
	}
	return state
}

func (f *file) state(r *record, backup *file) PasswordState {
	meaning := meanings[r.Verdict]
	state := PasswordState{Strength: meaning.strength, Reason: meaning.reason, At: f.at(r)}
	if state.Strength == Locked {
		return state
	}
	state.lock = []edit.Edit{f.replace(r.PasswordField, "!")}
	if old := backup.named(r.Name); old != nil && meanings[old.Verdict].strength != Locked {
		state.lock = append(state.lock, backup.replace(old.PasswordField, "!"))
	}
	return state
}

// tryCandidates works on the file itself, since nothing that depends on a candidate may be cached.
func (f *file) tryCandidates(t *rootfs.Tree, candidates []Password) error {
	open := func(r record) bool { return r.Verdict == strong || r.Verdict == tooCostly || r.Verdict == untried }
	if len(candidates) == 0 || !slices.ContainsFunc(f.Records, open) {
		return nil
	}
	content, err := t.ReadFile(f.path)
	if err != nil {
		return err
	}
	c := &cracker{maxFileCost}
	for i, r := range f.Records {
		if !open(r) {
			continue
		}
		var own, others []string
		for _, candidate := range candidates {
			if candidate.User == r.Name {
				own = append(own, candidate.Text)
			} else {
				others = append(others, candidate.Text)
			}
		}
		hash := string(content[r.PasswordField.Start:r.PasswordField.End])
		if v := c.try(hash, []guess{{inHistory, own}, {inHistory, others}}); v != strong {
			f.Records[i].Verdict = v
		}
	}
	return nil
}
