package config

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/secret"
	"github.com/imgharden/imgharden/lint"
)

// An Ignore accepts the finding with a Fingerprint, or those of a Rule.
type Ignore struct {
	Line              int
	Fingerprint, Rule string
	// Path is a glob that narrows Rule.
	Path string
	// Target is a glob for the file or the image in which the entry holds. If it is empty, that is any.
	Target string
	Reason string
	// Expires is the last day on which the entry applies, as midnight UTC.
	Expires time.Time
}

const ignoreForm = `write each like "- {rule: setuid, path: /opt/tool, reason: it needs raw sockets}"`

func (p parser) ignores(e *document.Node) error {
	if !e.Is(document.List) {
		return p.errorAt(e.Line, ignoreForm, "ignore takes a list of entries")
	}
	for _, n := range e.Children() {
		ignore, err := p.ignore(n)
		if err != nil {
			return err
		}
		p.file.Ignores = append(p.file.Ignores, ignore)
	}
	return nil
}

// ignore takes no empty value for an absent one: an empty path or date would widen the entry.
func (p parser) ignore(n *document.Node) (Ignore, error) {
	i := Ignore{Line: n.Line}
	if !n.Is(document.Object) {
		return i, p.errorAt(n.Line, ignoreForm, "an ignore needs a rule or a fingerprint, and a reason")
	}
	stores := map[string]func(string) error{
		"fingerprint": i.setFingerprint, "path": glob(&i.Path), "target": glob(&i.Target), "reason": i.setReason, "expires": i.setExpires,
		"rule": func(id string) error { return i.setRule(id, p.rules) },
	}
	err := p.each(n.Written(), func(e *document.Node) error {
		if stores[e.Key] == nil {
			return p.errorAt(e.Line, suggest.Hint(e.Key, slices.Sorted(maps.Keys(stores))), "unknown key %q in an ignore", e.Key)
		}
		return p.text(stores[e.Key])(e)
	})
	switch {
	case err != nil:
		return i, err
	case i.Fingerprint == "" && i.Rule == "":
		return i, p.errorAt(n.Line, ignoreForm, "the ignore names neither a rule nor a fingerprint")
	case i.Fingerprint != "" && (i.Rule != "" || i.Path != ""):
		return i, p.errorAt(n.Line, "keep the fingerprint, or the rule and its path", "a fingerprint already names one finding, and takes no rule or path")
	case i.Reason == "":
		return i, p.errorAt(n.Line, `add "reason:", and say why the finding is acceptable`, "the ignore has no reason")
	}
	return i, nil
}

var fingerprintSyntax = regexp.MustCompile(`^[0-9a-f]{32}$`)

func (i *Ignore) setFingerprint(text string) error {
	i.Fingerprint = strings.ToLower(text)
	if !fingerprintSyntax.MatchString(i.Fingerprint) {
		return fault.WithHint(fmt.Errorf("%q is not a fingerprint", text), "copy all 32 hexadecimal digits from the report")
	}
	return nil
}

func (i *Ignore) setRule(id string, known []string) error {
	i.Rule = strings.ToLower(id)
	if !slices.Contains(known, i.Rule) {
		return fault.WithHint(fmt.Errorf("unknown rule %q", id), "%s", suggest.Hint(id, known))
	}
	return nil
}

// maxChoices bounds the places at which matching a glob backtracks, each of which multiplies its time.
const maxChoices = 6

func glob(field *string) func(string) error {
	return func(text string) error { return setGlob(field, text) }
}

func setGlob(field *string, glob string) error {
	if !doublestar.ValidatePattern(glob) {
		return fault.WithHint(fmt.Errorf("%q is not a valid glob", glob), `close each [ and {, or put a \ before it`)
	}
	if strings.Count(glob, "{")+strings.Count(glob, "**") > maxChoices {
		return fault.WithHint(fmt.Errorf("the glob has more than %d of ** and {}", maxChoices), "split it into several entries")
	}
	if strings.HasSuffix(glob, "/") {
		glob += "**"
	}
	*field = glob
	if !strings.Contains(glob, "://") {
		*field = path.Clean(glob)
	}
	return nil
}

func (i *Ignore) setReason(text string) error {
	i.Reason = secret.Mask(strings.Join(strings.Fields(text), " "))
	return nil
}

func (i *Ignore) setExpires(text string) (err error) {
	// The zero time would read as no date at all.
	i.Expires, err = time.Parse("2006-1-2", text)
	if err != nil || i.Expires.IsZero() {
		return fault.WithHint(fmt.Errorf("%q is not a date", text), "write it as YEAR-MONTH-DAY, like 2030-01-31")
	}
	return nil
}

// expired goes by the calendar of now's time zone.
func (i Ignore) expired(now time.Time) bool {
	year, month, day := now.Date()
	return !i.Expires.IsZero() && i.Expires.Before(time.Date(year, month, day, 0, 0, 0, 0, time.UTC))
}

// matches reports whether the entry means f. Files are named from dir.
func (i Ignore) matches(f lint.Finding, dir string) bool {
	if i.Fingerprint != f.Fingerprint && i.Fingerprint != "" || i.Rule != f.Rule && i.Rule != "" {
		return false
	}
	paths := []string{f.Path}
	if f.Local {
		paths = spellings(f.Path, dir)
	}
	return matchesAny(i.Path, paths) && matchesAny(i.Target, targetNames(f, dir))
}

func matchesAny(glob string, names []string) bool {
	return glob == "" || slices.ContainsFunc(names, func(name string) bool {
		return name != "" && (name == glob || doublestar.MatchUnvalidated(glob, name))
	})
}

// spellings names one of the user's files from the configuration's directory, so that it does not
// matter how the command line spelt it.
func spellings(file, dir string) []string {
	if file == "" {
		return nil
	}
	absolute, _ := filepath.Abs(file)
	relative, _ := filepath.Rel(dir, absolute)
	return []string{filepath.ToSlash(absolute), filepath.ToSlash(cmp.Or(relative, file))}
}

func (i Ignore) subject() string {
	if i.Path != "" {
		return i.Rule + " at " + i.Path
	}
	return cmp.Or(i.Rule, i.Fingerprint)
}
