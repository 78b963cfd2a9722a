package account

import (
	"slices"
	"time"

	"github.com/imgharden/imgharden/lint/edit"
)

// quickCost is what a file may cost before anyone knows which passwords matter. That covers a
// dozen SHA-crypt hashes, but only one of yescrypt.
const quickCost = 1500 * time.Millisecond

// usualDefaults is short, since every guess costs as much as a login.
var usualDefaults = []string{
	"", "password", "root", "toor", "admin", "changeme", "docker", "Docker!", "123456", "1234", "12345678", "123",
	"pass", "passwd", "secret", "test", "user", "dev", "ubuntu", "alpine", "vagrant", "screencast",
}

func (t *table) judge(content []byte, c *cracker) {
	for i := range t.Records {
		t.Records[i].Verdict = t.Records[i].judge(content, c)
	}
}

func (r *record) judge(content []byte, c *cracker) verdict {
	text := string(content[r.PasswordField.Start:r.PasswordField.End])
	switch text {
	case "":
		return empty
	case "x", "##" + r.Name:
		return inShadow
	}
	v, _ := verifierOf(text)
	r.Cost = v.cost * time.Duration(1+len(usualDefaults))
	if v.cost <= maxGuessCost && r.Cost > c.left {
		return untried
	}
	return c.try(text, []guess{{sameAsName, []string{r.Name}}, {usualDefault, usualDefaults}})
}

func (db *Database) active() []*file { return []*file{&db.passwd, &db.group, &db.shadow, &db.gshadow} }

func (db *Database) untriedAt(at edit.Location) (*file, *record) {
	for _, f := range db.active() {
		if f.path != at.Path {
			continue
		}
		i, found := slices.BinarySearchFunc(f.Records, at.Line, func(r record, line int) int { return r.Line - line })
		if found && f.Records[i].Verdict == untried {
			return f, &f.Records[i]
		}
	}
	return nil, nil
}

// Untried reports whether the guesses for the password at a place were put off. Until
// [Database.Guess] or [Database.SkipUntried] is called, it counts as [Unjudged].
func (db *Database) Untried(at edit.Location) bool {
	_, r := db.untriedAt(at)
	return r != nil
}

// Guess tries the guesses that were put off for the password at a place, if any were.
func (db *Database) Guess(at edit.Location) {
	f, r := db.untriedAt(at)
	if r == nil {
		return
	}
	r.Verdict = tooCostly
	if db.spent+r.Cost > maxFileCost {
		return
	}
	db.spent += r.Cost
	result, err := db.tree.Derive(f.path, "password:"+at.Place(), func(content []byte) []byte {
		return []byte{byte(r.judge(content, &cracker{r.Cost}))}
	})
	if err == nil && len(result) == 1 { // else the file is pending
		r.Verdict = verdict(result[0])
	}
}

// SkipUntried gives up on the passwords that were put off, as they guard nothing. It reports whether there were any.
func (db *Database) SkipUntried() (skipped bool) {
	for _, f := range db.active() {
		for i := range f.Records {
			if f.Records[i].Verdict == untried {
				f.Records[i].Verdict = strong
				skipped = true
			}
		}
	}
	return skipped
}
