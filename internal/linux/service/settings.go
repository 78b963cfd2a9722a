package service

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/imgharden/imgharden/internal/linux/argv"
	"github.com/imgharden/imgharden/lint/edit"
)

// A format is that of a daemon whose settings are each a key with some words. Its lists hold keys in lower case.
type format struct {
	// ends holds the characters that end a setting.
	ends string
	// dir is where a relative path starts. If it is empty, that is the daemon's own directory.
	dir string
	// includes name further settings, and includeDirs directories of them.
	includes, includeDirs string
	// code, writes and data say what the path after the key is. runs names a command of root's.
	code, writes, data, runs string
	// doubtful matches the settings that let the daemon do what is not modelled.
	doubtful *regexp.Regexp
}

var (
	comment     = regexp.MustCompile(`(^|\s)#.*`)
	settingWord = regexp.MustCompile(`[^\s=,"'()]+`)
	// mention finds an absolute path in a word, but not in an address.
	mention = regexp.MustCompile(`^(?:[-|^]|[a-z]+:)?(/[^/].*)$`)
)

func has(list, key string) bool { return slices.Contains(strings.Fields(list), key) }

func (r *reader) load(f format, at edit.Location, pattern argv.Value) {
	r.include(at, pattern, func(file, text string) { r.parse(f, file, text) })
}

func (r *reader) parse(f format, file, text string) {
	line := 1
	at := edit.Location{Path: file, Line: line}
	var setting strings.Builder
	for text := range strings.Lines(text) {
		for _, c := range comment.ReplaceAllString(text, "") {
			if strings.TrimSpace(setting.String()) == "" && file != "" {
				at.Line = line
			}
			switch {
			case strings.ContainsRune(f.ends, c):
				r.setting(f, at, setting.String())
				setting.Reset()
			case setting.Len() < maxSetting:
				setting.WriteRune(c)
			default:
				r.Doubts.Add(at, "have a line that is too long")
			}
		}
		line++
	}
	r.setting(f, at, setting.String())
}

const maxSetting = 4096

func (r *reader) setting(f format, at edit.Location, text string) {
	words := settingWord.FindAllString(text, -1)
	if len(words) == 0 {
		return
	}
	key := strings.ToLower(words[0])
	if f.doubtful != nil && f.doubtful.MatchString(strings.ToLower(strings.Join(words, " "))) {
		r.Doubts.Add(at, "have %s, which is not modelled", words[0])
	}
	var first argv.Value
	if len(words) > 1 {
		first = resolve(cmp.Or(argv.Literal(f.dir), r.Dir()), words[1])
	}
	switch {
	case has(f.data, key):
	case has(f.includes, key):
		r.load(f, at, first)
	case has(f.includeDirs, key):
		r.load(f, at, first.Plus(argv.Literal("/*")))
	case has(f.code, key):
		r.use(at, first, Obeyed)
	case has(f.runs, key):
		r.Jobs = append(r.Jobs, Job{At: at, Script: strings.Join(words[1:], " "), User: root, Inherits: true})
	case has(f.writes, key):
		if len(words) > 1 && !has("off none stderr syslog -", words[1]) && !strings.HasPrefix(words[1], "syslog:") {
			r.use(at, first, Written)
		}
	default:
		for _, word := range words {
			if found := mention.FindStringSubmatch(word); found != nil {
				r.use(at, argv.Launched.Part(found[1]), Named)
			}
		}
	}
}
