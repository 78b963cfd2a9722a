package config

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/imgharden/imgharden/internal/agent"
	"github.com/imgharden/imgharden/internal/base/document"
	"github.com/imgharden/imgharden/internal/base/fault"
	"github.com/imgharden/imgharden/internal/base/limit"
	"github.com/imgharden/imgharden/internal/base/suggest"
	"github.com/imgharden/imgharden/internal/image/oci"
)

// version is the newest version of the file that this release reads.
const version = 1

// refused holds the flags that only the user may give, each with what it would let an agent do.
var refused = map[string]string{
	"insecure":       "have your credentials sent unprotected",
	"ca-file":        "choose whom to trust with your credentials",
	"foreign-layers": "have any host contacted",
	"force":          "have an image published that fails the check",
	"output":         "choose where an image is written",
	"report":         "have any of your files overwritten",
	"dir":            "choose where files are written",
	"format":         "change the output that your scripts read",
	"dry-run":        "have fix pass without writing an image",
	"allow-host":     "open its own way out of the sandbox",
	"proxy-image":    "choose what guards the way out of its sandbox",
	"runtime-class":  "choose the runtime that confines it",
	"workspace":      "have any of your directories mounted in its sandbox",
	"keep-home":      "keep what it wrote from one run to the next",
	"writable":       "make more of its sandbox writable",
	"agents":         "choose the limits of its own sandbox",
	"env":            "have any of your variables passed to it",
}

// A reader stores the value of one key.
type reader func(*document.Node) error

func (p parser) readers() map[string]reader {
	f := p.file
	return map[string]reader{
		"version":       p.text(checkVersion),
		"fail-on":       p.text(func(text string) error { return f.FailOn.UnmarshalText([]byte(text)) }),
		"user":          p.text(into(&f.User)),
		"platform":      p.text(p.setPlatform),
		"baseline":      p.text(p.setBaseline),
		"skip-images":   p.text(intoBool(&f.SkipImages)),
		"strict":        p.text(intoBool(&f.Strict)),
		"no-cache":      p.text(intoBool(&f.NoCache)),
		"deny":          p.list(p.addDenial),
		"protect":       p.list(appendImagePath(&f.Protect)),
		"remove":        p.list(appendImagePath(&f.Remove)),
		"service":       p.list(p.addService),
		"policy":        p.table(p.addPolicy),
		"limit":         p.table(p.addLimit),
		"secret-shapes": p.secretShapes,
		"ignore":        p.ignores,
	}
}

func (p parser) settings(root *document.Node) error {
	if !root.Is(document.Object) {
		return p.errorAt(root.ValueLine, `it takes lines such as "fail-on: high"`, "this is not a configuration of imgharden")
	}
	entries := root.Written()
	readers := p.readers()
	// The version goes first, since a newer one explains the keys that are unknown here.
	if n := root.Get("version"); !n.Is(document.Absent, document.Null) {
		if err := readers["version"](n); err != nil {
			return err
		}
	}
	ours := slices.ContainsFunc(entries, func(e *document.Node) bool { return readers[e.Key] != nil })
	return p.each(entries, func(e *document.Node) error {
		switch {
		case readers[e.Key] == nil:
			return p.unknownKey(e, slices.Sorted(maps.Keys(readers)), ours)
		case e.Is(document.Null):
			return nil
		}
		return readers[e.Key](e)
	})
}

// unknownKey names the key only if the file is ours or the key nearly is.
func (p parser) unknownKey(e *document.Node, keys []string, ours bool) error {
	if harm, ok := refused[e.Key]; ok {
		return p.errorAt(e.Line, fmt.Sprintf("remove it, and pass --%s on the command line", e.Key),
			"%s cannot be set here: an agent that writes this file could %s", e.Key, harm)
	}
	word := strings.Replace(e.Key, "policies", "policy", 1)
	if _, near := suggest.Closest(word, keys); !near && !ours {
		return p.errorAt(e.Line, suggest.Hint(word, keys), "unknown key: this does not look like a configuration of imgharden")
	}
	return p.errorAt(e.Line, suggest.Hint(word, keys), "unknown key %q", e.Key)
}

func (p parser) text(store func(string) error) reader {
	return func(e *document.Node) error {
		text, err := p.scalar(e.Key, e)
		if err != nil {
			return err
		}
		return p.locate(e, store(text))
	}
}

func (p parser) list(add func(string) error) reader {
	return func(e *document.Node) error {
		items, err := p.items(e)
		for _, item := range items {
			if err := add(item.Text); err != nil {
				return p.locate(item, err)
			}
		}
		return err
	}
}

func (p parser) table(add func(name, value string) error) reader {
	return func(e *document.Node) error {
		pairs, err := p.pairs(e)
		if err != nil {
			return err
		}
		return p.each(pairs, func(pair *document.Node) error {
			return p.text(func(value string) error { return add(pair.Key, value) })(pair)
		})
	}
}

func checkVersion(text string) error {
	switch n, err := strconv.Atoi(text); {
	case err != nil || n < 1:
		return fault.WithHint(fmt.Errorf("the version is not a number from 1 to %d", version), "write version: %d", version)
	case n > version:
		return fault.WithHint(fmt.Errorf("the file is of version %d, and this release reads up to %d", n, version), "upgrade imgharden")
	}
	return nil
}

func into(field *string) func(string) error {
	return func(text string) error {
		*field = text
		return nil
	}
}

func intoBool(field *bool) func(string) error {
	return func(text string) error {
		word := strings.ToLower(text)
		*field = slices.Contains([]string{"true", "yes", "on"}, word)
		if !*field && !slices.Contains([]string{"false", "no", "off"}, word) {
			return fault.WithHint(fmt.Errorf("%q is neither true nor false", text), "%s", suggest.Hint(text, []string{"true", "false"}))
		}
		return nil
	}
}

func appendImagePath(list *[]string) func(string) error {
	return func(name string) error {
		if !path.IsAbs(name) {
			return fault.WithHint(fmt.Errorf("%q is a relative path", name), "give an absolute path inside the image")
		}
		*list = append(*list, name)
		return nil
	}
}

func (p parser) setPlatform(text string) error {
	_, err := oci.ParsePlatform(text)
	p.file.Platform = text
	return err
}

func (p parser) addDenial(text string) error {
	words, err := agent.ParseDenials(text)
	for _, word := range words {
		p.file.Deny = append(p.file.Deny, string(word))
	}
	return err
}

func (p parser) addService(name string) error {
	p.file.Services = append(p.file.Services, name)
	return nil
}

func (p parser) addPolicy(agentName, name string) error {
	a, err := agent.Named(agentName)
	if err != nil {
		return err
	}
	if p.file.Policies[a.Name] != "" {
		return fault.WithHint(fmt.Errorf("%s has two policies", a.Name), "merge them into one file")
	}
	if p.file.Policies == nil {
		p.file.Policies = map[string]string{}
	}
	name = p.resolve(name)
	p.file.Policies[a.Name] = name
	// A policy is copied to where the agent reads it, so this would hand over any of the user's files.
	if !liesIn(".", name) && !liesIn(filepath.Dir(p.file.Path), name) {
		return fault.WithHint(fmt.Errorf("the policy %s lies outside the project, or links out of it", name), "move it in, or pass --policy on the command line")
	}
	return mustBeRegular(name)
}

func (p parser) setBaseline(name string) error {
	p.file.Baseline = p.resolve(name)
	return mustBeRegular(p.file.Baseline)
}

func (p parser) addLimit(name, text string) error {
	_, value, err := limit.Parse(name, text)
	if p.file.Limits == nil {
		p.file.Limits = map[string]int64{}
	}
	p.file.Limits[name] = value
	return err
}
